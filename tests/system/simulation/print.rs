//! Writes a scenario for a person to read, with its routes as `route!` text.

use std::fmt::{self, Display, Formatter};

use crate::route::{Condition, Kind, Node, Operation, Setting, TYPED, reachable};
use crate::scenario::Scenario;

impl Display for Scenario {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (id, sender) in reachable(&self.routes) {
            match sender {
                None if self.has_callers => writeln!(f, "route! {{ from(callers)")?,
                None => writeln!(f, "route! {{ from(queue)")?,
                Some(kind) if kind.is_seda() => writeln!(f, "route! {{ from(\"seda:r{id}\")")?,
                Some(_) => writeln!(f, "route! {{ from(\"direct:r{id}\")")?,
            }
            write_nodes(f, &self.routes[id].options, 1)?;
            if sender.is_none() && self.has_requests() {
                writeln!(f, "    .reply(\"done\")")?;
            }
            write_nodes(f, &self.routes[id].steps, 1)?;
            writeln!(f, "}}")?;
        }
        for (index, input) in self.inputs.iter().enumerate() {
            let (body, account) = (self.body(index), input.account());
            writeln!(f, "input {index}: {body} of account {account}, at {} ms", input.arrives_at)?;
        }
        for fault in &self.faults {
            writeln!(f, "{fault:?}")?;
        }
        for disruption in &self.disruptions {
            writeln!(f, "{disruption:?}")?;
        }
        if self.max_store_batches > 0 {
            writeln!(f, "a store takes {} batch(es) of calls at once", self.max_store_batches)?;
        }
        writeln!(
            f,
            "{} worker(s); a sink takes {} ms and a store {} ms; stop() has a {} deadline",
            self.workers,
            self.sink_millis,
            self.store_millis,
            if self.stops_quickly { "near" } else { "far" }
        )
    }
}

fn write_nodes(f: &mut Formatter<'_>, nodes: &[Node], depth: usize) -> fmt::Result {
    nodes.iter().try_for_each(|node| write_node(f, node, depth))
}

fn write_node(f: &mut Formatter<'_>, node: &Node, depth: usize) -> fmt::Result {
    let indent = "    ".repeat(depth);
    let write_block = |f: &mut Formatter<'_>, head: &str, steps| {
        writeln!(f, "{indent}{head} {{")?;
        write_nodes(f, steps, depth + 1)?;
        writeln!(f, "{indent}}}")
    };
    let (name, arguments, has_block) = spelling(node);
    if node.flag(TYPED, false) {
        writeln!(f, "{indent}.body_as(..)")?;
    }
    let options = node.options.iter().filter(|(name, _)| *name != TYPED);
    let options = options.map(|(name, setting)| format!("{name} = {setting}"));
    let arguments: Vec<String> =
        Some(arguments).filter(|text| !text.is_empty()).into_iter().chain(options).collect();
    let head = format!(".{name}({})", arguments.join(", "));
    match node.kind {
        Kind::Multicast => write_block(f, &head, &node.clauses),
        Kind::Choice(condition) => {
            writeln!(f, "{indent}{head} {{\n{indent}    .when({condition}) {{")?;
            write_nodes(f, &node.steps, depth + 2)?;
            writeln!(f, "{indent}    }}")?;
            write_nodes(f, &node.clauses, depth + 1)?;
            writeln!(f, "{indent}}}")
        }
        Kind::PrivateClaimCheck => {
            writeln!(f, "{indent}.claim_check(Set, \"{}\", scope = Exchange)", node.id)?;
            write_nodes(f, &node.steps, depth)?;
            writeln!(f, "{indent}.claim_check(Get, \"{}\", scope = Exchange)", node.id)
        }
        _ if has_block => {
            write_block(f, &head, &node.steps)?;
            write_nodes(f, &node.clauses, depth)
        }
        _ => writeln!(f, "{indent}{head}"),
    }
}

