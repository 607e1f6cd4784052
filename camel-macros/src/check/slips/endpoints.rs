//! An endpoint that cannot serve its step: `enrich` with no reply, and a dead letter that comes
//! straight back.

use super::reads::{self, Uri};
use super::walk::Scope;
use crate::check::finding::Finding;
use crate::grammar::uri::Part;
use crate::tree::{Setting, Step};

pub(super) fn no_reply(step: &Step) -> Option<Finding> {
    let uri = Uri::of(step).filter(|uri| step.spec.name == "enrich" && uri.is_one_way())?;
    let replaces_file = uri.option("file_name").is_some()
        && matches!(uri.option("if_exists"), None | Some(Setting::Word(_, "Overwrite")));
    let message = match uri.spec.scheme {
        "file" if replaces_file => {
            "`enrich` does not read this file: it overwrites the file with the message, and gets the message back. Read the file in `.process(..)`".to_owned()
        }
        "file" => {
            "`enrich` does not read a file: it writes the message into this folder, and gets the message back. Read the file in `.process(..)`".to_owned()
        }
        "s3" => {
            "`enrich` does not read an object: it writes the message to this key, over any object that is there, and gets the message back. Read the object in `.process(..)`".to_owned()
        }
        scheme => format!(
            "`{scheme}:` never replies, so `enrich` gets back the message that it sent. Enrich from a `direct:` route or an HTTP service; only to send, use `.to(..)`"
        ),
    };
    Some(Finding { span: uri.span, name: "no_reply", message })
}

pub(super) fn dead_letter_loop(step: &Step, scope: &Scope<'_>) -> Option<Finding> {
    let sink = Uri::of(step).filter(|_| step.spec.name == "dead_letter")?;
    let tells_dead_letters_apart = |step: &Step| {
        let read = reads::functions(step);
        let mut names = read.iter().filter_map(reads::name_in);
        names.any(|name| name.to_lowercase().starts_with("camelfailure"))
    };
    let loops = feeds(sink, scope.source?) && !scope.steps().any(tells_dead_letters_apart);
    loops.then(|| Finding {
        span: sink.span,
        name: "dead_letter_loop",
        message: "this is the route's own source, so a message that always fails comes straight back and fails again. Send dead letters somewhere else".to_owned(),
    })
}

/// Whether `source` surely takes, at once, whatever is sent to `sink`.
fn feeds(sink: Uri<'_>, source: Uri<'_>) -> bool {
    let connection = |uri: Uri<'_>| uri.option("connection").map(reads::parts);
    let is_selective = ["selector", "include", "exclude", "ready_suffix"]
        .iter()
        .any(|option| source.option(option).is_some());
    let may_use_subfolder = sink
        .option("file_name")
        .map(reads::parts)
        .is_some_and(|name| !matches!(name.as_slice(), [Part::Text(name)] if !name.contains('/')));
    let same_name = match (sink.path, source.path) {
        (Setting::Text(sent), Setting::Text(read)) if sink.spec.scheme == "kafka" => {
            read.split(',').any(|topic| topic == sent)
        }
        (sent, read) => reads::parts(sent) == reads::parts(read),
    };
    (sink.spec.scheme, sink.kind) == (source.spec.scheme, source.kind)
        && same_name
        && connection(sink) == connection(source)
        && !is_selective
        && !may_use_subfolder
        && sink.option("delivery_delay").is_none()
}
