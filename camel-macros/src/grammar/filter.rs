//! Claim-check filters: `"body,header:foo*,--header:secret"`.

use super::pattern::{Pattern, header_pattern};
use super::{Cursor, Fault, Parsed, unless_faulty};
use crate::suggest::nearest;

#[derive(Debug, PartialEq)]
pub(crate) struct Filter {
    pub(crate) body: Action,
    pub(crate) restored: Selection,
    pub(crate) removed: Selection,
}

/// What a rule's prefix asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Restore,
    Keep,
    Remove,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Selection {
    Only(Vec<Pattern>),
    AllBut(Vec<Pattern>),
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Body,
    Headers,
    SomeHeaders,
    Attachments,
}

struct Rule<'a> {
    written: Cursor<'a>,
    action: Action,
    part: Part,
    pattern: Option<Pattern>,
}

type Kind = (Action, Part);

const CONTRADICTIONS: [(Kind, Kind); 7] = {
    use Action::{Keep, Remove, Restore};
    use Part::{Body, Headers, SomeHeaders};
    [
        ((Restore, Body), (Keep, Body)),
        ((Restore, Body), (Remove, Body)),
        ((Restore, Headers), (Keep, Headers)),
        ((Restore, Headers), (Remove, Headers)),
        ((Restore, SomeHeaders), (Keep, SomeHeaders)),
        ((Restore, SomeHeaders), (Remove, Headers)),
        ((Keep, Headers), (Keep, SomeHeaders)),
    ]
};

pub(crate) fn parse(text: &str) -> Parsed<Filter> {
    let whole = Cursor::new(text).trimmed();
    match whole.text {
        "" => return Err(whole.fault("the filter is empty; leave it out, or name what to restore, as in \"body,headers\"").into()),
        "*" => return Ok(combine(&[])),
        _ => {}
    }
    let mut rules = Vec::<Rule<'_>>::new();
    let mut faults = Vec::new();
    for written in split_rules(whole) {
        match parse_rule(written.trimmed()) {
            Ok(rule) => {
                faults.extend(rules.iter().find_map(|earlier| contradiction(earlier, &rule)));
                rules.push(rule);
            }
            Err(fault) => faults.push(fault),
        }
    }
    unless_faulty(combine(&rules), faults)
}

/// Splits at the commas that are not part of a regex.
fn split_rules(mut rest: Cursor<'_>) -> Vec<Cursor<'_>> {
    let mut rules = Vec::new();
    while let Some(comma) = separating_comma(rest.text) {
        rules.push(rest.take(comma));
        rest.take(1);
    }
    rules.push(rest);
    rules
}

fn separating_comma(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut in_class = false;
    let mut characters = text.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '[' | ']' => in_class = character == '[',
            _ if in_class => {}
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => return Some(index),
            _ => {}
        }
    }
    None
}

