//! SQL as PostgreSQL divides it into words, strings and comments, with `${..}` between them.

use crate::grammar::simple::{self, Function};
use crate::grammar::{Cursor, Fault};

pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) written: Cursor<'a>,
    /// How many parentheses are open around it. A parenthesis is outside its own pair.
    pub(super) depth: usize,
}

pub(super) enum Kind {
    /// A keyword, a name or a number.
    Word,
    /// A string, or a name in double quotes.
    Quoted,
    Parameter(Function),
    /// Any other character.
    Mark,
}

const IN_STRING: &str = "inside an SQL string a `${..}` would be plain text. A parameter needs no \
    quotes: write `= ${body.name}`, or join it to text, as in `LIKE '%' || ${body.name} || '%'`. \
    For the characters themselves, write `'$' || '{'`";
pub(super) const IN_NAME: &str = "a `${..}` is a value, so it cannot name a table or a column. Write the name \
    out, and use `choice` to pick among statements";
const IN_COMMENT: &str =
    "inside a comment a `${..}` would be plain text. Move it out, or take away its `$`";

impl Token<'_> {
    /// Whether it is this keyword or mark, in any case.
    pub(super) fn is(&self, text: &str) -> bool {
        self.written.text.eq_ignore_ascii_case(text)
    }

    pub(super) fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub(super) fn is_parameter(&self) -> bool {
        matches!(self.kind, Kind::Parameter(_))
    }
}

/// The tokens of `text`, without its white space and comments.
pub(super) fn split(text: &str) -> Result<Vec<Token<'_>>, Fault> {
    if let Some(at) = text.find('\0') {
        return Err(Fault::new(at..at + 1, "a statement cannot hold a NUL"));
    }
    let mut rest = Cursor::new(text);
    let mut tokens: Vec<Token<'_>> = Vec::new();
    let mut open: Vec<Cursor<'_>> = Vec::new();
    loop {
        rest.take_while(|character| character.is_ascii_whitespace());
        let start = rest;
        if rest.is_empty() {
            break;
        }
        if skip_comment(&mut rest)? {
            refuse_function(rest.since(start), IN_COMMENT)?;
            continue;
        }
        let kind = take(&mut rest)?;
        let written = rest.since(start);
        if written.text == ")" && open.pop().is_none() {
            return Err(written.fault("this `)` closes nothing"));
        }
        tokens.push(Token { kind, written, depth: open.len() });
        open.extend((written.text == "(").then_some(written));
    }
    match open.pop() {
        Some(unclosed) => Err(unclosed.fault("this `(` is never closed; add `)`")),
        None => Ok(tokens),
    }
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii()
}

fn take(rest: &mut Cursor<'_>) -> Result<Kind, Fault> {
    let start = *rest;
    if rest.text.starts_with("${") {
        let function = simple::take_function(rest)?;
        if rest.text.starts_with(|next| is_in_word(next) || next == '$') {
            return Err(rest.since(start).fault(JOINED));
        }
        return Ok(Kind::Parameter(function));
    }
    let has_escapes = rest.eat("E'") || rest.eat("e'");
    if has_escapes || rest.eat("'") {
        return quoted(rest, start, '\'', has_escapes, IN_STRING);
    }
    if rest.eat("\"") {
        return quoted(rest, start, '"', false, IN_NAME);
    }
    if rest.eat("$") {
        return after_dollar(rest, start);
    }
    if let Some(fault) = foreign_markup(start) {
        return Err(fault);
    }
    if rest.take_while(is_in_word).is_empty() {
        rest.take(1);
        return Ok(Kind::Mark);
    }
    // A name may have a `$` after its first character.
    while !rest.text.starts_with("${") && rest.eat("$") {
        rest.take_while(is_in_word);
    }
    if rest.text.starts_with("${") {
        return Err(rest.since(start).fault(JOINED));
    }
    Ok(Kind::Word)
}

const JOINED: &str = "a `${..}` is a value, so it cannot be part of a name or a number. Put a \
    space or `||` beside it, or use `choice` to pick among statements";

