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
        return super::sql::missing_option(has)
            .or_else(|| super::sql::unused_key(setting_of("key")?, setting_of("on_consume")?));
    }
    let varies = |setting: &Setting| matches!(setting, Setting::Parts(parts) if parts.iter().any(|part| matches!(part, Part::Function(..))));
    // A placeholder may stand for either value.
    let may_be_on =
        |flag: &str| has(flag) && !matches!(setting_of(flag), Some(Setting::Flag(false)));
    let is_on = |flag: &str| matches!(setting_of(flag), Some(Setting::Flag(true)));
    let is_file = spec.scheme == "file";
    let is_s3 = spec.scheme == "s3";
    let rules = [
        (
            matches!(setting_of("delete"), Some(Setting::Flag(true))) && has("move_to"),
            "`delete=true` leaves nothing for `move_to`; choose one",
        ),
        (
            is_on("keep") && (is_on("delete") || has("move_to") || has("move_failed")),
            "`keep=true` leaves everything where it is, so nothing is deleted or moved; choose one",
        ),
        (
            is_on("keep") && !has("repository"),
            "`keep=true` needs the idempotent repository that remembers what is done, as in `repository=redis`",
        ),
        (
            is_file
                && !may_be_on("keep")
                && (has("repository") || has("namespace") || has("lease")),
            "`repository`, `namespace` and `lease` are for `keep=true`",
        ),
        (
            is_s3
                && side == Side::Source
                && !(may_be_on("delete") || may_be_on("keep") || has("move_to")),
            "say what becomes of an object that has succeeded: `delete=true`, `move_to=FOLDER` or `keep=true`",
        ),
        (
            is_file && side == Side::Read && !has("file_name"),
            "`poll_enrich` needs a `file_name`, as in `?file_name=${header.shop}.json`",
        ),
        (
            is_s3 && side == Side::Read && has("key") == has("path"),
            "`poll_enrich` needs either a `key` or a `path`, as in `?key=prices/${header.shop}.json`",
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
