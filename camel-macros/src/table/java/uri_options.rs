//! The options of Camel's URIs.

use super::{EXCHANGE_PATTERN, SUSPENDED, Table, look_up};
use crate::table::endpoints::{PathKind, SchemeSpec};

/// The tables by how a URI starts, since `http:` is a source and `http://` a sink.
pub(super) const BY_SCHEME: &[(&str, &Table)] = &[
    ("direct:", DIRECT),
    ("seda:", SEDA),
    ("log:", LOG),
    ("timer:", TIMER),
    ("cron:", CRON),
    ("file:", FILE),
    ("jms:", JMS),
    ("kafka:", KAFKA),
    ("rabbitmq:", RABBITMQ),
    ("http://", HTTP_SINK),
    ("http:", HTTP_SOURCE),
    ("s3:", S3),
    ("sql:", SQL),
];

pub(super) const ANY: &Table = &[
    (
        "concurrentConsumers maxConcurrentConsumers consumersCount asyncConsumer",
        "use `.threads(n)` on the route",
    ),
    ("bridgeErrorHandler", "a source logs its own errors, and keeps trying"),
    ("exchangePattern", EXCHANGE_PATTERN),
    ("autoStartup", SUSPENDED),
    (
        "lazyStartProducer testConnectionOnStartup",
        "`start()` always checks an endpoint's settings, and connects to each broker",
    ),
    (
        "synchronous",
        "a step always ends before the next begins. `.wire_tap(endpoint)` sends without waiting",
    ),
    (
        "headerFilterStrategy",
        "use `.remove_headers(\"x-*\")`, or on a broker's or an HTTP sink list what to send, in its option `headers`",
    ),
];

const DIRECT: &Table = &[
    ("block failIfNoConsumers", "`start()` fails if no route reads from the name"),
    ("timeout", "put the call inside `.timeout(\"5s\") { .. }`"),
];

const SEDA: &Table = &[
    ("blockWhenFull discardWhenFull offerTimeout", "a full queue always makes the sender wait"),
    ("queueSize", "write `size=1000`"),
    ("multipleConsumers", "a queue has one reading route; use `multicast` to send to several"),
    ("waitForTaskToComplete timeout", "a sender never waits for the exchange; `direct:` does"),
];

const LOG: &Table = &[
    ("showAll", "write `show_body=true&show_headers=true`"),
    (
        "showProperties showException showCaughtException showStackTrace showExchangeId showBodyType multiline maxChars",
        "write a line of your own, as in `.log(\"${exchangeId} has ${headers}\")`",
    ),
];

const TIMER: &Table = &[("initialDelay", "write `delay=1s`")];

const CRON: &Table = &[
    ("cron", "write `schedule=0 9 * * MON-FRI`"),
    ("trigger.timeZone", "write `time_zone=Europe/Berlin`"),
    ("stateful", "runs never overlap"),
];

const FILE: &Table = &[
    ("fileExist", "write `if_exists=overwrite`, `append`, `fail` or `ignore`"),
    ("move", "write `move_to=folder`"),
    ("preMove", "a file stays in place, under a lock, until its exchange has settled"),
    (
        "noop idempotent idempotentKey idempotentRepository",
        "write `keep=true&repository=redis`, which leaves each file in place and remembers it by its path, size and time",
    ),
    (
        "readLock*",
        "a file is taken by one process at a time, once it has been unchanged for `stable_for`",
    ),
    ("doneFileName", "write `ready_suffix=.ready`"),
    ("antInclude includeExt filter filterFile", "write `include=*.csv`"),
    ("antExclude excludeExt", "write `exclude=*.tmp`"),
    (
        "tempPrefix tempFileName",
        "a file is written under a hidden name first, unless it is appended to",
    ),
    ("delay initialDelay scheduler*", "write `poll=500ms`"),
    ("maxMessagesPerPoll", "write `prefetch=100`"),
    ("autoCreate", "a missing folder is made, except for a source with `keep`"),
    ("flatten", "write `file_name=${file:onlyname}`"),
];

