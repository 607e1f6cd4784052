//! Camel's components, and the options of their URIs.

use super::{Table, look_up};
use crate::table::endpoints::{PathKind, SchemeSpec};

const SCHEMES: &Table = &[
    (
        "platform-http servlet rest jetty undertow netty-http",
        "serve a path with `from(\"http:/orders\")`, and call a service with `.to(\"https://host/path\")`",
    ),
    ("http4 https4 vertx-http ahc", "write \"https://host/path\""),
    (
        "amqp activemq activemq6 artemis sjms sjms2",
        "`jms:` speaks AMQP 1.0, as in \"jms:queue:orders\"; for RabbitMQ's own protocol, write \"rabbitmq:queue:orders\"",
    ),
    ("spring-rabbitmq", "write \"rabbitmq:queue:orders\" or \"rabbitmq:exchange:events\""),
    ("aws2-s3 aws-s3 minio", "write \"s3:bucket?key=..\""),
    ("quartz", "write \"cron:name?schedule=0 9 * * MON-FRI\""),
    ("scheduler", "write \"timer:name?period=1m\""),
    ("vm disruptor", "write \"seda:name\", a queue within one context"),
    ("direct-vm", "write \"direct:name\", a call within one context"),
    ("stub", "write the real URI, and in a test use `context.stub(..)`"),
    ("file-watch", "write \"file:folder\", which polls"),
    ("stream", "write \"log:name\", or print in `.process(..)`"),
    ("bean class language", "use `.process(function)`"),
    ("jdbc jpa mybatis", "run the statement in `.process(..)`"),
    (
        "redis spring-redis",
        "Redis can be the `repository` of an idempotent consumer or a claim check. For other commands, use `.process(..)`",
    ),
    (
        "xslt jslt jolt velocity freemarker mustache",
        "build the body with `.set_body(\"..${body.id}..\")`, `.map_body(..)` or `.process(..)`",
    ),
    ("validator json-validator bean-validator", "use `.validate(predicate)`"),
    ("controlbus", "control routes through the `CamelContext`"),
    (
        "ftp ftps sftp smtp smtps imap imaps pop3 mqtt paho paho-mqtt5 nats pulsar aws2-sqs aws2-sns google-pubsub azure-servicebus mongodb elasticsearch cxf grpc netty websocket exec",
        "it is not built in. Implement `Source` or `Sink` over a client of your own",
    ),
];

const ANY: &Table = &[
    ("concurrentConsumers maxConcurrentConsumers consumersCount", "use `.threads(n)` on the route"),
    ("bridgeErrorHandler", "a source logs its own errors, and keeps trying"),
    ("exchangePattern", "the endpoint decides: `direct:` and HTTP reply, and a queue never does"),
];

const SEDA: &Table = &[
    ("blockWhenFull", "a full queue always makes the sender wait"),
    ("queueSize", "write `size=1000`"),
    ("multipleConsumers", "a queue has one reading route; use `multicast` to send to several"),
    ("waitForTaskToComplete timeout", "a sender never waits for the exchange; `direct:` does"),
];

const LOG: &Table = &[("showAll", "write `show_body=true&show_headers=true`")];

const TIMER: &Table = &[("initialDelay", "write `delay=1s`")];

const CRON: &Table = &[("cron", "write `schedule=0 9 * * MON-FRI`")];

const FILE: &Table = &[
    ("fileExist", "write `if_exists=overwrite`, `append`, `fail` or `ignore`"),
    ("move", "write `move_to=folder`"),
    ("noop idempotent", "write `keep=true&repository=NAME`"),
    (
        "readLock",
        "a file is always locked, and is taken once it has been unchanged for `stable_for`",
    ),
    ("doneFileName", "write `ready_suffix=.ready`"),
    ("antInclude includeExt", "write `include=*.csv`"),
    ("antExclude excludeExt", "write `exclude=*.tmp`"),
    ("tempPrefix tempFileName", "a file is always written under a hidden name first"),
    ("delay initialDelay", "write `poll=500ms`"),
    ("maxMessagesPerPoll", "write `prefetch=100`"),
    ("autoCreate", "a missing folder is always made"),
];

