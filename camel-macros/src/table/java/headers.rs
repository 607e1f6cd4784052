//! The headers with which Camel steers a sink or a reply.
//!
//! A header that a back end of ours does send as a setting of the message, such as `JMSPriority` or
//! `CamelRabbitmqExpiration`, must not be listed.

#[derive(Clone, Copy)]
pub(crate) enum Steered {
    /// The answer of an `http:` source.
    Reply,
    /// A sink with one of these schemes.
    Sink(&'static [&'static str]),
}

const HTTP: Steered = Steered::Sink(&["http", "https"]);
const FILE: Steered = Steered::Sink(&["file"]);
const JMS: Steered = Steered::Sink(&["jms"]);
const KAFKA: Steered = Steered::Sink(&["kafka"]);
const RABBITMQ: Steered = Steered::Sink(&["rabbitmq"]);
const S3: Steered = Steered::Sink(&["s3"]);

/// The names, with spaces between; what they steer; and our way.
const HEADERS: &[(&str, Steered, &str)] = &[
    (
        "CamelHttpResponseCode",
        Steered::Reply,
        "Write `.reply(201, body())`, or `.reply(\"${header.CamelHttpResponseCode}\", body())`",
    ),
    (
        "CamelHttpMethod",
        HTTP,
        "Write `?method=PUT` in the URI, or `.to_url(\"{{api}}/orders\", method = \"${header.CamelHttpMethod}\")`",
    ),
    (
        "CamelHttpPath",
        HTTP,
        "Write the path in the URI, as in \"https://host/orders/${header.id}\", or `.to_url(\"{{api}}/${*header.path}\")` for several segments",
    ),
    (
        "CamelHttpUri CamelHttpUrl CamelRestHttpUri",
        HTTP,
        "Write `.to_url(\"${header.CamelHttpUri}\", under = [\"{{api}}\"])`",
    ),
    (
        "CamelHttpQuery CamelHttpRawQuery CamelRestHttpQuery",
        HTTP,
        "Write `?query.NAME=${header.id}` in the URI, or `.to_url(\"{{api}}/orders\", query = \"${header.CamelHttpQuery}\")`",
    ),
    ("CamelFileName CamelOverruleFileName", FILE, "Write `?file_name=${header.id}.txt` in the URI"),
    (
        "CamelJmsDestinationName CamelJmsDestination JMSDestination",
        JMS,
        "Write the name in the URI, as in \"jms:queue:orders.${header.region}\"",
    ),
    ("JMSDeliveryMode CamelJmsDeliveryMode", JMS, "Write `?persistent=false` in the URI"),
    (
        "AMQ_SCHEDULED_DELAY AMQ_SCHEDULED_TIME _AMQ_SCHED_DELIVERY",
        JMS,
        "Write `?delivery_delay=30s` in the URI",
    ),
    ("CamelKafkaKey kafka.KEY", KAFKA, "Write `?key=${header.id}` in the URI"),
    (
        "CamelKafkaTopic CamelKafkaOverrideTopic kafka.TOPIC kafka.OVERRIDE_TOPIC",
        KAFKA,
        "Write the topic in the URI, as in \"kafka:orders.${header.region}\"",
    ),
    (
        "CamelKafkaPartition CamelKafkaPartitionKey kafka.PARTITION_KEY",
        KAFKA,
        "The key picks the partition, so write `?key=${header.id}` in the URI",
    ),
    (
        "CamelRabbitmqRoutingKey CamelSpringRabbitmqRoutingKey CamelSpringRabbitmqRoutingOverrideKey rabbitmq.ROUTING_KEY",
        RABBITMQ,
        "Write `?routing_key=orders.${header.region}` in the URI of an exchange",
    ),
    (
        "CamelRabbitmqExchange CamelRabbitmqExchangeName CamelRabbitmqExchangeOverrideName CamelSpringRabbitmqExchangeOverrideName rabbitmq.EXCHANGE_NAME rabbitmq.EXCHANGE_OVERRIDE_NAME",
        RABBITMQ,
        "Write the name in the URI, as in \"rabbitmq:exchange:${header.region}\"",
    ),
    (
        "CamelRabbitmqDeliveryMode CamelSpringRabbitmqDeliveryMode rabbitmq.DELIVERY_MODE",
        RABBITMQ,
        "Write `?persistent=false` in the URI",
    ),
    ("CamelAwsS3Key CamelMinioObjectName", S3, "Write `?key=orders/${header.id}.json` in the URI"),
    (
        "CamelAwsS3BucketName CamelAwsS3OverrideBucketName CamelMinioBucketName",
        S3,
        "Write the bucket in the URI, and pick among several with `choice`",
    ),
];

/// What the header `name` steers in Camel, and how a route does that here.
pub(crate) fn steering(name: &str) -> Option<(Steered, &'static str)> {
    let lists = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    HEADERS.iter().find(|(names, ..)| lists(names)).map(|(_, steered, way)| (*steered, *way))
}

#[cfg(test)]
pub(crate) fn answers() -> impl Iterator<Item = &'static str> {
    HEADERS.iter().map(|(.., way)| *way)
}