const ACKNOWLEDGED_ON_SUCCESS: &str =
    "with the default `ack=manual`, a message is acknowledged only once it has succeeded";

const REPLIES_ON_REQUEST: &str =
    "a source answers only if its route has a `reply`, and only a `request` waits for an answer";

const JMS: &Table = &[
    ("acknowledgementModeName", "write `ack=manual` or `ack=auto`"),
    ("transacted transactionManager cacheLevelName", ACKNOWLEDGED_ON_SUCCESS),
    (
        "durableSubscriptionName subscriptionName subscriptionDurable subscriptionShared",
        "write `durable=name`",
    ),
    ("clientId", "a `durable` subscription needs no client id of yours"),
    ("deliveryPersistent deliveryMode", "write `persistent=false`"),
    (
        "connectionFactory username password",
        "register a `JmsConnection`, and name it with `connection=name`",
    ),
    (
        "replyTo replyToType requestTimeout useMessageIDAsCorrelationID",
        "write `.request(\"jms:queue:quotes\", timeout = \"5s\")`, which makes its own reply queue. To name one and not wait, set the header `JMSReplyTo`",
    ),
    ("disableReplyTo", REPLIES_ON_REQUEST),
    (
        "jmsMessageType",
        "the body decides: text is sent as a text message, and bytes as a bytes message",
    ),
    ("priority explicitQosEnabled preserveMessageQos", "set the header `JMSPriority`"),
];

const KAFKA: &Table = &[
    (
        "brokers securityProtocol sasl* ssl* clientId compressionCodec lingerMs additionalProperties*",
        "that belongs to the `KafkaConnection` that you register",
    ),
    ("groupId", "write `group=billing`"),
    ("autoOffsetReset seekTo", "write `start_at=earliest` or `start_at=latest`"),
    ("autoCommitEnable allowManualCommit breakOnFirstError", ACKNOWLEDGED_ON_SUCCESS),
    ("transacted transactionalId", "write `exactly_once=true` on the source"),
    ("topicIsPattern", "a `*` in a source's topic stands for any text"),
    ("batching", "use `.aggregate(\"all\", completion_size = 100) { .. }`"),
    ("requestRequiredAcks", "a send always waits for all replicas that are in sync"),
    ("maxPollRecords", "write `prefetch=100`"),
    ("partitionKey", "the `key` picks the partition"),
    (
        "keySerializer valueSerializer keyDeserializer valueDeserializer",
        "a record's value is the bytes of the body",
    ),
];

const RABBITMQ: &Table = &[
    ("queue queues", "write \"rabbitmq:queue:NAME?bind=EXCHANGE\""),
    ("autoAck acknowledgeMode", "write `ack=manual` or `ack=auto`"),
    ("autoDeclare", "write `declare=classic` or `declare=quorum`"),
    ("prefetchCount", "write `prefetch=100`"),
    (
        "connectionFactory hostname addresses username password vhost",
        "that belongs to the `RabbitmqConnection` that you register",
    ),
    ("replyTimeout", "write `.request(\"rabbitmq:queue:quotes\", timeout = \"5s\")`"),
    ("disableReplyTo", REPLIES_ON_REQUEST),
    (
        "deadLetterExchange deadLetterQueue deadLetterRoutingKey",
        "write `.dead_letter(\"rabbitmq:queue:orders.dead\")`",
    ),
    ("confirm confirmTimeout", "a send always waits for the broker to confirm it"),
];

