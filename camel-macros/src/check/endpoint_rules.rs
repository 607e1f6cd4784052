//! Rules that relate a URI's options to each other and to its path.

use crate::grammar::uri::Part;
use crate::table::endpoints::{SchemeSpec, Side};
use crate::tree::Setting;

pub(super) fn conflict(
    spec: &SchemeSpec,
    side: Side,
    (kind, path): &(&str, Setting),
    options: &[(&str, Setting)],
) -> Option<String> {
    let setting_of =
        |wanted: &str| options.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value);
    let has = |wanted: &str| setting_of(wanted).is_some();
    if let Some((name, example)) = spec.required.and_then(|option| option.split_once('='))
        && !has(name)
        && [side, spec.side].contains(&Side::Source)
    {
        return Some(format!("`{}:` needs a `{name}`, as in `?{name}={example}`", spec.scheme));
    }
    if spec.scheme == "sql" {
        return super::sql::missing_option(has);
    }
    let varies = |setting: &Setting| matches!(setting, Setting::Parts(parts) if parts.iter().any(|part| matches!(part, Part::Function(..))));
    let rules = [
        (
            matches!(setting_of("delete"), Some(Setting::Flag(true))) && has("move_to"),
            "`delete=true` leaves nothing for `move_to`; choose one",
        ),
        (
            matches!(setting_of("if_exists"), Some(Setting::Word(_, "Append")))
                && !has("file_name"),
            "`if_exists=append` needs a `file_name`",
        ),
        (
            matches!(setting_of("exactly_once"), Some(Setting::Flag(true)))
                && matches!(setting_of("ack"), Some(Setting::Word(_, "Auto"))),
            "`exactly_once` cannot be had with `ack=auto`; choose one",
        ),
        (
            *kind == "exchange" && side == Side::Source,
            "an exchange cannot be read from; read a queue, as in \"rabbitmq:queue:orders?bind=events\"",
        ),
        (
            *kind == "exchange" && has("declare"),
            "`declare` is for a queue; `exchange_type` declares an exchange",
        ),
        (has("argument.") && !has("declare"), "an `argument.` needs `declare`"),
        (*kind == "queue" && has("routing_key"), "`routing_key` is for an exchange"),
        (
            *kind == "queue" && !has("bind") && (has("binding_keys") || has("exchange_type")),
            "`binding_keys` and `exchange_type` need `bind`, which names the exchange",
        ),
        (
            varies(path) && (has("declare") || has("exchange_type")),
            "a name with `${..}` cannot be declared",
        ),
        (
            !has("idempotency_scope") && (has("idempotency_keys") || has("idempotency_responses")),
            "`Idempotency-Key` needs the caller, as in `idempotency_scope=${header.x-api-key}`",
        ),
    ];
    rules.into_iter().find(|(is_violated, _)| *is_violated).map(|(_, problem)| problem.to_owned())
}
