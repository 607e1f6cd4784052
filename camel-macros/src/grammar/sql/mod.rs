//! One SQL statement, in which each `${..}` becomes a numbered parameter.
//!
//! The server checks the grammar, at `start()`. This finds what the server would accept and the
//! author cannot have meant, and what the statement does to the body.

mod clauses;
#[cfg(test)]
mod tests;
mod tokens;

use std::fmt::Write;

use tokens::{IN_NAME, Kind, Token};

use super::json_path::Segment;
use super::simple::{Function, Piece, Template};
use super::{Cursor, Fault, Parsed, unless_faulty};

#[derive(Debug)]
pub(crate) struct Statement {
    /// What the server gets: `$1`, `$2` and so on stand where the functions were.
    pub(crate) text: String,
    /// One function for each parameter, and no text.
    pub(crate) parameters: Template,
    /// The source text of each parameter.
    pub(crate) written: Vec<String>,
    pub(crate) rows: Rows,
    /// False for a query that only reads tables, as far as its text shows.
    pub(crate) may_write: bool,
    /// Whether all that it does ends with its transaction, as with `SET LOCAL`.
    pub(crate) needs_transaction: bool,
    /// For each parameter, whether it reads the body in a place that decides which rows are changed.
    pub(crate) picks_rows: Vec<bool>,
}

impl Statement {
    /// Whether this field of the body, or the whole body, decides which rows are changed.
    pub(crate) fn picks_rows_by(&self, key: &str) -> bool {
        let mut parameters = self.parameters.functions().zip(&self.picks_rows);
        parameters.any(|(it, picks)| *picks && first_field(it).is_none_or(|field| field == key))
    }
}

/// The `a` of `${body.a.b}`.
pub(crate) fn first_field(function: &Function) -> Option<&String> {
    let Function::Body(path) = function.source() else { return None };
    if let Segment::Field(name) = path.first()? { Some(&name.text) } else { None }
}

/// Whether a statement gives rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rows {
    Always,
    Never,
    /// A `CALL` gives a row if its procedure has output parameters.
    Perhaps,
}

const QUERIES: &[&str] = &["select", "values", "table"];
const CHANGES: &[&str] = &["insert", "update", "delete", "merge"];

/// The statement of the step `sql`.
pub(crate) fn parse(text: &str) -> Parsed<Statement> {
    statement(text, &single_statement(text)?)
}

/// The `query` of a source. It returns the text for the server.
pub(crate) fn parse_query(text: &str) -> Parsed<String> {
    let tokens = single_statement(text)?;
    let query = statement(text, &tokens)?;
    let mut faults = Vec::new();
    let is_query = verb(&tokens).is_none_or(|verb| verb.is_any(QUERIES));
    if !is_query || query.rows != Rows::Always || changes_rows(&tokens) {
        let problem =
            "the `query` is a `SELECT` that changes nothing; `on_consume` changes the row";
        faults.push(tokens[0].written.fault(problem));
    }
    for (index, token) in tokens.iter().enumerate() {
        let next_is = |words: &[&str]| tokens.get(index + 1).is_some_and(|it| it.is_any(words));
        let is_keyword = token.depth == 0 && !tokens[..index].last().is_some_and(|it| it.is("."));
        let problem = if token.is_parameter() {
            "the `query` runs before there is a message, so it cannot hold `${..}`"
        } else if is_keyword && token.is_any(&["limit", "offset", "fetch"]) {
            "rows that keep failing would fill this limit, and hide all others. Leave it out: the source takes `prefetch` rows at a time"
        } else if is_keyword && token.is("for") && next_is(&["update", "share", "no", "key"]) {
            "leave out the lock: the source keeps other processes from a row by a lease"
        } else {
            continue;
        };
        faults.push(token.written.fault(problem));
    }
    unless_faulty(query.text, faults)
}

/// The `on_consume` of a source, whose parameters come from the row.
pub(crate) fn parse_on_consume(text: &str) -> Parsed<Statement> {
    let tokens = single_statement(text)?;
    let statement = statement(text, &tokens)?;
    let mut faults = Vec::new();
    for token in &tokens {
        if let Kind::Parameter(function) = &token.kind
            && matches!(
                function.source(),
                Function::Header(_)
                    | Function::Headers
                    | Function::Property(..)
                    | Function::Error { .. }
                    | Function::ExchangeId
            )
        {
            faults.push(token.written.fault(
                "`on_consume` sees only the row as it was read, as in `${body.id}`. For more, put a step `sql(..)` in the route",
            ));
        }
    }
    if !statement.picks_rows.contains(&true) || clauses::conditions(&tokens).contains(&None) {
        faults.push(Cursor::new(text).fault(
            "this would do the same for every row, also to rows that have not been read; add `WHERE id = ${body.id}`",
        ));
    }
    unless_faulty(statement, faults)
}

