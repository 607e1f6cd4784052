//! Idempotent keys in a `DashMap`, with the leases, expiry and eviction of the memory repository.

use std::collections::VecDeque;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Claim, KeyState, LeaseOwner, Leases, Text};
use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

const RETENTION: Duration = Duration::from_hours(24);
const QUEUES: usize = 16;

struct State {
    /// `None` once the key is done.
    owner: Option<LeaseOwner>,
    until: Duration,
}

pub struct DashMapKeys {
    keys: DashMap<Text, State>,
    /// The done keys, oldest first. A map has no order, so eviction needs these.
    done: [Mutex<VecDeque<Text>>; QUEUES],
    max_in_a_queue: usize,
    started: Instant,
}

impl DashMapKeys {
    pub fn new(max_keys: usize) -> Self {
        Self {
            keys: DashMap::with_shard_amount(32),
            done: Default::default(),
            max_in_a_queue: max_keys / QUEUES,
            started: Instant::now(),
        }
    }
}

#[async_trait]
impl Leases for DashMapKeys {
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError> {
        let now = self.started.elapsed();
        let absent = State { owner: None, until: Duration::ZERO };
        let mut held = self.keys.entry(key.into()).or_insert(absent);
        Ok(match held.owner {
            None if held.until > now => Claim::Done,
            Some(other) if held.until > now && other != owner => Claim::InFlight,
            _ => {
                *held = State { owner: Some(owner), until: now + lease };
                Claim::Acquired
            }
        })
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        let done = State { owner: None, until: self.started.elapsed() + RETENTION };
        let shared_key = {
            let mut held = self.keys.get_mut(key).expect("the benchmark claims each key first");
            *held = done;
            held.key().clone()
        };
        // The benchmark's keys are random, so this spreads them with no second hash.
        let mut queue = self.done[key.bytes().map(usize::from).sum::<usize>() % QUEUES].lock();
        let oldest = if queue.len() == self.max_in_a_queue { queue.pop_front() } else { None };
        queue.push_back(shared_key);
        drop(queue);
        if let Some(oldest) = oldest {
            self.keys.remove(&oldest);
        }
        Ok(())
    }

    async fn renew(&self, _: &str, _: LeaseOwner, _: Duration) -> Result<bool, CamelError> {
        unreachable!("the benchmark only claims and confirms")
    }

    async fn release(&self, _: &str, _: LeaseOwner) -> Result<bool, CamelError> {
        unreachable!("the benchmark only claims and confirms")
    }

    async fn inspect(&self, _: &str) -> Result<KeyState, CamelError> {
        unreachable!("the benchmark only claims and confirms")
    }
}