/// Camel's parameters, and the placeholders of URIs.
fn foreign_markup(mut rest: Cursor<'_>) -> Option<Fault> {
    let advice = match rest.text.get(..2)? {
        ":#" => "a parameter is written `${body.id}` or `${header.id}`, with no `:#`",
        "{{" => "a statement has no `{{placeholders}}`; for a value write `${properties:name}`",
        _ => return None,
    };
    Some(rest.take(2).fault(advice))
}

/// Moves past the end of a string or name whose opening `quote` has been read.
fn quoted(
    rest: &mut Cursor<'_>,
    start: Cursor<'_>,
    quote: char,
    has_escapes: bool,
    advice: &str,
) -> Result<Kind, Fault> {
    loop {
        rest.take_while(|character| character != quote && !(has_escapes && character == '\\'));
        let mark = rest.take(1).text;
        if mark.is_empty() {
            return Err({ start }
                .take(1)
                .fault(format!("this quote is never closed; add `{quote}`")));
        }
        if mark == "\\" {
            rest.take(rest.text.ceil_char_boundary(1));
        } else if !rest.eat(mark) {
            refuse_placeholder(rest.since(start))?;
            return refuse_function(rest.since(start), advice).map(|()| Kind::Quoted);
        }
    }
}

/// Reads a string such as `$tag$text$tag$`, and refuses `$1`.
fn after_dollar(rest: &mut Cursor<'_>, start: Cursor<'_>) -> Result<Kind, Fault> {
    let tag = rest.take_while(is_in_word);
    if tag.text.starts_with(|first: char| first.is_ascii_digit()) || !rest.eat("$") {
        let advice = "write each parameter in its place, as `${body.id}` or `${header.id}`";
        return Err(rest.since(start).fault(advice));
    }
    let opening = rest.since(start);
    rest.take_until(opening.text).ok_or_else(|| {
        opening.fault(format!("this quote is never closed; add `{}`", opening.text))
    })?;
    // The last `$` of either quote may have been meant to start a `${..}`.
    rest.eat("{");
    refuse_function(rest.since(start), IN_STRING).map(|()| Kind::Quoted)
}

/// Moves past a comment, and returns whether there was one.
fn skip_comment(rest: &mut Cursor<'_>) -> Result<bool, Fault> {
    let mut start = *rest;
    if rest.eat("--") {
        rest.take_while(|character| !matches!(character, '\n' | '\r'));
        return Ok(true);
    }
    if !rest.eat("/*") {
        return Ok(false);
    }
    // In PostgreSQL these comments nest.
    let mut depth = 1_usize;
    while depth > 0 {
        if rest.eat("/*") {
            depth += 1;
        } else if rest.eat("*/") {
            depth -= 1;
        } else if rest.take(rest.text.ceil_char_boundary(1)).is_empty() {
            return Err(start.take(2).fault("this comment is never closed; add `*/`"));
        }
    }
    Ok(true)
}

/// The text of an array of arrays also starts with `{{`, but nearly always with a digit, or has a comma or a quote.
fn refuse_placeholder(mut text: Cursor<'_>) -> Result<(), Fault> {
    let is_placeholder = |inside: &str| {
        inside.starts_with(|first: char| first.is_ascii_alphabetic())
            && !inside.contains([',', '"', '{', '}'])
    };
    let found = text.text.match_indices("{{").find_map(|(at, _)| {
        let (inside, _) = text.text[at + 2..].split_once("}}")?;
        is_placeholder(inside).then_some((at, inside.len() + 4))
    });
    let Some((at, length)) = found else { return Ok(()) };
    text.take(at);
    Err(text.take(length).fault(
        "a statement has no `{{placeholders}}`, so this would be plain text. For a value write \
         `${properties:name}`, with no quotes. For the characters themselves, write `'{' || '{name}}'`",
    ))
}

fn refuse_function(mut text: Cursor<'_>, advice: &str) -> Result<(), Fault> {
    let Some(at) = text.text.find("${") else { return Ok(()) };
    text.take(at);
    Err(text.take(text.text.find('}').map_or(2, |end| end + 1)).fault(advice))
}
