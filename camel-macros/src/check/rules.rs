//! Rules that relate a step's arguments to each other and to its block, which the table cannot
//! express.

use super::sql;
use crate::diagnostics::Diagnostics;
use crate::flow::describe::literal_count;
use crate::grammar::simple::Function;
use crate::grammar::uri::Part;
use crate::tree::{Combine, Endpoint, Expression, Name, Setting, Step, Value};

/// Call this only for a step whose arguments are each valid, or one mistake would give several
/// errors.
pub(super) fn check(step: &Step, has_braces: bool, diagnostics: &mut Diagnostics) {
    match step.spec.name {
        "claim_check" => claim_check(step, diagnostics),
        "idempotent_consumer" => idempotent_consumer(step, diagnostics),
        "sql" => {
            sql::check_feature(step, diagnostics);
            sql::check_options(step, diagnostics);
        }
        "transaction" => {
            sql::check_feature(step, diagnostics);
            refuse_in_transaction(&step.block, "transaction", diagnostics);
        }
        "on_exception" => on_exception(step, diagnostics),
        "delay" => delay(step, diagnostics),
        "log_fields" => log_fields(step, diagnostics),
        "remove_header" | "remove_property" => remove_one(step, diagnostics),
        "dead_letter" => dead_letter(step, diagnostics),
        "exclusive" if step.option("repository").is_none() => diagnostics.error(
            step.span,
            "`exclusive` needs the idempotent repository that the processes share, as in `.exclusive(repository = \"redis\")`",
        ),
        "poll_enrich" => poll_enrich(step, diagnostics),
        "request" => request(step, diagnostics),
        "multicast" | "do_try" if has_braces && step.block.is_empty() => {
            let name = step.spec.name;
            let example = step.spec.example;
            diagnostics.error(
                step.span,
                format!("this `{name}` is empty, so it does nothing: `{example}`"),
            );
        }
        fork if FORKS.contains(&fork) => refuse_reply(&step.block, fork, diagnostics),
        "choice" if has_braces => choice(step, diagnostics),
        _ => {}
    }
    if let Some((option_name, Value::Combine(Combine::Nothing))) = step.option("combine") {
        diagnostics.error(option_name.span(), "a batch is always combined; expected `json_array()`, `lines()`, or a function over `Vec<Message>`");
    }
    if !has_braces
        && step.block.is_empty()
        && step.spec.body == crate::table::steps::Body::BracesOrRest
    {
        diagnostics.error(
            step.span,
            format!(
                "no step follows `{}`, so it guards nothing: `{}`",
                step.spec.name, step.spec.example
            ),
        );
    }
}

/// Checks the size of a route's `window` against its `threads`, where both are literals or have
/// defaults.
pub(super) fn window(options: &[Step], diagnostics: &mut Diagnostics) {
    /// The runtime has the same limit.
    const MAX_WINDOW: usize = 50_000;
    let count = |name: &str| {
        let option = options.iter().find(|option| option.spec.name == name)?;
        let count = match option.arguments.first()? {
            Value::Placeholder(placeholder) => placeholder.default.as_deref()?,
            written => written,
        };
        Some((literal_count(count)?, option.argument_span()))
    };
    let Some((size, span)) = count("window") else { return };
    if size > MAX_WINDOW {
        diagnostics.error(span, format!("a window is at most {MAX_WINDOW}"));
    } else if let Some((threads, _)) = count("threads").filter(|(threads, _)| *threads > size) {
        diagnostics.error(span, format!("the window counts every exchange in flight, so it must be at least the {threads} of `threads`"));
    }
}

/// Checks a route's `exclusive` against its source and its other options.
pub(super) fn exclusive(source: &Step, options: &[Step], diagnostics: &mut Diagnostics) {
    let find = |name: &str| options.iter().find(|option| option.spec.name == name);
    let Some(exclusive) = find("exclusive") else { return };
    if let Some(Value::Endpoint(Endpoint::Uri { spec, .. })) = source.arguments.first()
        && matches!(spec.scheme, "direct" | "seda" | "http")
    {
        let scheme = spec.scheme;
        diagnostics.error(exclusive.span, format!("`{scheme}:` gets only what is sent to this process, so no other could take the route over; make exclusive a route that reads a broker, a folder or a schedule"));
    } else if find("route_id").is_none() {
        diagnostics.error(exclusive.span, "the processes know an `exclusive` route by its id, so it needs one, as in `.route_id(\"nightly\")`");
    }
}