/// The tokens, without a closing `;`. There is at least one.
fn single_statement(text: &str) -> Result<Vec<Token<'_>>, Fault> {
    let mut tokens = tokens::split(text)?;
    while tokens.pop_if(|last| last.is(";")).is_some() {}
    let Some(first) = tokens.first() else {
        return Err(Cursor::new(text).fault("expected an SQL statement"));
    };
    if let Some(problem) = refusal(first, tokens.get(1)) {
        return Err(first.written.fault(problem));
    }
    match tokens.iter().find(|token| token.is(";")) {
        Some(end) => Err(end.written.fault(
            "this is one statement at a time. Give each its own `.sql(..)`, inside `.transaction(\"postgres\") { .. }` if they belong together",
        )),
        None => Ok(tokens),
    }
}

/// Why a statement that starts with these words cannot run on a connection from a pool.
fn refusal(first: &Token<'_>, second: Option<&Token<'_>>) -> Option<&'static str> {
    let second_is = |words: &[&str]| second.is_some_and(|second| second.is_any(words));
    Some(match first.written.text.to_ascii_lowercase().as_str() {
        "begin" | "start" | "commit" | "end" => {
            "a block begins and commits a transaction: write `.transaction(\"postgres\") { .sql(..) .sql(..) }`"
        }
        "rollback" | "abort" => {
            "an error rolls back `.transaction(\"postgres\") { .. }`: write `.fail(\"reason\")`"
        }
        "savepoint" | "release" => {
            "inside `.transaction(\"postgres\") { .. }`, a `do_try` rolls back to a savepoint of its own"
        }
        "set" if second_is(&["local", "constraints"]) => return None,
        "set" if second_is(&["transaction"]) => {
            "the transaction has begun by now; set `default_transaction_isolation` for the user or the database"
        }
        "set" | "reset" | "discard" | "load" => {
            "this would change a connection that other routes share. Write `SET LOCAL` inside `.transaction(\"postgres\") { .. }`"
        }
        "prepare" | "execute" | "deallocate" => {
            "write the statement itself, which `start()` prepares"
        }
        "listen" | "unlisten" | "declare" | "fetch" | "move" | "close" => {
            "the next statement may get another connection, so this cannot work. To read rows as they come, use `from(\"sql:..\")`"
        }
        "copy" => {
            "`COPY` is not supported. To insert many rows, write `INSERT INTO t SELECT * FROM jsonb_populate_recordset(NULL::t, ${body})`"
        }
        _ => return None,
    })
}

