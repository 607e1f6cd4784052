//! Apache Camel-style integration routes, checked at compile time.
//!
//! [`route!`] turns a route into typed steps, and a [`CamelContext`] runs it.
//!
//! ```
//! use camel_runtime::prelude::*;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), BoxError> {
//!     let context = CamelContext::new();
//!     context.add_route(route! {
//!         from("direct:orders").idempotent_consumer(header("id")) { .to("mock:accepted") }
//!     })?;
//!     context.start().await?;
//!
//!     let orders = context.producer(endpoint!("direct:orders"))?;
//!     for id in [1, 2, 1] {
//!         orders.send(Message::new("an order").with_header("id", id)).await?;
//!     }
//!     assert_eq!(context.mock("accepted").received().len(), 2);
//!     Ok(context.stop().await?)
//! }
//! ```

#![warn(missing_docs)]
#![cfg_attr(
    feature = "unstable-backend",
    allow(
        clippy::missing_errors_doc,
        clippy::must_use_candidate,
        reason = "the kit is spared these; the rest is linted with each feature alone"
    )
)]
#![allow(clippy::inline_always, reason = "each use was measured by `cargo bench`")]

// `docs/architecture.md` says what each module is for.
#[doc(hidden)]
pub mod __private;
#[cfg(feature = "unstable-backend")]
pub mod backend;
#[cfg(not(feature = "unstable-backend"))]
#[allow(dead_code, unused_imports, reason = "each back end uses only a part of it")]
mod backend;
mod backends;
mod context;
pub mod endpoint;
mod engine;
mod error;
mod exchange;
#[allow(missing_docs, reason = "public for generated code only")]
mod expression;
/// The rules of the flow checks, whose source is in `camel-macros/src/flow/rules`.
mod flow {
    camel_macros::flow_rules!();
}
#[allow(missing_docs, reason = "public for generated code only")]
mod format;
mod macros;
mod message;
mod repository;
mod settle;
mod setup;
#[allow(missing_docs, reason = "public for generated code only")]
mod steps;
mod telemetry;
#[allow(
    missing_docs,
    clippy::missing_errors_doc,
    clippy::must_use_candidate,
    reason = "public for generated code only"
)]
mod typed;

pub use async_trait::async_trait;
#[cfg(any(feature = "http", feature = "kafka"))]
pub use backend::net::OidcClient;
#[cfg(feature = "__net")]
pub use backend::net::Tls;
#[cfg(feature = "http")]
pub use backends::http::{HttpAnswer, HttpBody, HttpClient, HttpServer};
#[cfg(feature = "jms")]
pub use backends::jms::JmsConnection;
#[cfg(feature = "kafka")]
pub use backends::kafka::KafkaConnection;
#[cfg(feature = "object-store")]
pub use backends::object_store::{ObjectStoreBuilder, ObjectStoreClaimCheckRepository};
#[cfg(feature = "postgres")]
pub use backends::postgres::{
    PostgresBuilder, PostgresClaimCheckRepository, PostgresIdempotentRepository, PostgresStore,
};
#[cfg(feature = "rabbitmq")]
pub use backends::rabbitmq::RabbitmqConnection;
#[cfg(feature = "redb")]
pub use backends::redb::{RedbClaimCheckRepository, RedbIdempotentRepository, RedbStore};
#[cfg(feature = "redis")]
pub use backends::redis::{RedisBuilder, RedisClaimCheckRepository, RedisIdempotentRepository};
#[cfg(feature = "tower")]
pub use backends::tower::ServiceStep;
#[cfg(feature = "admin")]
pub use context::admin::Admin;
pub use context::{
    CamelContext, CamelContextBuilder, Health, HealthCheck, Producer, Route, RouteState,
    TypedProducer,
};
pub use endpoint::mock::MockEndpoint;
pub use endpoint::sink::Sink;
pub use endpoint::source::Source;
pub use endpoint::stub::{Settlement, Stub};
pub use endpoint::stub_queue::StubQueue;
pub use endpoint::target::Target;
pub use engine::Intake;
#[cfg(feature = "http")]
pub use error::http::HttpError;
use error::location::Location;
pub use error::{BoxError, CamelError, Cause, ClassifiedError, ErrorClass, Reason};
pub use exchange::{AckMode, Acknowledgement, Exchange, ExchangeId, HandBack, Reply};
pub use message::{Binary, Body, BodyStream, Float, Headers, Integer, Json, Message, Text, Value};
/// The stores that [`ObjectStoreClaimCheckRepository`] takes, and the settings of `s3:`.
#[cfg(feature = "object-store")]
pub use object_store;
#[cfg(feature = "testing")]
pub use repository::contract;
pub use repository::{
    Claim, ClaimCheckRegistry, ClaimCheckRepository, IdempotentRegistry, IdempotentRepository,
    KeyState, LeaseOwner, Leases, MemoryClaimCheckRepository, MemoryIdempotentRepository,
    NamedRegistry, SharedClaimCheckRegistry, SharedIdempotentRegistry,
};
pub use setup::lifecycle::StepLifecycle;
pub use setup::{Setting, Setup};
pub use steps::claim_check::ClaimCheckFilter;
pub use steps::custom::Processor;
pub use steps::failure::ErrorHandler;
pub use steps::idempotent_consumer::IdempotentKeys;
pub use telemetry::incidents::Incidents;
pub use telemetry::logging::LogLevel;
pub use telemetry::monitor::Backlog;
/// The runtime that routes run on, so that `#[tokio::main]` needs no second dependency.
pub use tokio;
/// The client that [`Exchange::transaction`] gives.
#[cfg(feature = "postgres")]
pub use tokio_postgres;
pub use typed::Untyped;
pub use typed::call::Fragment;
pub use typed::ticket::Ticket;

/// What most programs need: `use camel_runtime::prelude::*;`.
pub mod prelude {
    #[cfg(feature = "jms")]
    pub use crate::JmsConnection;
    #[cfg(feature = "kafka")]
    pub use crate::KafkaConnection;
    #[cfg(feature = "object-store")]
    pub use crate::ObjectStoreClaimCheckRepository;
    #[cfg(feature = "postgres")]
    pub use crate::PostgresStore;
    #[cfg(feature = "rabbitmq")]
    pub use crate::RabbitmqConnection;
    #[cfg(feature = "redb")]
    pub use crate::RedbStore;
    pub use crate::{
        Body, BoxError, CamelContext, CamelError, ClaimCheckRepository, ErrorHandler, Exchange,
        Headers, IdempotentRepository, MemoryClaimCheckRepository, MemoryIdempotentRepository,
        Message, MockEndpoint, Processor, Producer, Route, StepLifecycle, Value, async_trait,
        endpoint, error_handler, route, steps, tokio,
    };
    #[cfg(feature = "http")]
    pub use crate::{HttpError, HttpServer};
    #[cfg(feature = "redis")]
    pub use crate::{RedisClaimCheckRepository, RedisIdempotentRepository};
}
