//! Methods of Camel's Java DSL.

use super::{Table, look_up};

const STEPS: &Table = &[
    (
        "end endChoice endDoTry endDoCatch endCircuitBreaker endParent",
        "a block ends at its `}`, as in `.filter(predicate) { .. }`",
    ),
    (
        "toD toF",
        "`.to(..)` takes `${..}` in a broker's destination, an HTTP path, a file name or a key, as in `.to(\"jms:queue:orders.${header.region}\")`. To pick among endpoints, use `choice` or `recipient_list`",
    ),
    (
        "transacted policy",
        "a broker's message is acknowledged only once its exchange has succeeded. For a database transaction, use `.idempotent_consumer(key, repository = \"postgres\", transactional = true) { .. }`",
    ),
    (
        "rollback markRollbackOnly",
        "use `.fail(\"text\")`, which rolls back and hands the message back",
    ),
    ("poll", "to read a file or an object, use `.poll_enrich(..)`"),
    (
        "routingSlip dynamicRouter",
        "a message can only pick among the endpoints that its route lists: use `.recipient_list(expression, [..])`, or `choice`",
    ),
    (
        "loadBalance failover roundRobin",
        "there is no load balancer. To fail over, use `do_try` or `circuit_breaker` with `on_fallback`",
    ),
    (
        "resequence",
        "nothing reorders messages. `.threads(n, ordered_by = key)` keeps the order in which they came",
    ),
    ("sort", "sort the body in `.map_body(..)`"),
    (
        "sample",
        "nothing samples. `.throttle(n, per = \"1s\")` slows messages, and `filter` drops them",
    ),
    ("saga", "there are no sagas. Undo earlier work in a `do_catch`"),
    ("onCompletion", "use `.do_try() { .. } .do_finally() { .. }`"),
    (
        "intercept interceptFrom interceptSendToEndpoint",
        "nothing intercepts. Share steps as a `steps!` fragment, and in a test use `context.stub(..)`",
    ),
    (
        "inOnly inOut setExchangePattern",
        "the endpoint decides: `direct:` and HTTP reply, and a queue never does. `.wire_tap(..)` sends a copy without waiting",
    ),
    (
        "convertBodyTo",
        "a step reads the body as text or bytes as it needs. `.unmarshal(json())` parses it, and `.map_body(..)` gives it to a function as your type",
    ),
    (
        "convertHeaderTo",
        "Simple compares a header by its value; in Rust, use `headers.parse(name)`",
    ),
    ("setVariable setVariables", "use `.set_property(name, value)`"),
    ("removeProperties removeVariable", "write a `.remove_property(name)` for each"),
    ("setHeaders", "write a `.set_header(name, value)` for each"),
    ("deadLetterChannel", "use `.dead_letter(endpoint)`"),
    (
        "defaultErrorHandler noErrorHandler",
        "a route has no policy until it says `redelivery`, `on_exception` or `dead_letter`",
    ),
    ("loopDoWhile", "use `.loop_while(predicate) { .. }`"),
    ("bean beanRef script", "use `.process(function)`"),
    ("transform", "use `.set_body(..)`"),
    ("throwException", "use `.fail(\"text\")`, or return an error from `.process(..)`"),
    (
        "id description routeDescription",
        "a route is named with `.route_id(\"name\")`, and a step by its line",
    ),
    (
        "autoStartup noAutoStartup startupOrder",
        "every route starts with its context; `context.start_route(route)` starts one later",
    ),
    ("simple", "an expression is an argument, as in `.set_body(\"${header.id}\")`"),
    ("constant", "an expression is an argument, as in `.set_body(constant(value))`"),
    ("jsonpath", "an expression is an argument, as in `.set_body(json_path(\"$.id\"))`"),
    ("xpath", "an expression is an argument, as in `.set_body(xpath(\"/order/@id\"))`"),
    (
        "json csv base64 gzipDeflater jacksonXml jaxb",
        "a format is an argument, as in `.unmarshal(json())`",
    ),
];

/// What Camel sets with a method of a step, and people therefore write as a step or as an option.
const OPTIONS: &Table = &[
    ("maximumRedeliveries", "write `.redelivery(max = 3)`"),
    ("redeliveryDelay", "write `.redelivery(delay = \"1s\")`"),
    ("maximumRedeliveryDelay", "write `.redelivery(max_delay = \"1m\")`"),
    ("backOffMultiplier useExponentialBackOff", "write `.redelivery(backoff = 2)`"),
    (
        "useOriginalMessage useOriginalBody",
        "a dead letter is always the message as it entered the route",
    ),
    ("onWhen", "write `when = predicate` among the options of `on_exception` or `do_catch`"),
    (
        "parallelProcessing executorService",
        "write `threads = n` on `split`, or `parallel = true` on `multicast`",
    ),
    ("streaming", "`split` always streams"),
    ("tokenize", "write `.split(lines())` or `.split(delimiter(\",\"))`"),
    ("stopOnException", "write `stop_on_error = true` among the options"),
    ("shareUnitOfWork", "a part that fails always fails its parent"),
    (
        "aggregationStrategy",
        "write `combine = ..` on `aggregate` or `enrich`, or `collect = ..` on `split` or `multicast`",
    ),
    ("completionPredicate", "write `completion = predicate` on `aggregate`"),
    (
        "completionInterval",
        "write `max_age = \"5s\"` on `aggregate`, which counts from each batch's first input",
    ),
    (
        "aggregationRepository",
        "a batch is kept in memory, and its inputs are not acknowledged until it has succeeded",
    ),
    ("forceCompletionOnStop", "`stop()` always completes the open batches"),
    ("timePeriodMillis", "write `.throttle(100, per = \"1s\")`"),
    (
        "messageIdRepository idempotentRepository",
        "write `.idempotent_consumer(key, repository = ..)`",
    ),
];

pub(crate) fn step_advice(name: &str) -> Option<&'static str> {
    look_up(STEPS, name).or_else(|| option_advice(name))
}

pub(crate) fn option_advice(name: &str) -> Option<&'static str> {
    look_up(OPTIONS, name)
}
