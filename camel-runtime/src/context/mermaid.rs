//! Routes as Mermaid flowcharts.

use std::fmt::Write as _;

use super::drawing::{Drawing, Node};
use super::{CamelContext, Route};
use crate::error::location::Shape;

const MAX_LABEL: usize = 80;

impl Route {
    /// The route as a Mermaid flowchart. Endpoints are shown without their options.
    #[must_use]
    pub fn to_mermaid(&self) -> String {
        let mut chart = Chart::new();
        chart.block(0, &self.drawing().nodes, Shape::Step, 1);
        chart.text
    }
}

impl CamelContext {
    /// Every route as one Mermaid flowchart, with an arrow from each send to the route that reads it.
    ///
    /// Until the context has started, it cannot see where a fragment, a shared policy or an endpoint in
    /// a variable sends.
    #[must_use]
    pub fn to_mermaid(&self) -> String {
        let drawings = self.drawings();
        let mut chart = Chart::new();
        for (route, Drawing { route_id, nodes, .. }) in drawings.iter().enumerate() {
            chart.line(1, format_args!("subgraph r{route} [\"{}\"]", escaped(route_id)));
            chart.block(route, nodes, Shape::Step, 2);
            chart.line(1, format_args!("end"));
        }
        for (sender, index, uris) in std::mem::take(&mut chart.sends) {
            let reads_it = |drawing: &Drawing| {
                let mut sources = drawing.nodes.iter().take(1).flat_map(|node| &node.endpoints);
                sources.any(|uri| uris.contains(uri))
                    || drawings[sender].readers.contains(&(index, drawing.route_id.clone()))
            };
            for (route, _) in drawings.iter().enumerate().filter(|(_, drawing)| reads_it(drawing)) {
                chart.line(1, format_args!("r{sender}s{index} ==> r{route}s0"));
            }
        }
        chart.text
    }
}

struct Chart {
    text: String,
    /// A route, the index of a location in it, and the URIs that it sends to.
    sends: Vec<(usize, usize, Vec<String>)>,
}

impl Chart {
    fn new() -> Self {
        Self { text: "flowchart TD\n".to_owned(), sends: Vec::new() }
    }

    fn line(&mut self, depth: usize, line: std::fmt::Arguments<'_>) {
        _ = writeln!(self.text, "{}{line}", "  ".repeat(depth));
    }

    fn block(&mut self, route: usize, nodes: &[Node], owner: Shape, depth: usize) {
        let mut previous: Option<String> = None;
        for (number, node) in (1..).zip(nodes) {
            let id = format!("r{route}s{}", node.index);
            let shape = node.location.shape;
            // Branches are numbered, because their order matters and Mermaid may lay them out in
            // any order.
            let rank =
                if node.location.name == "when" { format!("{number}: ") } else { String::new() };
            self.node(route, node, &id, &rank, depth);
            let is_aside = matches!(shape, Shape::Setting | Shape::DeadLetter | Shape::Aside);
            if let Some(previous) = previous.as_ref().filter(|_| owner != Shape::Fork) {
                self.line(
                    depth,
                    format_args!("{previous} {} {id}", if is_aside { "-.->" } else { "-->" }),
                );
            }
            if !is_aside {
                previous = Some(id);
            }
        }
    }

    fn node(&mut self, route: usize, node: &Node, id: &str, rank: &str, depth: usize) {
        let Node { location, endpoints, block, .. } = node;
        let detail =
            if endpoints.is_empty() { location.label.to_owned() } else { endpoints.join(", ") };
        let label = escaped(format!("{rank}{} {detail}", location.name).trim_end());
        if location.shape == Shape::Source {
            return self.line(depth, format_args!("{id}([\"{label}\"])"));
        }
        self.sends.push((route, node.index, endpoints.clone()));
        if block.is_empty() {
            return self.line(depth, format_args!("{id}[\"{label}\"]"));
        }
        self.line(depth, format_args!("subgraph {id} [\"{label}\"]"));
        self.block(route, block, location.shape, depth + 1);
        self.line(depth, format_args!("end"));
    }
}

/// Escapes and shortens a label. Mermaid reads labels as Markdown and HTML, and `%%` starts a
/// directive even inside one.
fn escaped(label: &str) -> String {
    let mut text = String::new();
    for character in label.chars().take(MAX_LABEL) {
        if character.is_alphanumeric() || " _-.,:/=!?'(){}".contains(character) {
            text.push(character);
        } else {
            _ = write!(
                text,
                "#{};",
                u32::from(if character.is_control() { ' ' } else { character })
            );
        }
    }
    text.extend(label.chars().nth(MAX_LABEL).map(|_| '…'));
    text
}