fn poll_enrich(step: &Step, diagnostics: &mut Diagnostics) {
    if let (Some((optional, _)), Some(_)) = (step.option("optional"), step.option("reply")) {
        diagnostics.error(optional.span(), "with `reply`, `combine` needs what is read, so that cannot be `optional`; catch `io::Error` in a `do_try` instead");
    }
}

fn delay(step: &Step, diagnostics: &mut Diagnostics) {
    let varies = matches!(step.arguments.first(), Some(Value::Expression(it)) if !it.is_constant());
    if let Some((option, _)) = step.option("max").filter(|_| !varies) {
        diagnostics.error(
            option.span(),
            "`max` limits a wait that comes from the message, and this one is fixed; remove it",
        );
    }
    if let (Some((option, _)), None) = (step.option("max_waiting"), step.option("release_thread")) {
        diagnostics.error(option.span(), "`max_waiting` goes only with `release_thread = true`");
    }
}

fn log_fields(step: &Step, diagnostics: &mut Diagnostics) {
    const MAX_FIELDS: usize = 16;
    if !(1..=MAX_FIELDS).contains(&step.options.len()) {
        let example = step.spec.example;
        let problem =
            format!("`log_fields` takes from 1 to {MAX_FIELDS} fields, as in `{example}`");
        diagnostics.error(step.span, problem);
    }
}

fn claim_check(step: &Step, diagnostics: &mut Diagnostics) {
    let [operation, key] = step.arguments.as_slice() else { return };
    let operation = operation.as_word().unwrap_or_default();
    let is_private = step.word_option("scope") == Some("Exchange");
    let mut refuse = |option: &str, applies: bool, message: String| {
        if let Some((option_name, _)) = step.option(option).filter(|_| applies) {
            diagnostics.error(option_name.span(), message);
        }
    };
    refuse(
        "filter",
        matches!(operation, "Set" | "Push"),
        format!(
            "`{operation}` stores the whole message; a `filter` goes on the `Get`, `GetAndRemove` or `Pop`"
        ),
    );
    refuse(
        "repository",
        is_private,
        "`scope = Exchange` keeps the payload in the exchange, so it has no `repository`".into(),
    );
    refuse(
        "remove_on_success",
        operation != "Get" || is_private,
        "`remove_on_success` goes only on a `Get` from a repository".into(),
    );
    refuse(
        "min_size",
        operation != "Set" || is_private,
        "`min_size` goes only on a `Set` into a repository".into(),
    );
    if matches!(key, Value::Expression(Expression::Ticket))
        && (is_private || !operation.starts_with("Get"))
    {
        diagnostics.error(step.span, "`ticket()` is the key of a `Get` or `GetAndRemove` from a repository, after a `Set` with `min_size`");
    }

    let is_stack = matches!(operation, "Push" | "Pop");
    if matches!(key, Value::Absent) && !(is_private && is_stack) {
        let alternative = if is_stack {
            ", or `scope = Exchange` for a stack that is private to the exchange"
        } else {
            ""
        };
        diagnostics.error(step.span, format!("`{operation}` needs a key, as in `.claim_check({operation}, \"order-${{header.id}}\")`{alternative}"));
    }
}

fn idempotent_consumer(step: &Step, diagnostics: &mut Diagnostics) {
    transactional(step, diagnostics);
    if let [Value::Expression(key)] = step.arguments.as_slice()
        && let Some(key) = key.template()
        && key.sources().any(|function| *function == Function::ExchangeId)
    {
        diagnostics.error(step.span, "a duplicate gets a new `${exchangeId}`, so this key would never find one; take it from the message");
    }
    if let (Some((option_name, _)), Some(choice @ ("Fail" | "Skip"))) =
        (step.option("max_wait"), step.word_option("in_flight"))
    {
        diagnostics.error(
            option_name.span(),
            format!("with `in_flight = {choice}` a concurrent duplicate does not wait, so there is no `max_wait`"),
        );
    }
}

fn transactional(step: &Step, diagnostics: &mut Diagnostics) {
    let Some(span) = step.flag_set_to("transactional", true) else { return };
    if step.option("repository").is_none() {
        diagnostics.error(span, "`transactional = true` needs a `repository` of a `PostgresStore`");
    }
    for flag in ["eager", "skip_duplicate", "remove_on_failure"] {
        if let Some(span) = step.flag_set_to(flag, false) {
            diagnostics.error(span, format!("a transaction records its key exactly when its block succeeds, so `{flag}` cannot be false"));
        }
    }
    refuse_in_transaction(&step.block, "transactional", diagnostics);
}

