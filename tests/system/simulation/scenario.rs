//! All that decides a run: the routes, the inputs, the faults and the speed of the world.

use fastrand::Rng;

use crate::faults::{self, Disruption, Fault, Site};
use crate::route::{ENTRY, Route};
use crate::{body, generate};

/// The most messages in a scenario, without their duplicates. They are numbered from 1.
pub const MAX_MESSAGES: u32 = 4;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub routes: Vec<Route>,
    /// In the broker's order.
    pub inputs: Vec<Input>,
    /// Whether each input is a ticket, for a payload that is stored before the run.
    pub inputs_are_tickets: bool,
    /// Whether inputs come from callers that wait for an answer, as over HTTP, and not from a queue.
    pub has_callers: bool,
    pub workers: usize,
    pub sink_millis: u64,
    pub store_millis: u64,
    /// How many batches of calls a store takes at once. With zero it takes none.
    pub max_store_batches: usize,
    /// Whether `stop()` has so near a deadline that it cancels exchanges.
    pub stops_quickly: bool,
    pub faults: Vec<Fault>,
    pub disruptions: Vec<Disruption>,
}

/// Inputs with the same `message` are duplicates.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub message: u32,
    pub arrives_at: u64,
}

impl Input {
    /// The key for `ordered_by`. Most messages share one.
    pub fn account(self) -> u32 {
        u32::from(self.message == 3)
    }
}

impl Scenario {
    pub fn from_seed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let inputs_are_tickets = rng.u8(..5) == 0;
        let routes = generate::routes(rng.fork(), inputs_are_tickets);
        // Concurrent callers have no order, and one that hangs up cannot know whether its ticket
        // has been used.
        let needs_order = routes[ENTRY].is_ordered() || routes[ENTRY].reads_partition();
        let has_callers = rng.u8(..6) == 0 && !inputs_are_tickets && !needs_order;
        let can_reply = !has_callers && !routes[ENTRY].reads_partition();
        let mut scenario = Self {
            seed,
            inputs: inputs(&mut rng),
            inputs_are_tickets,
            has_callers,
            workers: 1 + usize::from(rng.u8(..3) == 0),
            sink_millis: [0, 1, 5, 20][rng.usize(..4)],
            store_millis: [0, 1, 5, 50][rng.usize(..4)],
            stops_quickly: rng.bool(),
            faults: faults::faults(&mut rng, &routes, has_callers),
            disruptions: faults::disruptions(&mut rng),
            max_store_batches: [0, 0, 1, 4][rng.usize(..4)],
            routes,
        };
        scenario.faults.extend(faults::of_replies(&mut rng).filter(|_| can_reply));
        scenario
    }

    /// Whether the inputs have reply addresses, and the first route starts with a `reply`.
    pub fn has_requests(&self) -> bool {
        self.faults.iter().any(|fault| fault.site == Site::Reply)
    }

    /// The same routes with no fault and no duplicate, on one worker.
    pub fn reference(&self) -> Self {
        Self {
            inputs: self.reference_inputs(),
            workers: 1,
            stops_quickly: false,
            faults: Vec::new(),
            disruptions: Vec::new(),
            ..self.clone()
        }
    }

    /// The first copy of each message.
    pub fn reference_inputs(&self) -> Vec<Input> {
        let mut inputs = self.inputs.clone();
        let mut seen = Vec::new();
        inputs.retain(|input| {
            let is_new = !seen.contains(&input.message);
            seen.push(input.message);
            is_new
        });
        inputs
    }

    /// The body of the input at `index`. Each duplicate of a ticket has a payload of its own.
    pub fn body(&self, index: usize) -> String {
        let payload = self.payload(index);
        if self.inputs_are_tickets {
            body::ticket(&payload, body::SENDER, index.try_into().unwrap())
        } else {
            payload
        }
    }

    pub fn payload(&self, index: usize) -> String {
        format!("m{}", self.inputs[index].message)
    }
}

fn inputs(rng: &mut Rng) -> Vec<Input> {
    let mut messages: Vec<u32> = (1..=rng.u32(1..=MAX_MESSAGES)).collect();
    for _ in 0..[0, 1, 1, 2, 2][rng.usize(..5)] {
        let original = rng.usize(..messages.len());
        messages.insert(rng.usize(original + 1..=messages.len()), messages[original]);
    }
    let mut arrives_at = 0;
    let arrive = |message| {
        arrives_at += [0, 0, 3, 30, 150][rng.usize(..5)];
        Input { message, arrives_at }
    };
    messages.into_iter().map(arrive).collect()
}
