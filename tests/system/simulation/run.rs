//! Runs a scenario: drives its workers in turns on one thread, and disrupts them on time.

use std::sync::Arc;
use std::time::Duration;

use crate::faults::{Disruption, DisruptionKind};
use crate::hazards;
use crate::history::{Event, History};
use crate::scenario::Scenario;
use crate::worker::Worker;
use crate::world::World;

/// How many milliseconds a worker runs before the other has its turn.
const TURN: u64 = 20;

/// How long the broker leaves its messages with a frozen worker.
const SESSION_TIMEOUT: u64 = 200;

/// No fault begins after this time.
const FAULTS_END: u64 = 20_000;

/// What has not ended by this time is stuck.
const HORIZON: u64 = 200_000;

pub fn run(scenario: &Scenario) -> History {
    // The runtime takes the jitter of its backoff from this thread's generator.
    fastrand::seed(scenario.seed);
    let world = World::new(scenario.clone());
    let hazards = hazards::raised_by(|| {
        let workers = (0..scenario.workers).map(|number| Some(Worker::start(&world, number, 0)));
        Run { world: &world, workers: workers.collect(), now: 0 }.play(&scenario.disruptions);
    });
    let records = std::mem::take(&mut world.state.lock().records);
    History { records, hazards }
}

struct Run<'a> {
    world: &'a Arc<World>,
    /// The first is `None` while it is dead.
    workers: Vec<Option<Worker>>,
    now: u64,
}

impl Run<'_> {
    fn play(mut self, disruptions: &[Disruption]) {
        for (index, disruption) in disruptions.iter().enumerate() {
            self.run_until(disruption.at);
            self.disrupt(disruption, self.workers.len() + index);
        }
        while let Some(unfinished) = self.unfinished() {
            if self.now >= HORIZON {
                self.world.record(0, Event::Stuck(unfinished.to_owned()));
                break;
            }
            self.run_until(self.now + TURN);
        }
        self.world.state.lock().faults_are_over = true;
        self.workers.iter().flatten().for_each(Worker::stop);
    }

    fn unfinished(&self) -> Option<&'static str> {
        let state = self.world.state.lock();
        if self.workers.iter().flatten().any(Worker::is_operating) {
            Some("a suspension or a stop does not end")
        } else if state.broker.first_unsettled().is_some() {
            Some("an input does not settle")
        } else {
            state.keys.first_in_flight(self.now).map(|_| "a key stays in flight")
        }
    }

    fn run_until(&mut self, end: u64) {
        while self.now < end {
            let next = end.min(self.now + TURN);
            // They take turns to go first, or one would get every input.
            let first = usize::from(self.now / TURN % 2 == 1);
            for turn in 0..self.workers.len() {
                let worker = self.workers[(first + turn) % self.workers.len()].as_ref();
                worker
                    .iter()
                    .filter(|worker| !worker.is_frozen)
                    .for_each(|worker| worker.run_until(next));
            }
            self.now = next;
            let mut state = self.world.state.lock();
            state.now = next;
            state.faults_are_over = next >= FAULTS_END;
        }
    }

    fn victim(&mut self) -> &mut Worker {
        self.workers[0].as_mut().expect("disruptions do not overlap")
    }

    /// A worker that replaces a killed one gets the number `replacement`.
    fn disrupt(&mut self, disruption: &Disruption, replacement: usize) {
        let number = self.victim().link.worker;
        let end = disruption.at + disruption.lasts;
        self.world.record(number, Event::Disrupted(disruption.kind));
        match disruption.kind {
            DisruptionKind::Kill => {
                self.world.reclaim_inputs_of(number);
                // A runtime that is dropped polls no task again, so the worker does nothing more.
                self.workers[0] = None;
                self.run_until(end);
                self.workers[0] = Some(Worker::start(self.world, replacement, end));
            }
            DisruptionKind::Freeze => {
                self.victim().is_frozen = true;
                if disruption.lasts > SESSION_TIMEOUT {
                    self.run_until(disruption.at + SESSION_TIMEOUT);
                    self.world.reclaim_inputs_of(number);
                }
                self.run_until(end);
                self.victim().thaw(end);
            }
            DisruptionKind::Suspend => {
                self.victim().suspend_for(Duration::from_millis(disruption.lasts));
            }
            DisruptionKind::Stop => self.victim().stop_for(Duration::from_millis(disruption.lasts)),
        }
    }
}