/// `owner` is the word that has made a transaction of the block.
fn refuse_in_transaction(steps: &[Step], owner: &str, diagnostics: &mut Diagnostics) {
    for step in steps {
        let problem = match (step.spec.name, step.option("transactional")) {
            ("aggregate", _) if owner == "transaction" => {
                "the batch would run after the commit; aggregate first, or after an `outbox:`"
            }
            ("aggregate", _) => {
                "the key would be done before the batch; aggregate first, or after an `outbox:`"
            }
            ("idempotent_consumer", None) => {
                "its key would not be rolled back with the rest; make it `transactional` too"
            }
            // A nested transactional consumer has its block checked by its own call of this
            // function.
            ("idempotent_consumer", Some(_)) | ("transaction", _) => continue,
            _ => {
                refuse_in_transaction(&step.block, owner, diagnostics);
                refuse_in_transaction(&step.clauses, owner, diagnostics);
                continue;
            }
        };
        diagnostics.error(step.span, format!("this cannot be inside a `{owner}` block: {problem}"));
    }
}

/// Steps that run their blocks on new exchanges, from which a `reply` cannot reach the sender.
const FORKS: [&str; 3] = ["split", "multicast", "aggregate"];

fn refuse_reply(steps: &[Step], outer: &str, diagnostics: &mut Diagnostics) {
    for step in steps.iter().filter(|step| !FORKS.contains(&step.spec.name)) {
        if step.spec.name == "reply" {
            diagnostics.error(step.span, format!("a `reply` inside `{outer}` would not reach the sender; fail here, or reply after the block"));
        }
        refuse_reply(&step.block, outer, diagnostics);
        refuse_reply(&step.clauses, outer, diagnostics);
    }
}

fn on_exception(step: &Step, diagnostics: &mut Diagnostics) {
    if let (Some(_), Some(span)) =
        (step.flag_set_to("handled", true), step.flag_set_to("continued", true))
    {
        diagnostics
            .error(span, "`handled` ends the exchange and `continued` goes on with it; choose one");
    }
}

fn remove_one(step: &Step, diagnostics: &mut Diagnostics) {
    if matches!(step.arguments.as_slice(), [Value::Name(Name::Literal(name))] if name.ends_with('*'))
    {
        let problem = if step.spec.name == "remove_header" {
            "`remove_header` takes one name; for a pattern, use `remove_headers`"
        } else {
            "`remove_property` takes one name, and no pattern; write it once for each"
        };
        diagnostics.error(step.span, problem);
    }
}

fn dead_letter(step: &Step, diagnostics: &mut Diagnostics) {
    if let [Value::Endpoint(Endpoint::Uri { path: Setting::Parts(parts), span, .. })] =
        step.arguments.as_slice()
        && parts.iter().any(|part| matches!(part, Part::Function(..)))
    {
        diagnostics.error(*span, "a dead letter cannot go where its message says, since that message is faulty; take out the `${..}`");
    }
}

fn request(step: &Step, diagnostics: &mut Diagnostics) {
    let [Value::Endpoint(Endpoint::Uri { spec, span, .. })] = step.arguments.as_slice() else {
        return;
    };
    let scheme = spec.scheme;
    let problem = match scheme {
        _ if spec.has_reply_addresses() => return,
        "direct" | "http" | "https" | "mock" => {
            format!("`.to(..)` already waits for the answer of `{scheme}:`, so use that")
        }
        _ => format!("`{scheme}:` cannot answer. Only to send, use `.to(..)`"),
    };
    diagnostics.error(*span, format!("a `request` goes to `jms:` or `rabbitmq:`; {problem}"));
}

fn choice(step: &Step, diagnostics: &mut Diagnostics) {
    if !step.block.iter().any(|branch| branch.spec.name == "when") {
        diagnostics.error(step.span, "a `choice` needs at least one `.when(predicate) { .. }`");
    }
    let mut branches = step.block.iter();
    if branches.any(|branch| branch.spec.name == "otherwise")
        && let Some(late) = branches.next()
    {
        diagnostics
            .error(late.span, "this branch can never run, because `otherwise` comes before it");
    }
}
