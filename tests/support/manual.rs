//! Makes each example in the README and the manual a test. `scripts/lib/outside-crate` runs the tutorial.

#[doc = include_str!("../../README.md")]
struct Readme;

#[doc = include_str!("../../docs/life-of-a-message.md")]
struct LifeOfAMessage;

#[doc = include_str!("../../docs/claim-check.md")]
struct ClaimCheck;

#[doc = include_str!("../../docs/idempotent-consumer.md")]
struct IdempotentConsumer;

#[doc = include_str!("../../docs/simple.md")]
struct Simple;

#[doc = include_str!("../../docs/syntax.md")]
struct Syntax;

#[doc = include_str!("../../docs/checks.md")]
struct Checks;

#[doc = include_str!("../../docs/testing.md")]
struct Testing;

#[doc = include_str!("../../docs/failure-handling.md")]
struct FailureHandling;

#[doc = include_str!("../../docs/splitting-and-batching.md")]
struct SplittingAndBatching;

#[doc = include_str!("../../docs/data.md")]
struct Data;

#[doc = include_str!("../../docs/csv.md")]
struct Csv;

#[doc = include_str!("../../docs/paths.md")]
struct Paths;

#[doc = include_str!("../../docs/typed-bodies.md")]
struct TypedBodies;

#[doc = include_str!("../../docs/files.md")]
struct Files;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/back-end-kit.md")]
struct BackEndKit;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/recipes.md")]
struct Recipes;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/operating.md")]
struct Operating;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/telemetry.md")]
struct Telemetry;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/window.md")]
struct Window;

#[doc = include_str!("../../docs/time.md")]
struct Time;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/jms.md")]
struct Jms;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/redis.md")]
struct Redis;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/embedded.md")]
struct Embedded;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/postgres.md")]
struct Postgres;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/sql.md")]
struct Sql;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/sqlx.md")]
struct Sqlx;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/object-storage.md")]
struct ObjectStorage;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/kafka.md")]
struct Kafka;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/request-and-reply.md")]
struct RequestAndReply;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/rabbitmq.md")]
struct Rabbitmq;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/http.md")]
struct Http;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/http-sinks.md")]
struct HttpSinks;

#[cfg(feature = "backends")]
#[doc = include_str!("../../docs/to-url.md")]
struct ToUrl;