fn parse_rule(written: Cursor<'_>) -> Result<Rule<'_>, Fault> {
    match written.text {
        "" => return Err(written.fault("this filter rule is empty; remove the extra comma")),
        "*" => {
            return Err(written.fault(
                "`*` must stand alone; a filter of only `-` rules already starts from everything",
            ));
        }
        _ => {}
    }
    if let Some(separator) = wrong_separator(written) {
        let problem =
            format!("filter rules have commas between them; write `,` for `{}`", separator.text);
        return Err(separator.fault(problem));
    }
    let mut rest = written;
    let signs = rest.take_while(|character| matches!(character, '+' | '-'));
    let action = match signs.text {
        "" | "+" => Action::Restore,
        "-" => Action::Keep,
        "--" => Action::Remove,
        _ => {
            return Err(signs.fault(format!(
                "a rule starts with `+`, `-` or `--`; did you mean `--{}`?",
                rest.text
            )));
        }
    };
    let keyword = rest.take_while(|character| character != ':' && !character.is_whitespace());
    let has_pattern = rest.eat(":");
    let part = match (keyword.text, has_pattern) {
        ("body", false) => Part::Body,
        ("headers", false) => Part::Headers,
        ("attachments", false) => Part::Attachments,
        ("header", true) => Part::SomeHeaders,
        _ => return Err(unknown_rule(written, signs, keyword, has_pattern.then_some(rest.text))),
    };
    let rest = rest.trimmed();
    if let Some(next) = run_on_rule(rest, has_pattern) {
        return Err(next.fault("expected a comma between filter rules"));
    }
    let pattern = has_pattern.then(|| header_pattern(rest)).transpose()?;
    Ok(Rule { written, action, part, pattern })
}

/// Finds a `;`, `|` or `&` after a rule with no pattern, where it can only be meant as a comma. In
/// a pattern it is part of the regex.
fn wrong_separator(mut rest: Cursor<'_>) -> Option<Cursor<'_>> {
    let first = rest.take_while(|character| !";|&".contains(character));
    let separator = rest.take_while(|character| ";|&".contains(character));
    (!separator.is_empty() && !first.text.contains(':')).then_some(separator)
}

/// Finds a second rule that follows the first after a space, where a comma is missing.
fn run_on_rule(mut rest: Cursor<'_>, has_pattern: bool) -> Option<Cursor<'_>> {
    if has_pattern {
        rest.take_while(|character| !character.is_whitespace());
        rest.skip_spaces();
        let next = rest.text.trim_start_matches(['+', '-']);
        return ["body", "header", "attachments"]
            .iter()
            .any(|keyword| next.starts_with(keyword))
            .then_some(rest);
    }
    (!rest.is_empty()).then_some(rest)
}

fn unknown_rule(
    written: Cursor<'_>,
    signs: Cursor<'_>,
    keyword: Cursor<'_>,
    pattern: Option<&str>,
) -> Fault {
    let meant = match pattern {
        Some(pattern) => nearest(keyword.text, ["header"]).map(|_| format!("header:{pattern}")),
        None => nearest(keyword.text, ["body", "headers", "attachments"]).map(str::to_owned),
    };
    let advice = match meant {
        Some(meant) => format!("did you mean `{}{meant}`?", signs.text),
        None => "expected `body`, `headers` or `header:PATTERN`".to_owned(),
    };
    keyword.fault(format!("unknown filter rule `{}`; {advice}", written.text))
}

fn contradiction(earlier: &Rule<'_>, later: &Rule<'_>) -> Option<Fault> {
    let first = (earlier.action, earlier.part);
    let second = (later.action, later.part);
    let clashes =
        CONTRADICTIONS.contains(&(first, second)) || CONTRADICTIONS.contains(&(second, first));
    clashes.then(|| {
        let later_text = later.written.text;
        let earlier_text = earlier.written.text;
        let reason = if [first, second].contains(&(Action::Keep, Part::SomeHeaders)) {
            ", since `-header:` restores every header but those that match"
        } else {
            ""
        };
        later
            .written
            .fault(format!("`{later_text}` contradicts `{earlier_text}`{reason}; remove one"))
    })
}

fn combine(rules: &[Rule<'_>]) -> Filter {
    use Action::{Keep, Remove, Restore};
    let has = |action, part| rules.iter().any(|rule| (rule.action, rule.part) == (action, part));
    let patterns = |action| {
        rules
            .iter()
            .filter(|rule| rule.action == action)
            .filter_map(|rule| rule.pattern.clone())
            .collect()
    };
    let from_everything =
        !rules.iter().any(|rule| rule.action == Restore && rule.part != Part::Attachments);

    let body = if has(Remove, Part::Body) {
        Remove
    } else if has(Restore, Part::Body) || (from_everything && !has(Keep, Part::Body)) {
        Restore
    } else {
        Keep
    };
    let all_headers = has(Restore, Part::Headers)
        || has(Keep, Part::SomeHeaders)
        || (from_everything && !has(Keep, Part::Headers));
    Filter {
        body,
        restored: if all_headers {
            Selection::AllBut(patterns(Keep))
        } else {
            Selection::Only(patterns(Restore))
        },
        removed: if has(Remove, Part::Headers) {
            Selection::AllBut(Vec::new())
        } else {
            Selection::Only(patterns(Remove))
        },
    }
}
