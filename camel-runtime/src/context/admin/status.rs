//! The JSON that `/ready` and `/routes` return. Arguments and errors can hold secrets, so they are
//! left out.

use serde_json::{Value, json};

use crate::context::drawing::Node;
use crate::error::location::Shape;
use crate::setup::Address;
use crate::telemetry::meter::Count;
use crate::{CamelContext, Health, HealthCheck};

pub(super) fn of_health(health: &Health) -> Value {
    let check = |check: &HealthCheck| {
        let mut shown =
            json!({ "name": check.name, "route": check.route_id, "up": check.problem.is_none() });
        if check.is_standing_by {
            shown["standing_by"] = true.into();
        }
        shown
    };
    let checks: Vec<Value> = health.checks.iter().map(check).collect();
    json!({ "ready": health.is_ready(), "running": health.is_running, "checks": checks, "suspended": health.suspended_routes })
}

pub(super) fn of_routes(context: &CamelContext) -> Value {
    let routes = context.ready_routes();
    let described = routes.iter().filter_map(|route| {
        let activity = route.activity();
        let drawing = route.drawing();
        let figures = activity.meter.figures.get()?;
        let mut counts = vec![("in flight", figures.in_flight())];
        counts.extend(Count::ALL.map(|count| (caption(count), figures.total(count))));
        counts.extend(
            matches!(route.info.source, Address::Seda(_)).then(|| ("queued", activity.backlog())),
        );
        Some(json!({
            "id": drawing.route_id,
            "state": format!("{:?}", route.state()).to_lowercase().replace("standingby", "standby"),
            "counts": counts,
            "steps": of_block(&drawing.nodes),
        }))
    });
    described.collect()
}

fn caption(count: Count) -> &'static str {
    match count {
        Count::Succeeded | Count::Handled | Count::Failed => count.outcome().unwrap_or_default(),
        Count::Redeliveries => "redeliveries",
        Count::DeadLetters => "dead letters",
        Count::Duplicates => "duplicates",
        Count::LeaseTakeovers => "lease takeovers",
        Count::PayloadsPutBack => "payloads put back",
    }
}

fn of_block(nodes: &[Node]) -> Value {
    let node = |node: &Node| {
        let is_source = node.location.shape == Shape::Source;
        let shown =
            node.endpoints.iter().map(|uri| if is_source { uri } else { without_path(uri) });
        json!({
            "name": node.location.name,
            // Only a claim check's label is shown, since it is an operation's name. Other labels
            // are the user's text, and may hold secrets.
            "operation": (node.location.name == "claim_check").then_some(node.location.label),
            "shape": format!("{:?}", node.location.shape).to_lowercase(),
            "place": node.location.place(),
            "endpoints": shown.collect::<Vec<&str>>(),
            "block": of_block(&node.block),
        })
    };
    nodes.iter().map(node).collect()
}

/// Removes the path from a URL, since a webhook's path is often its password.
fn without_path(uri: &str) -> &str {
    let rest = uri.split_once("://").map(|(_, rest)| rest);
    let path = rest.and_then(|rest| rest.find('/').map(|start| &rest[start..]));
    &uri[..uri.len() - path.map_or(0, str::len)]
}
