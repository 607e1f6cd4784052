//! Camel's components.

use super::{Table, look_up};

pub(super) const SCHEMES: &Table = &[
    (
        "platform-http servlet rest rest-openapi jetty undertow netty-http cxfrs",
        "serve a path with `from(\"http:/orders\")`, and call a service with `.to(\"https://host/path\")`",
    ),
    ("http4 https4 vertx-http ahc", "write \"https://host/path\""),
    (
        "amqp activemq activemq6 artemis sjms sjms2",
        "`jms:` speaks AMQP 1.0, as in \"jms:queue:orders\"; for RabbitMQ's own protocol, write \"rabbitmq:queue:orders\"",
    ),
    ("spring-rabbitmq", "write \"rabbitmq:queue:orders\" or \"rabbitmq:exchange:events\""),
    (
        "aws2-s3 aws-s3 minio",
        "write \"s3:bucket?key=${header.id}.json\" to send, or `from(\"s3:bucket?move_to=done&repository=redis\")` to read",
    ),
    (
        "jdbc spring-jdbc jpa jooq mybatis sql-stored",
        "on PostgreSQL, write `.sql(\"SELECT * FROM orders WHERE id = ${header.id}\")`. For another database, run the statement in `.process(function)`",
    ),
    (
        "master zookeeper-master",
        "write the source alone, and after it `.route_id(\"name\").exclusive(repository = \"redis\")`",
    ),
    ("quartz", "write \"cron:name?schedule=0 9 * * MON-FRI\""),
    ("scheduler", "write \"timer:name?period=1m\""),
    ("once", "write \"timer:name?repeat_count=1\""),
    ("vm disruptor disruptor-vm", "write \"seda:name\", a queue within one context"),
    ("direct-vm", "write \"direct:name\", a call within one context"),
    ("stub", "write the real URI, and in a test use `context.stub(uri)`"),
    ("ref", "give the endpoint as a Rust value, as in `.to(endpoint)`"),
    ("kamelet", "write a Rust function that returns a `steps!` fragment, for `.step(fragment)`"),
    ("file-watch", "write \"file:folder\", which polls"),
    ("stream", "write \"log:name\", or print in `.process(function)`"),
    ("bean class language", "use `.process(function)`"),
    ("dataformat", "write `.unmarshal(json())` or `.marshal(json())`"),
    (
        "redis spring-redis",
        "Redis can be the `repository` of an idempotent consumer or a claim check. For other commands, use `.process(function)`",
    ),
    (
        "velocity freemarker mustache thymeleaf string-template",
        "write a template, as in `.set_body(\"Dear ${body.name}\")`, or build the text in `.map_body(function)`, as the manual's recipes do",
    ),
    ("jslt jolt jsonata", "build JSON with `json_template`, or change it in `.map_body(function)`"),
    (
        "xslt xslt-saxon xquery exec",
        "it is not built in. Run a program in `.process(function)`, as the manual's recipes do",
    ),
    (
        "cxf spring-ws",
        "SOAP is not built in. Send the envelope with `.to(\"https://host/path\")`, as the manual's recipes do",
    ),
    (
        "validator json-validator bean-validator",
        "no schema is read. `.body_as(Order)` checks the body's form, and `.validate(predicate)` its values",
    ),
    ("controlbus", "call `context.suspend_route(id)` or `context.resume_route(id)`"),
    (
        "micrometer metrics jmx",
        "routes report to the crate `metrics`. For a figure of your own, call it in `.process(function)`",
    ),
    (
        "ftp ftps sftp scp smb smtp smtps imap imaps pop3 pop3s mqtt paho* nats pulsar aws* azure-* google-* mongodb* cql elasticsearch* opensearch solr infinispan* hazelcast-* caffeine-* ldap salesforce slack telegram graphql grpc netty mina mllp websocket vertx*",
        "it is not built in. Implement `Source` or `Sink` over a client of your own; the manual's recipes have such a sink",
    ),
];

pub(crate) fn scheme_advice(scheme: &str) -> Option<&'static str> {
    look_up(SCHEMES, scheme)
}