/// The node's name in `route!`, its arguments before the options, and whether it takes a block.
pub fn spelling(node: &Node) -> (&'static str, String, bool) {
    let id = node.id;
    let step = |name, arguments: &str| (name, arguments.to_owned(), false);
    let block = |name, arguments: &str| (name, arguments.to_owned(), true);
    let map_or = |untyped| if node.flag(TYPED, false) { "map" } else { untyped };
    match node.kind {
        Kind::To => step("to", &format!("sink({id})")),
        Kind::Process => step("process", &format!("mark_and_call({id})")),
        Kind::SetBody => step(map_or("set_body"), &format!("mark({id})")),
        Kind::MapBody => step(map_or("map_body"), &format!("mark_or_refuse({id})")),
        Kind::SetHeader => step("set_header", "\"note\", body()"),
        Kind::SetProperty => step("set_property", "\"note\", body()"),
        Kind::RemoveHeader => step("remove_header", "\"note\""),
        Kind::RemoveHeaders => step("remove_headers", "\"no*\""),
        Kind::RemoveProperty => step("remove_property", "\"note\""),
        Kind::Log => step("log", "\"${body}\""),
        Kind::Validate(condition) => step("validate", &condition.to_string()),
        Kind::Stop => step("stop", ""),
        Kind::Fail => step("fail", "\"refused\""),
        Kind::Delay(millis) => step("delay", &Setting::Millis(millis).to_string()),
        Kind::Throttle(count) => step("throttle", &count.to_string()),
        Kind::ClaimCheck(operation @ (Operation::Set | Operation::Push)) => {
            step("claim_check", &format!("{operation:?}, new_ticket({id}), repository = payloads"))
        }
        Kind::ClaimCheck(operation) => {
            step("claim_check", &format!("{operation:?}, body(), repository = payloads"))
        }
        Kind::PrivateClaimCheck => block("claim_check", ""),
        Kind::Direct(route) => step("to", &format!("\"direct:r{route}\"")),
        Kind::Seda(route) => step("to", &format!("\"seda:r{route}\"")),
        Kind::WrappedSeda(route) => step("to", &format!("Wrapper(endpoint!(\"seda:r{route}\"))")),
        Kind::Enrich(route) => step("enrich", &format!("\"direct:r{route}\"")),
        Kind::WireTap(route) => step("wire_tap", &format!("\"direct:r{route}\"")),
        Kind::RecipientList([first, second]) => step(
            "recipient_list",
            &format!(
                "\"direct:r{first},direct:r{second}\", [\"direct:r{first}\", \"direct:r{second}\"]"
            ),
        ),
        Kind::Filter(condition) => block("filter", &condition.to_string()),
        Kind::Choice(_) => block("choice", ""),
        Kind::DoTry => block("do_try", ""),
        Kind::Split(count) => block("split", &format!("parts({count})")),
        Kind::Multicast => block("multicast", ""),
        Kind::Timeout(millis) => block("timeout", &Setting::Millis(millis).to_string()),
        Kind::CircuitBreaker => block("circuit_breaker", ""),
        Kind::Aggregate => block("aggregate", "\"all\", combine = join"),
        Kind::IdempotentConsumer => {
            block("idempotent_consumer", &format!("key, repository = keys, namespace = \"{id}\""))
        }
        Kind::Loop(count) => block("loop", &count.to_string()),
        Kind::LoopWhile(count) => block("loop_while", &format!("rounds_below({count})")),
        Kind::Otherwise => block("otherwise", ""),
        Kind::DoCatch => block("do_catch", "CamelError"),
        Kind::DoFinally => block("do_finally", ""),
        Kind::Pipeline => block("pipeline", ""),
        Kind::OnFallback => block("on_fallback", ""),
        Kind::OnDuplicate => block("on_duplicate", ""),
        Kind::Threads(count) => step("threads", &count.to_string()),
        Kind::Window(size) => step("window", &size.to_string()),
        Kind::Redelivery => step("redelivery", ""),
        Kind::OnException => block("on_exception", "CamelError"),
        Kind::DeadLetter => step("dead_letter", &format!("sink({id})")),
    }
}

impl Display for Setting {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Count(count) => write!(f, "{count}"),
            Self::Millis(millis) => write!(f, "\"{millis}ms\""),
            Self::Word(word) => f.write_str(word),
        }
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\"${{header.message}} != {}\"", self.0)
    }
}