const HTTP_SINK: &Table = &[
    (
        "throwExceptionOnFailure okStatusCodeRange",
        "any status but 2xx is an `HttpError`. To go on with another, write `accept_status=404,409` or `accept_status=300-599`",
    ),
    ("httpMethod", "write `method=PUT`"),
    (
        "bridgeEndpoint",
        "no header steers a request unless the route names it, as a proxy does: `.to_url(\"{{api}}/${*header.path}\", method = \"${header.CamelHttpMethod}\", query = \"${header.CamelHttpQuery}\")`",
    ),
    ("skipRequestHeaders", "list the headers to send, as in `headers=x-request-id`"),
    (
        "oauth2*",
        "register `HttpClient::new().oidc(base, client)`, which fetches and renews the token, and name it with `connection=name`",
    ),
    (
        "connectTimeout socketTimeout soTimeout responseTimeout connectionRequestTimeout httpClient.connectTimeout httpClient.socketTimeout httpClient.responseTimeout",
        "write `timeout=30s`, which is for the whole request",
    ),
    (
        "authMethod authUsername authPassword authenticationPreemptive authBearerToken",
        "write `header.Authorization=Bearer {{token}}`, or `header.Authorization=Basic {{credentials}}` with those in base64",
    ),
    (
        "proxyHost proxyPort proxyAuthHost proxyAuthPort sslContextParameters x509HostnameVerifier",
        "that belongs to an `HttpClient`; register one, and name it with `connection=name`",
    ),
    ("automaticRetriesDisabled", "only the route's `redelivery` retries"),
    (
        "copyHeaders skipResponseHeaders",
        "the response's headers always go into the message; use `enrich` to keep the original",
    ),
    ("disableStreamCache", "a response is read into memory, up to `max_response`"),
    ("getWithBody deleteWithBody", "every method but `GET` and `HEAD` sends the body"),
];

const HTTP_SOURCE: &Table = &[
    ("httpMethodRestrict httpMethod", "write `method=GET`, or `method=any` for all"),
    ("matchOnUriPrefix", "end the path with `/{*rest}`"),
    ("consumes", "write `.validate(\"${header.content-type} startsWith 'text/csv'\")`"),
    ("produces", "write `.reply(200, body(), content_type = \"text/csv\")`"),
    ("muteException", "an answer never has the text of an error"),
];

const S3: &Table = &[
    ("keyName", "write `key=orders/${header.id}.json`"),
    (
        "accessKey secretKey region amazonS3Client uriEndpointOverride overrideEndpoint forcePathStyle useDefaultCredentialsProvider",
        "that belongs to the `AmazonS3Builder` that you register",
    ),
    (
        "operation",
        "`to` writes an object, `poll_enrich` reads one, and `from` takes those under a prefix",
    ),
    ("deleteAfterRead", "write `delete=true`, or `keep=true` to leave each object in place"),
    (
        "moveAfterRead destinationBucket destinationBucketPrefix",
        "write `move_to=done`, a folder of the same bucket",
    ),
    ("fileName", "to read one object, write `.poll_enrich(\"s3:bucket?path=prices.json\")`"),
    ("delay initialDelay", "write `poll=5s`"),
    ("maxMessagesPerPoll", "write `prefetch=100`"),
];

const SQL: &Table = &[
    ("dataSource", "register a `PostgresStore`, and name it with `connection=name`"),
    (
        "onConsumeFailed",
        "a row that fails comes again. To mark it, put an `sql` step in `.on_exception(CamelError, handled = true) { .. }`",
    ),
    (
        "outputType outputClass useIterator",
        "each row is a message with a JSON object, which `.body_as(Row)` reads. The step `sql` has `into = Row`",
    ),
    ("delay initialDelay", "write `poll=500ms`"),
    ("maxMessagesPerPoll", "write `prefetch=100`"),
    (
        "transacted",
        "a row is consumed only once its exchange has succeeded. Group statements with `.transaction(\"postgres\") { .. }`",
    ),
];

pub(crate) fn uri_option_advice(spec: &SchemeSpec, name: &str) -> Option<&'static str> {
    let start =
        if spec.path == PathKind::Url { "http://".to_owned() } else { format!("{}:", spec.scheme) };
    let own = BY_SCHEME.iter().find(|(scheme, _)| *scheme == start);
    own.and_then(|(_, table)| look_up(table, name)).or_else(|| look_up(ANY, name))
}
