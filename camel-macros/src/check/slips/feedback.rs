//! A dead letter, or a send of every message, that the route's own source takes again.

use super::reads::{self, Uri};
use super::walk::Scope;
use crate::check::finding::Finding;
use crate::grammar::simple::Function;
use crate::grammar::uri::Part;
use crate::tree::{Name, Setting, Step, Value};

pub(super) fn dead_letter(step: &Step, scope: &Scope<'_>) -> Option<Finding> {
    let sink = Uri::of(step).filter(|_| step.spec.name == "dead_letter")?;
    let tells_dead_letters_apart = |step: &Step| {
        let read = reads::functions(step);
        let mut names = read.iter().filter_map(reads::name_in);
        names.any(|name| name.to_lowercase().starts_with("camelfailure"))
    };
    let steps: Vec<_> = scope.steps().collect();
    let loops = feeds(sink, scope.source?, &steps) && !scope.steps().any(tells_dead_letters_apart);
    loops.then(|| Finding {
        span: sink.span,
        name: "dead_letter_loop",
        message: "the route's own source reads this, so a message that always fails comes straight back and fails again. Send dead letters somewhere else".to_owned(),
    })
}

pub(super) fn send(steps: &[Step], scope: &Scope<'_>) -> Option<Finding> {
    // Any other step may be there to end the loop, or to pace one that is meant.
    let passes_all = |step: &&Step| {
        reads::changes_only_body(step)
            || reads::is_one_way_send(step)
            || matches!(
                step.spec.name,
                "log" | "set_header" | "set_property" | "remove_header" | "remove_property"
            )
    };
    let source = scope.source?;
    let passed: Vec<_> = steps.iter().take_while(passes_all).collect();
    let mut sinks = passed.iter().copied().filter_map(Uri::of);
    sinks.find(|sink| sink.is_one_way() && feeds(*sink, source, &passed)).map(|sink| Finding {
        span: sink.span,
        name: "endless_loop",
        message: "the route's own source reads this, so the route takes each of its results as a new message. Send them somewhere else".to_owned(),
    })
}

/// Whether `source` surely takes, at once, whatever is sent to `sink` after any of `steps`.
fn feeds(sink: Uri<'_>, source: Uri<'_>, steps: &[&Step]) -> bool {
    let connection = |uri: Uri<'_>| uri.option("connection").map(reads::parts);
    let is_selective = ["selector", "exclude", "ready_suffix", "prefix", "suffix"]
        .iter()
        .any(|it| source.option(it).is_some());
    let same_name = match (sink.path, source.path) {
        (Setting::Text(sent), Setting::Text(read)) if sink.spec.scheme == "kafka" => {
            read.split(',').any(|topic| topic == sent || matches_topic(topic, sent))
        }
        (sent, read) => reads::parts(sent) == reads::parts(read),
    };
    (sink.spec.scheme, sink.kind) == (source.spec.scheme, source.kind)
        && same_name
        && connection(sink) == connection(source)
        && !is_selective
        && sink.option("delivery_delay").is_none()
        && (sink.spec.scheme != "s3" || sink.option("key").is_none())
        && (sink.spec.scheme != "file" || takes_file(source, sink, steps))
}

fn matches_topic(pattern: &str, topic: &str) -> bool {
    let regex = format!("^{}$", regex::escape(pattern).replace(r"\*", ".*"));
    !topic.starts_with("__") && regex::Regex::new(&regex).is_ok_and(|it| it.is_match(topic))
}

/// Whether `source` surely takes the file that `sink` writes into its folder.
fn takes_file(source: Uri<'_>, sink: Uri<'_>, steps: &[&Step]) -> bool {
    let names_file = |name: &str| {
        ["CamelFileName", "CamelFileNameOnly"].iter().any(|it| it.eq_ignore_ascii_case(name))
    };
    let may_rename = steps.iter().any(|step| match (step.spec.name, step.arguments.first()) {
        ("set_header", Some(Value::Name(Name::Literal(name)))) => names_file(name),
        (name, _) => {
            matches!(name, "set_header" | "process" | "step" | "to" | "enrich" | "request")
                && !reads::is_one_way_send(step)
        }
    });
    let is_own_name = |part: &Part| matches!(part, Part::Function(Function::Header(name), _) if names_file(name) && !may_rename);
    let name = sink.option("file_name").map(reads::parts).unwrap_or_default();
    let stays_in_folder = name.iter().all(|part| match part {
        Part::Text(text) | Part::Function(Function::Now(text), _) => !text.contains('/'),
        other => matches!(other, Part::Function(Function::ExchangeId, _)) || is_own_name(other),
    });
    let is_included = source.option("include").is_none()
        || reads::included_endings(source).is_some_and(|endings| match name.last() {
            Some(Part::Text(text)) => endings.iter().any(|it| text.to_lowercase().ends_with(it)),
            last => last.is_some_and(is_own_name),
        });
    let writes =
        matches!(sink.option("if_exists"), None | Some(Setting::Word(_, "Overwrite" | "Append")));
    stays_in_folder && is_included && writes
}
