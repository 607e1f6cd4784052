//! Which sinks an acknowledgement waits for.

use std::collections::BTreeMap;

use crate::route::{ENTRY, Kind, NodeId, Route, RouteId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    /// The input settles only after this node.
    Awaited,
    BehindSeda,
    /// The manual says that a crash or a failure loses a tapped copy.
    BehindWireTap,
}

pub struct Placement(BTreeMap<NodeId, Position>);

impl Placement {
    pub fn of(routes: &[Route]) -> Self {
        let mut placement = Self(BTreeMap::new());
        placement.add(routes, ENTRY, Position::Awaited);
        placement
    }

    pub fn position(&self, node: NodeId) -> Position {
        self.0[&node]
    }

    fn add(&mut self, routes: &[Route], route: RouteId, position: Position) {
        for node in routes[route].nodes() {
            self.0.insert(node.id, position);
            let beyond = match node.kind {
                Kind::WireTap(_) => Position::BehindWireTap,
                kind if kind.is_seda() => Position::BehindSeda,
                _ => Position::Awaited,
            };
            for &target in node.kind.targets() {
                self.add(routes, target, position.max(beyond));
            }
        }
    }
}
