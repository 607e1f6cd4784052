//! Closures wherever the builder takes one, since they are faster than its languages.

use std::sync::Arc;

use camel_api::{Body, CamelError, Exchange, Value};
use camel_builder::{RouteBuilder, StepAccumulator};
use camel_core::BuilderStep;
use camel_core::route::LanguageExpressionDef;

use crate::Countdown;

fn text<'e>(exchange: &'e Exchange, name: &str) -> &'e str {
    exchange.input.headers.get(name).and_then(Value::as_str).unwrap_or("")
}

fn header(name: &str) -> LanguageExpressionDef {
    LanguageExpressionDef { language: "simple".into(), source: format!("${{header.{name}}}") }
}

fn claim_check(
    mut route: RouteBuilder,
    operation: &str,
    key: &str,
    filter: Option<&str>,
) -> RouteBuilder {
    let (operation, filter) = (operation.into(), filter.map(Into::into));
    route.steps_mut().push(BuilderStep::ClaimCheck {
        repository: "memory".into(),
        operation,
        key: header(key),
        filter,
    });
    route
}

fn once(mut route: RouteBuilder, key: &str, mut block: RouteBuilder) -> RouteBuilder {
    let steps = std::mem::take(block.steps_mut());
    route.steps_mut().push(BuilderStep::IdempotentConsumer {
        repository: "keys".into(),
        expression: header(key),
        steps,
        eager: true,
        remove_on_failure: true,
    });
    route
}

fn checked_in_and_out(route: RouteBuilder, key: &str) -> RouteBuilder {
    claim_check(
        claim_check(route, "set", key, None).set_body("working"),
        "get_and_remove",
        key,
        Some("body,header:foo*"),
    )
}

/// It builds nothing of the payload.
async fn read_envelope(mut exchange: Exchange) -> Result<Exchange, CamelError> {
    #[derive(serde::Deserialize)]
    struct Envelope {
        delivery: String,
        event: String,
    }

    let json = exchange.input.body.as_text().unwrap_or_default();
    let Envelope { delivery, event } = serde_json::from_str(json)
        .map_err(|error| CamelError::ProcessorError(error.to_string()))?;
    exchange.input.set_header("delivery", delivery);
    exchange.input.set_header("event", event);
    Ok(exchange)
}

/// What its JSON path language does for each field, done once.
async fn read_tree(mut exchange: Exchange) -> Result<Exchange, CamelError> {
    let json = exchange.input.body.as_text().unwrap_or_default();
    let mut tree: Value = serde_json::from_str(json)
        .map_err(|error| CamelError::ProcessorError(error.to_string()))?;
    for name in ["delivery", "event"] {
        exchange.input.headers.insert(name.into(), tree[name].take());
    }
    Ok(exchange)
}

pub fn of(workload: &str, countdown: Arc<Countdown>) -> RouteBuilder {
    let from = || RouteBuilder::from("direct:in").route_id("bench");
    let greeting = |tier: &'static str| {
        move |exchange: &Exchange| {
            Body::from(format!("{tier} {} from {}", text(exchange, "id"), text(exchange, "source")))
        }
    };
    match workload {
        "dedupe" => once(from(), "id", from().set_header("new", true)),
        "claim" => checked_in_and_out(from(), "id"),
        "choice" => ["gold", "silver", "bronze"]
            .into_iter()
            .fold(from().choice(), |choice, tier| {
                choice
                    .when(move |exchange: &Exchange| text(exchange, "tier") == tier)
                    .set_body_fn(greeting(tier))
                    .end_when()
            })
            .otherwise()
            .set_body_fn(greeting("other"))
            .end_otherwise()
            .end_choice(),
        "webhook" | "webhook-tree" => once(
            if workload == "webhook" {
                from().process(read_envelope)
            } else {
                from().process(read_tree)
            },
            "delivery",
            checked_in_and_out(from(), "delivery").set_header("new", true),
        ),
        "seda" => RouteBuilder::from(crate::SEDA).route_id("bench").concurrent(10).process(
            move |exchange: Exchange| {
                countdown.count(
                    exchange.input.headers.get("attempt").and_then(Value::as_u64).unwrap_or(0),
                );
                std::future::ready(Ok(exchange))
            },
        ),
        _ => (0..10).fold(from(), |route, number| {
            route.set_header(format!("h{number}"), format!("v{number}"))
        }),
    }
}
