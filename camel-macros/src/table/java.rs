//! Advice for names from Camel's Java DSL that differ from ours by more than case and underscores.

use crate::suggest::normalized;

const ENDS: &str = "a block ends at its `}`, as in `.filter(predicate) { .. }`";

const STEPS: &[(&str, &str)] = &[
    ("end", ENDS),
    ("endchoice", ENDS),
    ("enddotry", ENDS),
    ("tod", "a sink is fixed when the route starts; use `choice` to pick a `.to(..)`"),
    ("deadletterchannel", "use `.dead_letter(endpoint)`"),
    ("maximumredeliveries", "write `.redelivery(max = 3)`"),
    ("redeliverydelay", "write `.redelivery(delay = \"1s\")`"),
    ("onwhen", "write `when = predicate` among the options of `on_exception` or `do_catch`"),
    ("loopdowhile", "use `.loop_while(predicate) { .. }`"),
    ("parallelprocessing", "write `threads = n` on `split`, or `parallel = true` on `multicast`"),
    ("streaming", "`split` always streams"),
    ("stoponexception", "write `stop_on_error = true` among the options"),
    ("bean", "use `.process(function)`"),
    ("transform", "use `.set_body(..)`"),
    ("throwexception", "use `.fail(\"text\")`, or return an error from `.process(..)`"),
    ("id", "a route is named with `.route_id(\"name\")`"),
    ("messageidrepository", "write `.idempotent_consumer(key, repository = ..)`"),
    ("idempotentrepository", "write `.idempotent_consumer(key, repository = ..)`"),
    ("simple", "an expression is an argument, as in `.set_body(\"${header.id}\")`"),
    ("constant", "an expression is an argument, as in `.set_body(constant(value))`"),
];

const URI_OPTIONS: &[(&str, &str)] = &[
    ("concurrentconsumers", "use `.threads(n)` on the route"),
    ("acknowledgementmodename", "write `ack=manual` or `ack=auto`"),
    (
        "transacted",
        "with the default `ack=manual`, a message is acknowledged only once it has succeeded",
    ),
    ("durablesubscriptionname", "write `durable=name`"),
    ("clientid", "a `durable` subscription is shared, and needs no client id"),
    ("deliverypersistent", "write `persistent=false`"),
    ("connectionfactory", "register a `JmsConnection`, and name it with `connection=`"),
    ("fileexist", "write `if_exists=overwrite`, `append`, `fail` or `ignore`"),
    ("move", "write `move_to=folder`"),
    (
        "noop",
        "a file that has succeeded is moved or deleted, so that a restart does not take it again",
    ),
    (
        "readlock",
        "a file is always locked, and is taken once it has been unchanged for `stable_for`",
    ),
    ("donefilename", "write `ready_suffix=.ready`"),
    ("antinclude", "write `include=*.csv`"),
    ("antexclude", "write `exclude=*.tmp`"),
    ("tempprefix", "a file is always written under a hidden name first"),
    ("tempfilename", "a file is always written under a hidden name first"),
    ("blockwhenfull", "a full queue always makes the sender wait"),
];

const EXPRESSIONS: &[(&str, &str)] = &[("exchangeproperty", "property")];

pub(crate) fn step_advice(name: &str) -> Option<&'static str> {
    look_up(STEPS, name)
}

pub(crate) fn uri_option_advice(name: &str) -> Option<&'static str> {
    look_up(URI_OPTIONS, name)
}

/// Our name for one of Camel's expressions.
pub(crate) fn expression_name(name: &str) -> Option<&'static str> {
    look_up(EXPRESSIONS, name)
}

fn look_up(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    let name = normalized(name);
    table.iter().find(|(java, _)| *java == name).map(|(_, ours)| *ours)
}
