//! Where the clauses of a statement begin and end, as far as its tokens show without a grammar.

use std::ops::Range;

use super::tokens::{Kind, Token};
use super::verb;

/// For each `UPDATE` and `DELETE`, those of a `WITH` list too, the tokens of its `WHERE` if it has one.
pub(super) fn conditions(tokens: &[Token<'_>]) -> Vec<Option<Range<usize>>> {
    let main = verb(tokens).and_then(|verb| tokens.element_offset(verb));
    let starts_entry = |index: usize| matches!(&tokens[..index], [.., word, open] if word.is_any(&["as", "materialized"]) && open.is("("));
    (0..tokens.len())
        .filter(|index| tokens[*index].is_any(&["update", "delete"]))
        .filter(|index| main == Some(*index) || starts_entry(*index))
        .map(|index| condition(tokens, index))
        .collect()
}

fn condition(tokens: &[Token<'_>], verb: usize) -> Option<Range<usize>> {
    let depth = tokens[verb].depth;
    let is_keyword = |index: usize, keyword: &str| {
        tokens[index].depth == depth && tokens[index].is(keyword) && !tokens[index - 1].is(".")
    };
    let end = (verb + 1..tokens.len())
        .find(|index| tokens[*index].depth < depth || is_keyword(*index, "returning"))
        .unwrap_or(tokens.len());
    Some((verb + 1..end).find(|index| is_keyword(*index, "where"))?..end)
}

/// What is between the parentheses that follow the token at `name`.
pub(super) fn arguments<'t, 'a>(tokens: &'t [Token<'a>], name: usize) -> &'t [Token<'a>] {
    let rest = tokens.get(name + 2..).unwrap_or_default();
    &rest[..rest.iter().take_while(|token| token.depth > tokens[name].depth).count()]
}

/// Whether the parameter at `index` is a whole term of an `ORDER BY`, but for casts and parentheses.
pub(super) fn is_sort_term(tokens: &[Token<'_>], index: usize) -> bool {
    const ENDS: &[&str] = &[
        ",",
        "asc",
        "desc",
        "using",
        "nulls",
        "collate",
        "limit",
        "offset",
        "fetch",
        "for",
        "rows",
        "range",
        "groups",
        "on",
        "returning",
    ];
    const OPERATORS: &[&str] =
        &["and", "or", "not", "is", "in", "like", "ilike", "similar", "between", "at"];
    let opening = tokens[..index].iter().rev().take_while(|token| token.is_any(&["(", "cast"]));
    let start = index - opening.count();
    let depth = tokens[start].depth;
    let is_of_term =
        |token: &&Token<'_>| token.depth > depth || (token.depth == depth && !token.is_any(ENDS));
    let is_of_cast = |token: &Token<'_>| match token.kind {
        Kind::Word => !token.is_any(OPERATORS),
        _ => token.is_any(&[":", "(", ")"]),
    };
    expects_sort_term(&tokens[..start], depth)
        && tokens[index + 1..].iter().take_while(is_of_term).all(is_of_cast)
}

/// Whether these tokens end in `ORDER BY`, or in a comma between its terms.
fn expects_sort_term(before: &[Token<'_>], depth: usize) -> bool {
    let starts_list = |token: &Token<'_>| {
        let is_keyword = token.is_any(&["by", "select", "set", "returning"]);
        token.depth < depth || (token.depth == depth && is_keyword)
    };
    let Some(start) = before.iter().rposition(starts_list) else { return false };
    let (head, terms) = before.split_at(start + 1);
    let count = |mark: &str| terms.iter().filter(|token| token.is(mark)).count();
    matches!(head, [.., order, by] if order.is("order") && by.is("by"))
        && terms.last().is_none_or(|last| last.is(","))
        && count("[") == count("]")
}
