//! How routes are connected to each other, and the faults that show only there.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::ready::ReadyRoute;
use crate::endpoint::{Queues, Stubs, Watches};
use crate::engine::window::apply_sharing_rules;
use crate::setup::{Address, Fact, Resources, RouteInfo, SendFact, listing};

pub(super) struct Wiring<'a> {
    /// Routes and producers.
    pub(super) infos: Vec<&'a RouteInfo>,
}

fn is_call(send: &SendFact) -> bool {
    matches!(send.to, Address::Direct(_))
}

/// Whether a dead letter can name the route.
fn can_be_replayed_into(route: &RouteInfo) -> bool {
    route.has_dead_letter && route.is_named
}

impl<'a> Wiring<'a> {
    pub(super) fn of(routes: &'a [Arc<ReadyRoute>]) -> Self {
        Self { infos: routes.iter().map(|route| &route.info).collect() }
    }

    pub(super) fn reader_of(&self, address: &Address) -> Option<&'a RouteInfo> {
        self.infos.iter().copied().find(|route| match address {
            Address::Direct(_) | Address::Seda(_) => route.source == *address,
            Address::Route(id) => !route.is_producer && route.route_id == *id,
            Address::Inside | Address::Outside | Address::AnyRoute => false,
        })
    }

    /// The ids of the other routes that send to `route` at an address that `matters`.
    pub(super) fn senders_to(
        &self,
        route: &RouteInfo,
        matters: fn(&Address) -> bool,
    ) -> Vec<&'a str> {
        let reaches_it = |send: &SendFact| {
            matters(&send.to)
                && self.reader_of(&send.to).is_some_and(|reader| std::ptr::eq(reader, route))
        };
        let others = self.infos.iter().filter(|other| !std::ptr::eq(**other, route));
        others
            .filter(|other| other.sends().any(reaches_it))
            .map(|other| other.route_id.as_str())
            .collect()
    }

    /// `route`, and every route that it can reach through `direct:` calls.
    pub(super) fn called_by(&self, route: &'a RouteInfo) -> Vec<&'a RouteInfo> {
        self.reach(route, is_call)
    }

    /// The routes in which a dead letter that `route` replays may be running.
    pub(super) fn replayed_by(&self, route: &'a RouteInfo) -> Vec<&'a RouteInfo> {
        let replaying = self.called_by(route).into_iter().filter(|route| route.replays);
        let sends: Vec<&SendFact> = replaying.flat_map(RouteInfo::sends).collect();
        let is_target = |other: &RouteInfo| {
            sends.iter().any(|send| match &send.to {
                Address::Route(id) => other.route_id == *id,
                Address::AnyRoute => can_be_replayed_into(other),
                _ => false,
            })
        };
        let targets = self.infos.iter().copied().filter(|other| is_target(other));
        targets.flat_map(|target| self.called_by(target)).collect()
    }

    /// `first`, and every route that a message can reach from it by sends that `follow` accepts.
    fn reach(
        &self,
        first: &'a RouteInfo,
        follow: impl Fn(&SendFact) -> bool,
    ) -> Vec<&'a RouteInfo> {
        let mut reached = vec![first];
        let mut explored = 0;
        while let Some(&route) = reached.get(explored) {
            explored += 1;
            for next in route
                .sends()
                .filter(|send| follow(send))
                .filter_map(|send| self.reader_of(&send.to))
            {
                if !reached.iter().any(|seen| std::ptr::eq(*seen, next)) {
                    reached.push(next);
                }
            }
        }
        reached
    }

    pub(super) fn faults(&self, resources: &Resources) -> Vec<String> {
        let mut faults = Vec::new();
        for &info in &self.infos {
            self.check_source(info, &mut faults);
            self.check_prefetch(info, &mut faults);
            for send in info.sends() {
                self.check_send(info, send, &mut faults);
            }
        }
        self.check_queue_sizes(resources, &mut faults);
        self.check_namespaces(&mut faults);
        self.check_keeping_sources(&mut faults);
        super::delays::plan(self, &mut faults);
        super::transactions::check(self, &mut faults);
        super::exactly_once::check(self, &mut faults);
        faults
    }

    pub(super) fn unmatched_stubs(&self, resources: &Resources) -> Vec<String> {
        let sources = self
            .infos
            .iter()
            .filter(|info| !info.is_producer)
            .map(|route| route.source_uri.as_str());
        let sinks = self.infos.iter().flat_map(|info| info.sends()).map(|send| send.uri.as_str());
        let mut endpoints: Vec<&str> = sources.chain(sinks).collect();
        endpoints.sort_unstable();
        endpoints.dedup();
        let stubs = resources.shared::<Stubs>().unmatched(&endpoints).into_iter().map(|uri| {
            format!("the stub `{uri}` matches no endpoint; there is {}", listing(&endpoints))
        });
        let watches = resources.shared::<Watches>().unattached().into_iter().map(|uri| {
            format!(
                "`{uri}` is watched, but it is no sink; the endpoints are {}",
                listing(&endpoints)
            )
        });
        stubs.chain(watches).collect()
    }

    /// Sizes the queues, and tells each sender whether it is in a cycle and each source whether its route
    /// replies.
    pub(super) fn open_queues(&self, resources: &Resources) {
        let queues = resources.shared::<Queues>();
        for &info in &self.infos {
            if let Address::Seda(queue) = &info.source {
                let given = self.queue_sizes().find(|(name, ..)| name == queue);
                queues.queue(queue).open(given.map(|(.., size)| size));
            }
            for send in info.sends() {
                send.in_cycle.store(self.leads_back(send, info, |_| true), Relaxed);
            }
            let replies = self.called_by(info).iter().any(|route| route.has_broker_reply);
            info.is_responder.store(replies, Relaxed);
        }
    }

    /// Tells each window which of its steps share something, also in the routes that they call.
    pub(super) fn plan_windows(&self) {
        let routes_at = |address: &Address| match address {
            Address::AnyRoute => {
                self.infos.iter().copied().filter(|it| can_be_replayed_into(it)).collect()
            }
            _ => self.reader_of(address).into_iter().collect(),
        };
        for &info in &self.infos {
            apply_sharing_rules(info, &routes_at);
        }
    }

    fn check_source(&self, route: &RouteInfo, faults: &mut Vec<String>) {
        if let Some(first) =
            self.reader_of(&route.source).filter(|first| !std::ptr::eq(*first, route))
        {
            let problem = format!(
                "the route `{}` already reads from `{}`, and only one can",
                first.route_id, route.source_uri
            );
            faults.push(route.fault(route.source_location(), problem));
        }
        if (route.threads.is_some() || route.window.is_some())
            && let Some(call) =
                route.sends().find(|send| is_call(send) && self.leads_back(send, route, is_call))
        {
            let problem = "the route calls itself through `direct:`, so it could wait for a thread that it holds; remove";
            let option = if route.window.is_some() { "window" } else { "threads" };
            faults.push(route.fault(call.position.location, format_args!("{problem} `{option}`")));
        }
    }

    fn check_prefetch(&self, entry: &'a RouteInfo, faults: &mut Vec<String>) {
        let Some(prefetch) = entry.prefetch.filter(|_| entry.redelivers) else { return };
        for route in self.reach(entry, |send| is_call(send) && !send.is_repeated) {
            for fact in &route.facts {
                if let Fact::Batch(size, location) = fact
                    && *size > prefetch
                {
                    let source = &entry.source_uri;
                    faults.push(route.fault(location, format_args!(
                        "a batch of {size} can never fill, because `{source}` has a `prefetch` of {prefetch} and its messages are acknowledged with their batch; raise that"
                    )));
                }
            }
        }
    }

    fn check_send(&self, sender: &RouteInfo, send: &SendFact, faults: &mut Vec<String>) {
        if let Some(called) = self.reader_of(&send.to).filter(|it| it.starts_suspended)
            && is_call(send)
            && !sender.is_producer
        {
            let id = &called.route_id;
            faults.push(sender.fault(send.position.location, format_args!(
                "the route `{id}` cannot be `suspended`, because it runs in the tasks of the routes that call it; suspend those instead"
            )));
        }
        if let (Address::Route(id), None) = (&send.to, self.reader_of(&send.to)) {
            let routes = self.infos.iter().filter(|route| !route.is_producer);
            let known = listing(routes.map(|route| &route.route_id));
            faults.push(sender.fault(
                send.position.location,
                format_args!("no route has the id `{id}`; there is {known}"),
            ));
        }
        if matches!(send.to, Address::Direct(_) | Address::Seda(_))
            && self.reader_of(&send.to).is_none()
        {
            let same_kind = |route: &&&RouteInfo| {
                std::mem::discriminant(&route.source) == std::mem::discriminant(&send.to)
            };
            let known = listing(self.infos.iter().filter(same_kind).map(|route| &route.source_uri));
            faults.push(sender.fault(
                send.position.location,
                format_args!("no route reads from `{}`; of that kind there is {known}", send.uri),
            ));
        }
    }

    /// Whether a message can get from `send` to `origin` by sends that `follow` accepts.
    fn leads_back(
        &self,
        send: &SendFact,
        origin: &RouteInfo,
        follow: impl Fn(&SendFact) -> bool,
    ) -> bool {
        let reached = self.reader_of(&send.to).map(|first| self.reach(first, follow));
        reached.into_iter().flatten().any(|route| std::ptr::eq(route, origin))
    }

    fn queue_sizes(&self) -> impl Iterator<Item = (&'a str, &'a str, usize)> {
        self.infos.iter().flat_map(|info| &info.facts).filter_map(|fact| match fact {
            Fact::QueueSize { queue, uri, size } => Some((queue.as_str(), uri.as_str(), *size)),
            _ => None,
        })
    }

    fn check_queue_sizes(&self, resources: &Resources, faults: &mut Vec<String>) {
        let queues = resources.shared::<Queues>();
        let mut agreed: HashMap<&str, usize> = HashMap::new();
        for (queue, uri, size) in self.queue_sizes() {
            let first =
                *agreed.entry(queue).or_insert_with(|| queues.queue(queue).size().unwrap_or(size));
            if first != size {
                faults.push(format!("`{uri}` is given the sizes {first} and {size}; give it one"));
            }
        }
    }

    fn check_keeping_sources(&self, faults: &mut Vec<String>) {
        let keeping: Vec<_> = self.infos.iter().filter(|it| it.remembers_in.is_some()).collect();
        for (index, route) in keeping.iter().enumerate() {
            if let Some(first) =
                keeping[..index].iter().find(|it| it.remembers_in == route.remembers_in)
            {
                let problem = format!(
                    "the route `{}` remembers what it has read from `{}` in the same repository, so each would skip \
                     what the other has read; give one a `namespace`, or give both the same one to share the work on purpose",
                    first.route_id, route.source_uri
                );
                faults.push(route.fault(route.source_location(), problem));
            }
        }
    }

    fn check_namespaces(&self, faults: &mut Vec<String>) {
        let unnamed: Vec<_> = self
            .infos
            .iter()
            .flat_map(|route| route.consumers().map(move |consumer| (route, consumer)))
            .filter(|(_, consumer)| consumer.namespace.is_none())
            .collect();
        for (index, (route, consumer)) in unnamed.iter().enumerate() {
            if let Some((first, _)) = unnamed[..index]
                .iter()
                .find(|(_, earlier)| earlier.repository == consumer.repository)
            {
                let problem = format!(
                    "it shares the repository `{}` with a consumer in the route `{}`, so each would discard the \
                     other's messages; give one a `namespace`, or give both the same one to share keys on purpose",
                    consumer.repository_name, first.route_id
                );
                faults.push(route.fault(consumer.location, problem));
            }
        }
    }
}
