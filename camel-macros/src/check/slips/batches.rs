//! JSON that is still text when `aggregate`, `collect` or `json_template` puts it into other JSON,
//! where it becomes a string and not an object.

use super::json_template::json_body;
use super::reads::{self, Uri};
use crate::check::finding::Finding;
use crate::grammar::json_path::Segment;
use crate::grammar::simple::{Function, Piece, before_size};
use crate::tree::{Combine, Expression, Splitter, Step, Value};

#[derive(Clone, Copy, PartialEq)]
enum Body {
    Unknown,
    /// Text or bytes that nothing has parsed.
    Text,
    /// The same, and known to spell JSON.
    JsonText,
    /// Text or bytes in which each line spells JSON.
    JsonLines,
}

pub(super) fn find(
    source: Option<&Step>,
    options: &[Step],
    steps: &[Step],
    found: &mut Vec<Finding>,
) {
    // A handler that continues may replace the body between any two steps.
    let may_continue = |option: &Step| option.option("continued").is_some();
    if options.iter().any(may_continue) {
        return;
    }
    block(steps, source.and_then(Uri::of).map_or(Body::Unknown, body_from), found);
}

fn body_from(source: Uri<'_>) -> Body {
    let includes_only = |known: &[&str]| {
        reads::included_endings(source)
            .is_some_and(|endings| endings.iter().all(|ending| known.contains(&ending.as_str())))
    };
    match source.spec.scheme {
        "file" if includes_only(&[".json"]) => Body::JsonText,
        "file" if includes_only(&[".jsonl", ".ndjson"]) => Body::JsonLines,
        "file" | "s3" | "http" | "jms" | "kafka" | "rabbitmq" => Body::Text,
        _ => Body::Unknown,
    }
}

/// Follows the body through `steps`, and returns what it is after them.
fn block(steps: &[Step], body: Body, found: &mut Vec<Finding>) -> Body {
    steps.iter().fold(body, |body, next| step(next, body, found))
}

fn step(step: &Step, body: Body, found: &mut Vec<Finding>) -> Body {
    // Every message meets the first test of a `choice`.
    let reader = step.block.first().filter(|_| step.spec.name == "choice").unwrap_or(step);
    let has_query = reader.values().any(|(value, _)| value.is_json_query());
    let is_json = body == Body::Text
        && (has_query || reads::functions(reader).iter().any(Function::needs_json_body));
    let body = if is_json { Body::JsonText } else { body };
    if body == Body::JsonText && embeds_body(step) {
        found.push(Finding {
            span: step.span,
            name: "unescaped_json",
            message: "the JSON in the body is still text, so `${body}` becomes a string in this template, not an object. Add `.unmarshal(json())` before this step".to_owned(),
        });
    }
    for clause in &step.clauses {
        block(&clause.block, Body::Unknown, found);
    }
    match (step.spec.name, step.arguments.first()) {
        ("set_body", _) if json_body(step).is_some() => Body::JsonText,
        ("marshal", Some(Value::Format(format))) if format.spec.name == "json" => Body::JsonText,
        ("aggregate", _) => {
            let is_json =
                body == Body::JsonText || (body == Body::Text && reads_into_item(&step.block));
            if is_json && step.option("combine").is_none_or(|(_, how)| is_array(how)) {
                found.push(finding(step, "before this step"));
            }
            block(&step.block, Body::Unknown, found);
            body
        }
        ("split", splitter) => {
            let gives_text = step.option("into").is_none()
                && matches!(splitter, Some(Value::Splitter(Splitter::Form(form))) if matches!(form.spec.name, "lines" | "delimiter"));
            let part = match (gives_text, body) {
                (true, Body::JsonLines) => Body::JsonText,
                (true, _) => Body::Text,
                (false, _) => Body::Unknown,
            };
            let part = block(&step.block, part, found);
            collect(step, part == Body::JsonText, found)
        }
        ("multicast", _) => {
            let results: Vec<Body> =
                step.block.chunks(1).map(|copy| block(copy, body, found)).collect();
            collect(step, results.contains(&Body::JsonText), found)
        }
        ("to" | "enrich", _) if is_http_call(step) => Body::Text,
        ("pipeline" | "timeout", _) => block(&step.block, body, found),
        ("choice", _) => {
            let mut after = body;
            for branch in step.block.chunks(1) {
                after = either(after, block(branch, body, found));
            }
            after
        }
        // The block may be skipped.
        _ if reads::keeps_body(step) && step.clauses.is_empty() => {
            either(body, block(&step.block, body, found))
        }
        // The block starts with this body, but a clause may leave another.
        ("do_try" | "circuit_breaker" | "idempotent_consumer", _) => {
            block(&step.block, body, found);
            Body::Unknown
        }
        _ => {
            block(&step.block, Body::Unknown, found);
            Body::Unknown
        }
    }
}

fn either(first: Body, second: Body) -> Body {
    match (first, second) {
        _ if first == second => first,
        (Body::Text, Body::JsonText) | (Body::JsonText, Body::Text) => Body::Text,
        _ => Body::Unknown,
    }
}

/// Whether the step leaves the bytes of a response as the body.
fn is_http_call(step: &Step) -> bool {
    Uri::of(step).is_some_and(|uri| uri.is_http())
        && ["combine", "reply"].iter().all(|option| step.option(option).is_none())
}

/// Whether the steps of a batch start by reading a field of one of its items, as `${body[0].id}` does.
fn reads_into_item(steps: &[Step]) -> bool {
    let end = steps.iter().position(|step| !reads::keeps_body(step) || !step.block.is_empty());
    let mut read =
        steps.iter().take(end.map_or(steps.len(), |end| end + 1)).flat_map(reads::functions);
    read.any(|function| {
        matches!(&function, Function::Body(path)
            if matches!(before_size(path).unwrap_or(path), [Segment::Index(_) | Segment::FromEnd(_), Segment::Field(_), ..]))
    })
}

/// Whether the step has a `json_template` in which the whole body stands as a value.
fn embeds_body(step: &Step) -> bool {
    let whole_body = (&Piece::Function(Function::Body(Vec::new())), false);
    reads::values(step).any(|(_, value)| {
        matches!(reads::expression(value), Some(Expression::JsonTemplate(json))
            if json.pieces().any(|piece| piece == whole_body))
    })
}

fn collect(step: &Step, has_json_text: bool, found: &mut Vec<Finding>) -> Body {
    if has_json_text && step.option("collect").is_some_and(|(_, how)| is_array(how)) {
        found.push(finding(step, "at the end of the block"));
    }
    Body::Unknown
}

fn is_array(how: &Value) -> bool {
    matches!(how, Value::Combine(Combine::Named("JsonArray")))
}

fn finding(step: &Step, place: &str) -> Finding {
    Finding {
        span: step.span,
        name: "unescaped_json",
        message: format!(
            "the JSON in each body is still text, so this `{}` makes an array of strings, not of objects. Add `.unmarshal(json())` {place}",
            step.spec.name
        ),
    }
}
