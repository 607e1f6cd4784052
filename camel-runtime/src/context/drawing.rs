//! A route as nested boxes, which Mermaid and the admin page both draw.

use std::iter::Peekable;

use super::ready::ReadyRoute;
use super::wiring::Wiring;
use super::{CamelContext, Route};
use crate::Site;
use crate::error::site::Shape;
use crate::setup::SendFact;

pub(crate) struct Drawing {
    pub(crate) route_id: String,
    /// The source comes first.
    pub(crate) nodes: Vec<Node>,
    /// The index of a site, with the id of a route in this process that it is known to reach.
    pub(super) readers: Vec<(usize, String)>,
}

pub(crate) struct Node {
    pub(crate) site: &'static Site,
    /// Its place among the route's sites.
    pub(crate) index: usize,
    /// What it reads from or sends to.
    pub(crate) endpoints: Vec<String>,
    pub(crate) block: Vec<Node>,
}

impl Drawing {
    /// `sends` has the index of a site with each URI that it has turned out to send to.
    fn new(
        route_id: &str,
        sites: &'static [Site],
        source_uri: &str,
        sends: &[(usize, &str)],
    ) -> Self {
        let mut nodes = block(&mut sites.iter().enumerate().peekable(), 0, sends);
        if let Some(source) = nodes.first_mut() {
            source.endpoints = vec![source_uri.to_owned()];
        }
        Self { route_id: route_id.to_owned(), nodes, readers: Vec::new() }
    }
}

fn block(
    sites: &mut Peekable<impl Iterator<Item = (usize, &'static Site)>>,
    depth: u8,
    sends: &[(usize, &str)],
) -> Vec<Node> {
    let mut nodes = Vec::new();
    while let Some((index, site)) = sites.next_if(|(_, site)| site.depth == depth) {
        let mut endpoints: Vec<String> =
            sends.iter().filter(|(at, _)| *at == index).map(|(_, uri)| (*uri).to_owned()).collect();
        if endpoints.is_empty()
            && matches!(site.shape, Shape::Send | Shape::DeadLetter)
            && !site.label.is_empty()
        {
            endpoints.push(site.label.to_owned());
        }
        let block = block(sites, depth + 1, sends);
        if site.shape != Shape::Setting || !endpoints.is_empty() {
            nodes.push(Node { site, index, endpoints, block });
        }
    }
    nodes
}

impl Route {
    pub(super) fn drawing(&self) -> Drawing {
        Drawing::new(self.id(), self.sites, &self.source_uri(), &[])
    }
}

impl ReadyRoute {
    pub(crate) fn drawing(&self) -> Drawing {
        let outline = &self.outline;
        let sends: Vec<_> =
            outline.sends().map(|send| (send.position.index, send.uri.as_str())).collect();
        Drawing::new(&outline.route_id, outline.sites, &outline.source_uri, &sends)
    }
}

impl CamelContext {
    pub(super) fn drawings(&self) -> Vec<Drawing> {
        let roster = self.0.roster.lock();
        let wiring = Wiring::of(&roster.ready);
        let reader = |send: &SendFact| {
            wiring.reader_of(&send.to).map(|reader| (send.position.index, reader.route_id.clone()))
        };
        let ready = roster.ready.iter().map(|route| Drawing {
            readers: route.outline.sends().filter_map(reader).collect(),
            ..route.drawing()
        });
        ready.chain(roster.additions.routes.iter().map(Route::drawing)).collect()
    }
}
