//! What has happened so far, for the terminal and the summary.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const REDRAW_EVERY: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub read: u64,
    pub written: u64,
    pub duplicates: u64,
    pub rejected: u64,
    pub kinds_of_event: usize,
}

pub struct Progress(Mutex<State>);

struct State {
    tally: Tally,
    events: HashSet<String>,
    has_given_up: bool,
    screen: Box<dyn Write + Send>,
    /// `None` unless the screen is a terminal.
    next_draw: Option<Instant>,
}

impl Progress {
    pub fn on_standard_error() -> Self {
        Self::new(io::stderr(), io::stderr().is_terminal())
    }

    pub fn new(screen: impl Write + Send + 'static, is_terminal: bool) -> Self {
        Self(Mutex::new(State {
            tally: Tally::default(),
            events: HashSet::new(),
            has_given_up: false,
            screen: Box::new(screen),
            next_draw: is_terminal.then(Instant::now),
        }))
    }

    pub fn update(&self, change: impl FnOnce(&mut Tally)) {
        let State { tally, screen, next_draw, .. } = &mut *self.0.lock();
        change(tally);
        if let Some(due) = next_draw.as_mut().filter(|due| **due <= Instant::now()) {
            *due = Instant::now() + REDRAW_EVERY;
            _ = write!(screen, "{CLEAR_LINE}{} read, {} written", tally.read, tally.written);
        }
    }

    pub fn saw_event(&self, event: String) {
        let mut state = self.0.lock();
        state.tally.kinds_of_event += usize::from(state.events.insert(event));
    }

    pub fn reject(&self, line: u64, problem: &str) {
        let mut state = self.0.lock();
        state.tally.rejected += 1;
        state.clear_line();
        _ = writeln!(state.screen, "line {line}: {problem}");
    }

    /// Nothing more can be written, so nothing more should be read.
    pub fn give_up(&self) {
        self.0.lock().has_given_up = true;
    }

    pub fn has_given_up(&self) -> bool {
        self.0.lock().has_given_up
    }

    pub fn finish(&self) -> Tally {
        let mut state = self.0.lock();
        state.clear_line();
        state.tally
    }
}

impl State {
    fn clear_line(&mut self) {
        if self.next_draw.is_some() {
            _ = write!(self.screen, "{CLEAR_LINE}");
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { read, written, duplicates, rejected, kinds_of_event } = self;
        write!(
            f,
            "{read} read: {written} written, {duplicates} duplicates, {rejected} rejected; \
             {kinds_of_event} kinds of event"
        )
    }
}
