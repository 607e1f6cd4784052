//! What a URI tells of its source or sink. An endpoint that is a Rust value tells nothing.

use super::describe::{Locate, Parts, literal_count};
use super::rules::built_in;
use super::rules::outline::{Answer, Kind, Name, Op, Send, Site, Source, Target};
use crate::grammar::uri::Part;
use crate::table::effects::Origin;
use crate::table::endpoints::{PathKind, Reach};
use crate::tree::{Endpoint, Setting, Step, Value};

/// The names that the source `from` gives to a message.
pub(super) fn given(from: &Step) -> Vec<Op> {
    let header = |name: &str| Name::new(Kind::Header, name);
    let from_other_routes = built_in::from_other_routes().map(|it| Op::SetOptional(header(it)));
    let Some(Value::Endpoint(Endpoint::Uri { spec, path, .. })) = from.arguments.first() else {
        return from_other_routes.collect();
    };
    let mut ops = Vec::new();
    if spec.origin != Origin::Route {
        ops.push(Op::Close(Kind::Property));
    }
    match spec.origin {
        Origin::Source => ops.push(Op::Close(Kind::Header)),
        Origin::Client => {}
        Origin::Program | Origin::Route => ops.extend(from_other_routes),
    }
    ops.extend(spec.gives.always.iter().map(|name| Op::Set(header(name))));
    ops.extend(spec.gives.sometimes.iter().map(|name| Op::SetOptional(header(name))));
    if spec.path == PathKind::Served {
        let path = text_of(path);
        let parameters = path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
        let parameters = parameters.filter(|name| !name.starts_with('{'));
        ops.extend(parameters.map(|name| Op::Set(header(name.trim_start_matches('*')))));
    }
    ops
}

/// A path as it is written, without the defaults of its placeholders.
fn text_of(path: &Setting) -> String {
    let text = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Placeholder { name, .. } => format!("{{{{{name}}}}}"),
        Part::Function(_, written) => written.value.clone(),
    };
    match path {
        Setting::Text(text) => text.clone(),
        Setting::Parts(parts) => parts.iter().map(text).collect(),
        _ => String::new(),
    }
}

/// The headers that a sink's option `headers` names in full. A misspelt one would not be sent.
pub(super) fn listed_headers(sink: &Endpoint) -> Vec<Name> {
    let Endpoint::Uri { options, .. } = sink else { return Vec::new() };
    let Some((_, Setting::Text(list))) = options.iter().find(|(name, _)| *name == "headers") else {
        return Vec::new();
    };
    let names =
        list.split(',').map(str::trim).filter(|name| !name.is_empty() && !name.ends_with('*'));
    names.map(|name| Name::new(Kind::Header, name)).collect()
}

pub(super) fn send(sink: &Endpoint, at: Site) -> Send {
    let Endpoint::Uri { spec, path, .. } = sink else {
        return Send { at, targets: vec![Target::Unknown], answer: Answer::Unknown };
    };
    let target = match (spec.scheme, spec.reach) {
        ("direct", _) => Target::Direct(text_of(path)),
        ("seda", _) => Target::Seda,
        (_, Reach::Process) => Target::Inside,
        _ => Target::Outside,
    };
    Send { at, targets: vec![target], answer: spec.answer }
}

pub(crate) fn source(parts: Parts<'_>, locate: Locate<'_>) -> Source {
    let threads = parts.option("threads");
    let count = threads.and_then(|threads| threads.arguments.first()).and_then(literal_count);
    // A window with one thread and one order keeps concurrent duplicates apart by itself.
    let overlaps_keys = parts.option("window").is_some()
        && threads.is_some_and(|threads| threads.option("ordered_by").is_some());
    let unknown = Source {
        may_bring_error: true,
        is_concurrent: overlaps_keys || count.is_some_and(|count| count > 1),
        has_dead_letter: parts.option("dead_letter").or(parts.option("error_handler")).is_some(),
        ..Source::default()
    };
    let Some(from) = parts.source else { return unknown };
    let Some(Value::Endpoint(Endpoint::Uri { spec, span, path, options, .. })) =
        from.arguments.first()
    else {
        return unknown;
    };
    let is_outside = spec.reach != Reach::Process;
    let ack = match options.iter().find(|(name, _)| *name == "ack") {
        None => Some("Manual"),
        Some((_, Setting::Word(_, mode))) => Some(*mode),
        Some(_) => None,
    };
    let redelivers = is_outside && ack == Some("Manual");
    let is_queue = matches!(spec.reach, Reach::Broker | Reach::Queue);
    let ordered_by = threads.and_then(|threads| {
        threads.option("ordered_by").map(|(option, _)| locate(threads, option.span()))
    });
    let direct = (spec.scheme == "direct").then(|| text_of(path));
    Source {
        at: locate(from, *span),
        may_bring_error: direct.is_some(),
        direct,
        is_concurrent: is_outside || unknown.is_concurrent,
        redelivers,
        repeats_failures: is_queue && redelivers && !unknown.has_dead_letter,
        is_acknowledged_queue: is_queue && redelivers,
        acks_on_receipt: is_queue && ack == Some("Auto"),
        ordered_by: ordered_by.filter(|_| is_queue && redelivers),
        ..unknown
    }
}
