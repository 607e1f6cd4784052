//! What Camel sets with a method of a step, and people therefore write as a step or as an option.

use super::{Table, look_up};

pub(super) const OPTIONS: &Table = &[
    ("maximumRedeliveries redeliveryPolicy", "write `.redelivery(max = 3)`"),
    ("disableRedelivery", "write `.redelivery(max = 0)`"),
    ("redeliveryDelay", "write `.redelivery(delay = \"1s\")`"),
    ("maximumRedeliveryDelay", "write `.redelivery(max_delay = \"1m\")`"),
    ("backOffMultiplier useExponentialBackOff delayPattern", "write `.redelivery(backoff = 2)`"),
    (
        "useCollisionAvoidance collisionAvoidanceFactor",
        "the waits of a `redelivery` with no `delay` vary at random",
    ),
    (
        "asyncDelayedRedelivery",
        "an exchange keeps its thread while it waits for a retry, so give the route more with `.threads(8)`",
    ),
    (
        "retryWhile",
        "select the errors to retry, as in `.on_exception(CamelError, when = predicate, max = 5) { .. }`",
    ),
    (
        "onRedelivery onRedeliveryRef onExceptionOccurred onExceptionOccurredRef",
        "nothing runs between two tries. A step can read `${exchangeProperty.CamelRedeliveryCounter}`",
    ),
    (
        "retryAttemptedLogLevel retriesExhaustedLogLevel logRetryAttempted logExhausted logHandled logStackTrace",
        "the filter of your `tracing` subscriber decides what is logged. For a line of your own, put a `log` in an `on_exception`",
    ),
    (
        "useOriginalMessage useOriginalBody",
        "a dead letter is always the message as it entered the route",
    ),
    ("onWhen", "write `when = predicate` among the options of `on_exception` or `do_catch`"),
    (
        "parallelProcessing executorService",
        "write `.split(lines(), threads = 8) { .. }` or `.multicast(parallel = true) { .. }`",
    ),
    (
        "poolSize maxPoolSize maxQueueSize",
        "`.threads(8)` has one count, and the source waits while that many exchanges run",
    ),
    ("streaming", "`split` always reads lines, CSV and a JSON array as a stream"),
    ("tokenize", "write `.split(lines()) { .. }` or `.split(delimiter(\",\")) { .. }`"),
    ("tokenizeXML xtokenize", "write `.split(xpath(\"//item\")) { .. }`"),
    ("stopOnException", "write `stop_on_error = true` among the options"),
    ("shareUnitOfWork", "a part that fails, and that no handler takes, always fails its parent"),
    (
        "onPrepare",
        "make the change in the first step of the block, or of the route that is sent to",
    ),
    (
        "ignoreInvalidEndpoint ignoreInvalidEndpoints",
        "a name that the route does not list always fails the exchange",
    ),
    (
        "aggregationStrategy",
        "write `combine = function` on `aggregate` or `enrich`, or `collect = function` on `split` or `multicast`",
    ),
    (
        "completionPredicate eagerCheckCompletion",
        "write `.aggregate(key, completion = predicate) { .. }`, which tests each input",
    ),
    (
        "completionInterval",
        "write `.aggregate(key, max_age = \"5s\") { .. }`, which counts from each batch's first input",
    ),
    (
        "completionFromBatchConsumer",
        "write `.aggregate(key, completion_timeout = \"1s\") { .. }`, which completes when the inputs pause",
    ),
    (
        "aggregationRepository optimisticLocking",
        "a batch is kept in memory, and its inputs are not acknowledged until it has succeeded",
    ),
    ("forceCompletionOnStop completeAllOnStop", "`stop()` always completes the open batches"),
    ("timePeriodMillis", "write `.throttle(100, per = \"1s\")`"),
    ("rejectExecution", "`throttle` always makes a message wait"),
    (
        "asyncDelayed syncDelayed",
        "write `.delay(\"5s\", release_thread = true)`. Without that option, and in `throttle`, a wait keeps its thread",
    ),
    (
        "resilience4jConfiguration faultToleranceConfiguration failureRateThreshold slidingWindowSize minimumNumberOfCalls waitDurationInOpenState",
        "write `.circuit_breaker(failures = 5, reset_after = \"30s\") { .. }`, which counts failures in a row",
    ),
    ("timeout timeoutEnabled timeoutDuration", "put the steps inside `.timeout(\"5s\") { .. }`"),
    ("doWhile", "use `.loop_while(predicate) { .. }`"),
    ("loggingLevel", "write `.log(Warn, \"text\")`"),
    ("excludePattern", "write `.remove_headers(\"x-*\", except = [\"x-id\"])`"),
    (
        "variableSend variableReceive",
        "to keep the message and use the reply, write `.enrich(endpoint, combine = function)`",
    ),
    (
        "messageIdRepository idempotentRepository",
        "write `.idempotent_consumer(key, repository = \"redis\") { .. }`",
    ),
];

pub(crate) fn option_advice(name: &str) -> Option<&'static str> {
    look_up(OPTIONS, name)
}