const ACKNOWLEDGED_ON_SUCCESS: &str =
    "with the default `ack=manual`, a message is acknowledged only once it has succeeded";
const ONE_WAY: &str = "a send never waits for a reply";

const JMS: &Table = &[
    ("acknowledgementModeName", "write `ack=manual` or `ack=auto`"),
    ("transacted", ACKNOWLEDGED_ON_SUCCESS),
    ("durableSubscriptionName subscriptionName subscriptionDurable", "write `durable=name`"),
    ("clientId", "a `durable` subscription is shared, and needs no client id"),
    ("deliveryPersistent deliveryMode", "write `persistent=false`"),
    ("connectionFactory", "register a `JmsConnection`, and name it with `connection=`"),
    ("replyTo requestTimeout disableReplyTo", ONE_WAY),
    ("priority", "set the header `JMSPriority`"),
];

const KAFKA: &Table = &[
    (
        "brokers securityProtocol saslMechanism saslJaasConfig clientId",
        "that belongs to the `KafkaConnection` that you register",
    ),
    ("groupId", "write `group=billing`"),
    ("autoOffsetReset seekTo", "write `start_at=earliest` or `start_at=latest`"),
    ("autoCommitEnable allowManualCommit breakOnFirstError", ACKNOWLEDGED_ON_SUCCESS),
    ("transactionalId", "write `exactly_once=true` on the source"),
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
    ("replyTimeout", ONE_WAY),
];

const HTTP_SINK: &Table = &[
    (
        "throwExceptionOnFailure okStatusCodeRange",
        "any status but 2xx is an `HttpError`. To go on with another, write `accept_status=404,409` or `accept_status=300-599`",
    ),
    ("httpMethod", "write `method=PUT`"),
    (
        "bridgeEndpoint skipRequestHeaders",
        "no header steers the request. To send fewer headers, list them, as in `headers=x-request-id`",
    ),
    (
        "connectTimeout socketTimeout soTimeout responseTimeout connectionRequestTimeout httpClient.connectTimeout httpClient.socketTimeout httpClient.responseTimeout",
        "write `timeout=30s`, which is for the whole request",
    ),
    (
        "authMethod authUsername authPassword authenticationPreemptive authBearerToken",
        "write `header.Authorization=Bearer {{token}}`",
    ),
    (
        "proxyHost proxyPort proxyAuthHost proxyAuthPort sslContextParameters x509HostnameVerifier",
        "that belongs to an `HttpClient`; register one, and name it with `connection=`",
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
    ("httpMethodRestrict httpMethod", "write `method=GET`"),
    ("matchOnUriPrefix", "end the path with `/{*rest}`"),
    ("consumes", "use `.validate(..)` on the header `content-type`"),
    ("produces", "write `content_type = ..` on `reply`"),
    ("muteException", "an answer never has the text of an error"),
];

const S3: &Table = &[
    ("keyName", "write `key=orders/${header.id}.json`"),
    (
        "accessKey secretKey region amazonS3Client uriEndpointOverride overrideEndpoint",
        "that belongs to the `AmazonS3Builder` that you register",
    ),
    (
        "operation",
        "`to` writes an object, `poll_enrich` reads one, and `from` takes those under a prefix",
    ),
];

pub(crate) fn scheme_advice(scheme: &str) -> Option<&'static str> {
    look_up(SCHEMES, scheme)
}

pub(crate) fn uri_option_advice(spec: &SchemeSpec, name: &str) -> Option<&'static str> {
    let own = match spec.scheme {
        _ if spec.path == PathKind::Url => HTTP_SINK,
        "http" => HTTP_SOURCE,
        "seda" => SEDA,
        "log" => LOG,
        "timer" => TIMER,
        "cron" => CRON,
        "file" => FILE,
        "jms" => JMS,
        "kafka" => KAFKA,
        "rabbitmq" => RABBITMQ,
        "s3" => S3,
        _ => &[],
    };
    look_up(own, name).or_else(|| look_up(ANY, name))
}