fn statement(text: &str, tokens: &[Token<'_>]) -> Parsed<Statement> {
    let mut statement = Statement {
        text: String::new(),
        parameters: Template::default(),
        written: Vec::new(),
        rows: rows(tokens),
        may_write: may_write(tokens),
        needs_transaction: needs_transaction(tokens),
        picks_rows: Vec::new(),
    };
    let mut faults: Vec<Fault> =
        (0..tokens.len()).filter_map(|index| change_of_session(tokens, index)).collect();
    let conditions = clauses::conditions(tokens);
    let mut copied = tokens.first().map_or(0, |first| first.written.start);
    for (index, token) in tokens.iter().enumerate() {
        let Kind::Parameter(function) = &token.kind else { continue };
        faults.extend(misplaced(tokens, index).map(|problem| token.written.fault(problem)));
        statement.parameters.0.push(Piece::Function(function.clone()));
        statement.written.push(token.written.text.to_owned());
        let decides =
            conditions.is_empty() || conditions.iter().flatten().any(|it| it.contains(&index));
        statement.picks_rows.push(decides && matches!(function.source(), Function::Body(_)));
        let before = &text[copied..token.written.start];
        _ = write!(statement.text, "{before}${}", statement.written.len());
        copied = token.written.range().end;
    }
    let end = tokens.last().map_or(copied, |last| last.written.range().end);
    statement.text.push_str(&text[copied..end]);
    unless_faulty(statement, faults)
}

/// Refuses a call, at `index`, whose effect would stay on the connection for other messages.
fn change_of_session(tokens: &[Token<'_>], index: usize) -> Option<Fault> {
    const LOCKS: &[&str] = &[
        "pg_advisory_lock",
        "pg_advisory_lock_shared",
        "pg_try_advisory_lock",
        "pg_try_advisory_lock_shared",
    ];
    let name = &tokens[index];
    let is_local = || {
        let arguments = clauses::arguments(tokens, index);
        matches!(arguments, [.., before, last] if before.is_any(&[",", ">", "="]) && last.is("true"))
    };
    let problem = if !tokens.get(index + 1)?.is("(") {
        return None;
    } else if name.is("set_config") && !is_local() {
        "this setting would stay on a connection that other messages share. End it with `true`, as in `.transaction(\"postgres\") { .sql(\"SELECT set_config('app.tenant', ${header.tenant}, true)\") .. }`"
    } else if name.is_any(LOCKS) {
        "this lock would stay on a connection that other messages share. Call `pg_advisory_xact_lock` inside `.transaction(\"postgres\") { .. }`"
    } else {
        return None;
    };
    Some(name.written.fault(problem))
}

/// Whether it is a `SET`, or a `SELECT` of nothing but `set_config`.
fn needs_transaction(tokens: &[Token<'_>]) -> bool {
    let mut calls =
        tokens.windows(2).filter(|pair| pair[0].depth == 0 && pair[1].is("(")).peekable();
    let only_sets = calls.peek().is_some() && calls.all(|pair| pair[0].is("set_config"));
    tokens[0].is("set") || (tokens[0].is("select") && only_sets && !has_clause(tokens, "from"))
}

/// Why the parameter at `index` cannot do what it seems to.
fn misplaced(tokens: &[Token<'_>], index: usize) -> Option<&'static str> {
    let follows = |words: &[&str]| {
        let before = index.checked_sub(words.len()).map(|start| &tokens[start..index]);
        before.is_some_and(|before| before.iter().zip(words).all(|(token, word)| token.is(word)))
    };
    let next = tokens.get(index + 1);
    let first = &tokens[0];
    let takes_parameters = first.is_any(QUERIES)
        || first.is_any(CHANGES)
        || first.is_any(&["with", "call", "explain", "("]);
    if index == 0 {
        Some(
            "a message cannot supply the statement. Write it out, and use `choice` to pick among statements",
        )
    } else if !takes_parameters {
        Some(
            "PostgreSQL takes parameters only in `SELECT`, `INSERT`, `UPDATE`, `DELETE`, `MERGE` and `CALL`. A function may do the same, as in `SELECT pg_notify('jobs', ${body})`",
        )
    } else if follows(&["in", "("]) && next.is_some_and(|next| next.is(")")) {
        Some(
            "a parameter is one value, so a list would match nothing here. Write `= ANY(${..})` for a list, or `= ${..}`",
        )
    } else if clauses::is_sort_term(tokens, index) {
        Some(
            "a `${..}` is a value, the same for every row, so this would not sort. Write `ORDER BY CASE ${..} WHEN 'name' THEN name END`, or use `choice`",
        )
    } else if ["into", "update", "join", "table", "."].iter().any(|word| follows(&[word])) {
        Some(IN_NAME)
    } else {
        None
    }
}

/// The word that says what the statement does, which may follow a `WITH` list. `None` for a query
/// in parentheses.
fn verb<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t Token<'a>> {
    let first = tokens.first().filter(|first| !first.is("("))?;
    if !first.is("with") {
        return Some(first);
    }
    // An entry of the list may be called `update`, but not `select`.
    let is_verb = |pair: &&[Token<'_>]| {
        let follows_entry = pair[0].is(")") && (pair[1].is_any(QUERIES) || pair[1].is_any(CHANGES));
        pair[1].depth == 0 && (follows_entry || pair[1].is("select"))
    };
    tokens.windows(2).find(is_verb).map(|pair| &pair[1])
}

/// Whether the statement itself has this keyword, and not only as the name of a column.
fn has_clause(tokens: &[Token<'_>], keyword: &str) -> bool {
    let is_clause = |pair: &[Token<'_>]| {
        pair[1].depth == 0 && pair[1].is(keyword) && !pair[0].is_any(&["as", "."])
    };
    tokens.windows(2).any(is_clause)
}

fn rows(tokens: &[Token<'_>]) -> Rows {
    let gives_rows = match verb(tokens) {
        Some(verb) if verb.is("call") => return Rows::Perhaps,
        Some(verb) if verb.is_any(QUERIES) => !has_clause(tokens, "into"),
        Some(verb) if verb.is_any(CHANGES) => has_clause(tokens, "returning"),
        Some(verb) => verb.is_any(&["show", "explain"]),
        None => true,
    };
    if gives_rows { Rows::Always } else { Rows::Never }
}

/// Whether it, or an entry of its `WITH` list, is an `INSERT` or the like.
fn changes_rows(tokens: &[Token<'_>]) -> bool {
    let starts_entry = |words: &[Token<'_>]| {
        words[0].is_any(&["as", "materialized"]) && words[1].is("(") && words[2].is_any(CHANGES)
    };
    verb(tokens).is_some_and(|verb| verb.is_any(CHANGES)) || tokens.windows(3).any(starts_entry)
}

/// A query with no table, or from a function, is most likely there for what the function does.
fn may_write(tokens: &[Token<'_>]) -> bool {
    let reads_table = |(index, token): (usize, &Token<'_>)| {
        let rest = &tokens[index + 1..];
        let name_length = if rest.get(1).is_some_and(|next| next.is(".")) { 3 } else { 1 };
        token.is("from") && !rest.get(name_length).is_some_and(|next| next.is("("))
    };
    let is_query = verb(tokens).is_none_or(|verb| verb.is_any(QUERIES));
    !is_query
        || rows(tokens) != Rows::Always
        || changes_rows(tokens)
        || !tokens.iter().enumerate().any(reads_table)
}
