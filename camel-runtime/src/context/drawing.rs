//! A route as nested boxes, which Mermaid and the admin page both draw.

use std::iter::Peekable;

use super::ready::ReadyRoute;
use super::wiring::Wiring;
use super::{CamelContext, Route};
use crate::Location;
use crate::error::location::Shape;
use crate::setup::SendFact;

pub(crate) struct Drawing {
    pub(crate) route_id: String,
    /// The source comes first.
    pub(crate) nodes: Vec<Node>,
    /// For each send that a route in this process reads: the index of the send's location, and that
    /// route's id.
    pub(super) readers: Vec<(usize, String)>,
}

pub(crate) struct Node {
    pub(crate) location: &'static Location,
    /// The index of `location` among the route's locations.
    pub(crate) index: usize,
    /// The URIs that the step reads from or sends to.
    pub(crate) endpoints: Vec<String>,
    pub(crate) block: Vec<Node>,
}

impl Drawing {
    /// `sends` pairs the index of a location with each URI that `start()` found it to send to.
    fn new(
        route_id: &str,
        locations: &'static [Location],
        source_uri: &str,
        sends: &[(usize, &str)],
    ) -> Self {
        let mut nodes = block(&mut locations.iter().enumerate().peekable(), 0, sends);
        if let Some(source) = nodes.first_mut() {
            source.endpoints = vec![source_uri.to_owned()];
        }
        Self { route_id: route_id.to_owned(), nodes, readers: Vec::new() }
    }
}

fn block(
    locations: &mut Peekable<impl Iterator<Item = (usize, &'static Location)>>,
    depth: u8,
    sends: &[(usize, &str)],
) -> Vec<Node> {
    let mut nodes = Vec::new();
    while let Some((index, location)) = locations.next_if(|(_, location)| location.depth == depth) {
        let mut endpoints: Vec<String> =
            sends.iter().filter(|(at, _)| *at == index).map(|(_, uri)| (*uri).to_owned()).collect();
        if endpoints.is_empty()
            && matches!(location.shape, Shape::Send | Shape::DeadLetter)
            && !location.label.is_empty()
        {
            endpoints.push(location.label.to_owned());
        }
        let block = block(locations, depth + 1, sends);
        if location.shape != Shape::Setting || !endpoints.is_empty() {
            nodes.push(Node { location, index, endpoints, block });
        }
    }
    nodes
}

impl Route {
    pub(super) fn drawing(&self) -> Drawing {
        Drawing::new(self.id(), self.locations, &self.source_uri(), &[])
    }
}

impl ReadyRoute {
    pub(crate) fn drawing(&self) -> Drawing {
        let info = &self.info;
        let sends: Vec<_> =
            info.sends().map(|send| (send.position.index, send.uri.as_str())).collect();
        Drawing::new(&info.route_id, info.locations, &info.source_uri, &sends)
    }
}

impl CamelContext {
    pub(super) fn drawings(&self) -> Vec<Drawing> {
        let registrations = self.0.registrations.lock();
        let wiring = Wiring::of(&registrations.ready);
        let reader = |send: &SendFact| {
            wiring.reader_of(&send.to).map(|reader| (send.position.index, reader.route_id.clone()))
        };
        let ready = registrations.ready.iter().map(|route| Drawing {
            readers: route.info.sends().filter_map(reader).collect(),
            ..route.drawing()
        });
        ready.chain(registrations.additions.routes.iter().map(Route::drawing)).collect()
    }
}
