//! Everything that generated code refers to, under one hidden path. None of it is public API.

#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::missing_errors_doc,
    clippy::must_use_candidate
)]

pub use std::time::Duration;

pub use camel_macros::{
    endpoint as endpoint_macro, error_handler as error_handler_macro, route as route_macro,
    steps as steps_macro, template as template_macro,
};

pub use crate::context::route::{allow, from, route_id, strict, threads, window};
pub use crate::endpoint::template::{MakeField, Piece};
pub use crate::endpoint::*;
pub use crate::engine::window::{Overlap, PartitionOrder, SendTurn};
pub use crate::error::location::{Location, Shape};
#[cfg(feature = "testing")]
pub use crate::exchange::{StepAttempt, held_sends};
pub use crate::expression::compare::{Compare, OneOf, Operator, Within};
pub use crate::expression::date::Now;
pub use crate::expression::exception::{ErrorField, HandledError};
pub use crate::expression::fixed::Fixed;
pub use crate::expression::function::{
    constant, function, key_argument, predicate_closure, predicate_function,
};
pub use crate::expression::headers::{AllHeaders, HeaderOr};
pub use crate::expression::json_template::{JsonPart, JsonTemplate};
pub use crate::expression::lookup::{Header, IdOfExchange, JsonPath, Property, WholeBody};
pub use crate::expression::method::{
    FieldOrSize, FilePart, ReplaceAll, Size, SplitText, TextMethod, call,
};
pub use crate::expression::pattern::{LateRegex, Matches, Pattern};
pub use crate::expression::predicate::{AllOf, AnyOf, Not, Truthy};
pub use crate::expression::template::Verbatim;
#[cfg(feature = "base64")]
pub use crate::format::base64::base64;
pub use crate::format::csv::document::csv;
pub use crate::format::csv::format::csv_records;
pub use crate::format::csv::numbers::{DecimalMark, ThousandsMark};
#[cfg(feature = "http")]
pub use crate::format::form::{form, form_files};
#[cfg(feature = "gzip")]
pub use crate::format::gzip::gzip;
pub use crate::format::json::JsonArray;
pub use crate::format::json_document::json;
pub use crate::format::json_query::{JsonQuery, tree as json_query};
pub use crate::format::text::{delimiter, lines};
#[cfg(feature = "xml")]
pub use crate::format::xml::xml;
pub use crate::format::xml::{XPath, tree as xpath};
pub use crate::message::json_path::Segment;
pub use crate::setup::{Operation, PackedOutline, UriPart};
pub use crate::steps::aggregate::aggregate;
pub use crate::steps::argument::{
    claim_check_repository, count, duration, factor, idempotent_repository, name, retries,
};
pub use crate::steps::body_as::body_as;
pub use crate::steps::choice::{choice, otherwise, when};
pub use crate::steps::circuit_breaker::circuit_breaker;
pub use crate::steps::claim_check::filter::{BodyRule, Selection, claim_check_filter};
pub use crate::steps::claim_check::ticket::Ticket;
pub use crate::steps::claim_check::{Scope, claim_check};
pub use crate::steps::combine::{Combine, combine};
pub use crate::steps::custom::{fragment, step};
pub use crate::steps::declared::{headers, properties, sets, sets_properties};
pub use crate::steps::delay::delay;
pub use crate::steps::do_try::do_try;
pub use crate::steps::enrich::enrich;
pub use crate::steps::fail::fail;
pub use crate::steps::failure::dead_letter::dead_letter;
pub use crate::steps::failure::guard::guarded;
pub use crate::steps::failure::on_exception::on_exception;
pub use crate::steps::failure::policy::{Policy, error_handler, shared_policy};
pub use crate::steps::failure::redelivery::redelivery;
pub use crate::steps::failure::selector::{all_errors, matches};
pub use crate::steps::filter::filter;
pub use crate::steps::idempotent_consumer::{InFlight, idempotent_consumer};
pub use crate::steps::log::log;
pub use crate::steps::map::map;
pub use crate::steps::map_body::{map_body, read_body};
pub use crate::steps::marshal::{marshal, unmarshal};
pub use crate::steps::multicast::{multicast, pipeline, recipient, recipient_list};
pub use crate::steps::process::{
    async_closure, async_closure_with_state, finish, outcome, process, process_closure,
    process_closure_with_state, state,
};
pub use crate::steps::remove::{remove_header, remove_headers, remove_property};
pub use crate::steps::repeat::{r#loop, loop_while};
pub use crate::steps::reply::reply;
pub use crate::steps::reply_status::ReplyStatus;
pub use crate::steps::sequence::{Boxed, LoadBody, block};
pub use crate::steps::set::{set_body, set_header, set_property};
pub use crate::steps::split::items::{json_items, parts_function};
pub use crate::steps::split::{CheckPart, split};
pub use crate::steps::stop::stop;
pub use crate::steps::throttle::throttle;
pub use crate::steps::timeout::timeout;
pub use crate::steps::to::{Passing, to};
#[cfg(feature = "http")]
pub use crate::steps::to_url::to_url;
pub use crate::steps::validate::validate;
pub use crate::steps::wire_tap::wire_tap;
pub use crate::{AckMode, LogLevel, Setting, Text};

use crate::Exchange;
use crate::expression::Expression;

pub mod argument_checks;

/// What the macro builds a typed stretch from.
pub mod typed {
    pub use crate::steps::body_as::{into, record_as};
    pub use crate::steps::enrich::{combine, enrich_typed as enrich, reply};
    pub use crate::typed::batch::*;
    pub use crate::typed::call::{Callee, fragment};
    pub use crate::typed::checks::*;
    pub use crate::typed::function::{IsKeyOf, ReadsBody, expression, predicate};
    pub use crate::typed::parts::*;
    pub use crate::typed::path::{FieldValue, Found, HasItems, HasKeys, Unknown, columns, field};
    pub use crate::typed::returned::{CanBeEncoded, CanBeYielded, evaluate, returned};
    pub use crate::typed::size::HasSize;
    pub use crate::typed::ticket::checked_in;
    pub use crate::typed::transform::*;
    pub use crate::typed::variants::{among, root_of, type_at};
    pub use crate::typed::{Untyped, witness};

    /// The traits whose methods generated code calls.
    pub mod methods {
        pub use crate::typed::call::AnyCallee as _;
        pub use crate::typed::checks::{AnyWitness as _, DifferentPaths as _};
        pub use crate::typed::path::AnyFound as _;
        pub use crate::typed::returned::{FailsWithData as _, Plain as _};
        pub use crate::typed::size::OwnSizes as _;
    }
}

pub fn list<T, const N: usize>(items: [T; N]) -> Vec<T> {
    items.into()
}

pub fn boxed_expression(expression: impl Expression) -> Box<dyn Expression> {
    Box::new(expression)
}

/// Keeps a closure from a faulty step in the output, typed, so that an editor still completes in it.
pub fn salvage<R>(_closure: impl FnOnce(&mut Exchange) -> R) {}

pub fn salvage_async<R>(_closure: impl AsyncFnOnce(&mut Exchange) -> R) {}

/// Stands for an argument that was wrong. It comes with a compile error, so it never runs.
#[allow(clippy::missing_panics_doc)]
pub fn stand_in<T>() -> T {
    unreachable!("the route did not compile")
}
