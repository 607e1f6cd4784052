//! Makes routes whose steps share a few sinks and keys.

use fastrand::Rng;

use crate::route::Operation;

pub const MESSAGES: u32 = 6;
pub const KEYS: u32 = 4;
const SINKS: u32 = 4;
const MAX_DEPTH: u32 = 3;

#[derive(Clone, Debug)]
pub struct Case {
    /// Whether the source is a partition, whose messages fail once and come again. Otherwise callers
    /// send them, and one that fails always does.
    pub reads_partition: bool,
    /// The headers `key0` and `key1` of each message.
    pub keys: Vec<[u32; 2]>,
    pub steps: Vec<Step>,
    pub handler: Option<Vec<Step>>,
    /// The route that takes the dead letters.
    pub dead_letters: Option<usize>,
    pub called: Vec<(Head, Vec<Step>)>,
}

/// The option that a called route has.
#[derive(Clone, Copy, Debug)]
pub enum Head {
    Plain,
    Threads,
    Window,
    /// Its dead letters go to this route.
    DeadLetter(usize),
}

#[derive(Clone, Debug)]
pub enum Step {
    Send {
        sink: u32,
        refuses: Option<u32>,
    },
    /// With the number of the header that has its key.
    ClaimCheck(Operation, usize),
    /// A `Get` with `remove_on_success`.
    Consume(usize),
    /// A `Set`, a send, and a `GetAndRemove` of the ticket.
    Ticket(usize, Box<Self>),
    Consumer(ConsumerKind, usize, Vec<Self>),
    Block(BlockKind, Vec<Self>),
    Call(CallKind, usize),
}

#[derive(Clone, Copy, Debug)]
pub enum ConsumerKind {
    Plain,
    Lazy,
    KeepsKeyOnFailure,
    SkipsInFlight,
}

#[derive(Clone, Copy, Debug)]
pub enum BlockKind {
    /// Runs for the messages whose numbers have this remainder by two.
    Filter(u32),
    Timeout,
    Loop,
    Try,
    Multicast {
        parallel: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum CallKind {
    To,
    Enrich,
    RecipientList,
}

struct Generator {
    rng: Rng,
    reads_partition: bool,
    called: Vec<(Head, Vec<Step>)>,
}

impl Case {
    pub fn from_seed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let reads_partition = rng.u8(..4) == 0;
        let keys = (0..MESSAGES).map(|_| [rng.u32(..KEYS), rng.u32(..KEYS)]).collect();
        let mut generator = Generator { rng, reads_partition, called: Vec::new() };
        let count = generator.rng.u32(2..=4);
        let mut steps = Vec::new();
        for index in 0..count {
            steps.push(generator.step(0));
            // A send to a sink of its own, which shares nothing, lets messages spread out.
            if generator.rng.bool() {
                steps.push(Step::Send { sink: SINKS + index, refuses: generator.refusal() });
            }
        }
        let has_handler = !reads_partition && generator.rng.u8(..4) == 0;
        let handler = has_handler.then(|| generator.steps(MAX_DEPTH - 1));
        let has_dead_letters = !reads_partition && generator.rng.u8(..4) == 0;
        let dead_letters = has_dead_letters.then(|| generator.route(MAX_DEPTH - 1));
        Self { reads_partition, keys, steps, handler, dead_letters, called: generator.called }
    }
}

impl Generator {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn refusal(&mut self) -> Option<u32> {
        (self.rng.u8(..3) == 0).then(|| self.rng.u32(..MESSAGES))
    }

    fn send(&mut self) -> Step {
        Step::Send { sink: self.rng.u32(..SINKS), refuses: self.refusal() }
    }

    fn steps(&mut self, depth: u32) -> Vec<Step> {
        (0..self.rng.u32(1..=2)).map(|_| self.step(depth)).collect()
    }

    /// A new route, or one that is finished, so that no route calls itself.
    fn route(&mut self, depth: u32) -> usize {
        if !self.called.is_empty() && self.rng.u8(..3) == 0 {
            return self.rng.usize(..self.called.len());
        }
        let head = if depth < MAX_DEPTH && !self.reads_partition && self.rng.u8(..4) == 0 {
            Head::DeadLetter(self.route(MAX_DEPTH))
        } else {
            self.one_of(&[Head::Plain, Head::Plain, Head::Threads, Head::Window])
        };
        let steps = self.steps(depth);
        self.called.push((head, steps));
        self.called.len() - 1
    }

    fn step(&mut self, depth: u32) -> Step {
        use BlockKind::{Filter, Loop, Multicast, Timeout, Try};
        use ConsumerKind::{KeepsKeyOnFailure, Lazy, Plain, SkipsInFlight};
        use Operation::{Get, GetAndRemove, Pop, Push, Set};
        let key = self.rng.usize(..2);
        // A message that comes again would read what it has stored itself.
        let has_payloads = !self.reads_partition;
        match self.rng.u8(..if depth < MAX_DEPTH { 13 } else { 6 }) {
            0..=1 if has_payloads => {
                Step::ClaimCheck(self.one_of(&[Set, Set, Get, Get, GetAndRemove, Push, Pop]), key)
            }
            2 if has_payloads && self.rng.bool() => Step::Consume(key),
            2 if has_payloads => Step::Ticket(key, Box::new(self.send())),
            0..=5 => self.send(),
            6..=7 => {
                let kind = self.one_of(&[Plain, Plain, Lazy, KeepsKeyOnFailure, SkipsInFlight]);
                Step::Consumer(kind, key, self.steps(depth + 1))
            }
            8..=9 => {
                let parallel = self.rng.bool();
                let kinds = [Filter(0), Filter(1), Timeout, Loop, Try, Multicast { parallel }];
                Step::Block(self.one_of(&kinds), self.steps(depth + 1))
            }
            _ => {
                let kinds = [CallKind::To, CallKind::To, CallKind::Enrich, CallKind::RecipientList];
                Step::Call(self.one_of(&kinds), self.route(depth + 1))
            }
        }
    }
}
