//! Whose turn it is in each stage. This neither locks nor waits: its owner does both.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use smallvec::SmallVec;
use tokio::sync::OwnedSemaphorePermit;

use super::payload_keys::KeyUser;
use super::{KeyName, Slot, Stage};

pub(super) struct Line {
    /// The number of the first of `places`.
    first: u64,
    /// A place is removed only after all earlier ones, so the room that it holds bounds the line.
    places: VecDeque<Place>,
    /// One for each stage of the route, and one more for settling.
    stages: Vec<StageState>,
    /// For each key that an exchange in the line has used, that exchange.
    users: HashMap<KeyName, Arc<Slot>>,
}

struct Place {
    /// The exchange is past all stages before this.
    stage: Stage,
    waiting: Option<(Stage, Waker)>,
    keys: SmallVec<[KeyName; 1]>,
    _room: OwnedSemaphorePermit,
}

#[derive(Clone, Copy, Default)]
struct StageState {
    /// The number of the earliest exchange that is not past this stage.
    turn: u64,
    /// Whether the call that ends this stage must not overlap for now.
    is_paused: bool,
    /// How often a pause has ended.
    round: u64,
}

impl Line {
    pub(super) fn new(last: Stage) -> Self {
        let stages = vec![StageState::default(); last.0 + 2];
        Self { first: 0, places: VecDeque::new(), stages, users: HashMap::new() }
    }

    /// Adds a place at the end, and returns its number.
    pub(super) fn join(&mut self, room: OwnedSemaphorePermit) -> u64 {
        let place =
            Place { stage: Stage::FIRST, waiting: None, keys: SmallVec::new(), _room: room };
        self.places.push_back(place);
        self.first + self.places.len() as u64 - 1
    }

    pub(super) fn has_one_place(&self) -> bool {
        self.places.len() == 1
    }

    fn place(&mut self, number: u64) -> Option<&mut Place> {
        self.places.get_mut(usize::try_from(number.checked_sub(self.first)?).ok()?)
    }

    /// Notes that the exchange is past all stages before `stage`, and passes on the turns that it had.
    pub(super) fn advance(&mut self, number: u64, stage: Stage) {
        let Some(place) = self.place(number).filter(|place| place.stage < stage) else { return };
        let before = std::mem::replace(&mut place.stage, stage);
        for passed in (before.0..stage.0).map(Stage) {
            let mut turn = self.stages[passed.0].turn;
            if turn != number {
                continue;
            }
            while let Some(place) = self.place(turn) {
                if place.stage <= passed {
                    let waiting = place.waiting.take_if(|(awaited, _)| *awaited == passed);
                    if let Some((_, waker)) = waiting {
                        waker.wake();
                    }
                    break;
                }
                turn += 1;
            }
            self.stages[passed.0].turn = turn;
        }
    }

    /// Takes the exchange out of every stage. It returns the slots that the line no longer keeps, for the
    /// caller to drop outside its lock.
    pub(super) fn leave(&mut self, number: u64) -> SmallVec<[Arc<Slot>; 2]> {
        let beyond = Stage(self.stages.len());
        self.advance(number, beyond);
        let mut forgotten = SmallVec::new();
        while let Some(place) = self.places.pop_front_if(|place| place.stage == beyond) {
            for key in place.keys {
                if let Entry::Occupied(user) = self.users.entry(key)
                    && user.get().number == self.first
                {
                    forgotten.push(user.remove());
                }
            }
            self.first += 1;
        }
        forgotten
    }

    /// Whether every earlier exchange is past `stage`.
    pub(super) fn has_turn(&self, number: u64, stage: Stage) -> bool {
        self.stages[stage.0].turn >= number
    }

    pub(super) fn wake_at_turn(&mut self, number: u64, stage: Stage, waker: &Waker) {
        if let Some(place) = self.place(number) {
            place.waiting = Some((stage, waker.clone()));
        }
    }

    /// Stops the call that ends `stage` from overlapping, and wakes those who have made it.
    pub(super) fn pause(&mut self, stage: Stage) {
        if !std::mem::replace(&mut self.stages[stage.0].is_paused, true) {
            let waiting = self.places.iter().filter_map(|place| place.waiting.as_ref());
            for (_, waker) in waiting.filter(|(awaited, _)| *awaited == stage.next()) {
                waker.wake_by_ref();
            }
        }
    }

    pub(super) fn is_paused(&self, stage: Stage) -> bool {
        self.stages[stage.0].is_paused
    }

    /// Ends any pause, and returns how many have ended.
    pub(super) fn resume(&mut self, stage: Stage) -> u64 {
        let StageState { is_paused, round, .. } = &mut self.stages[stage.0];
        *round += u64::from(std::mem::take(is_paused));
        *round
    }

    /// Who has used the key: this exchange if it has, and otherwise the last to do so.
    pub(super) fn user_of(&mut self, number: u64, key: &KeyName) -> KeyUser {
        if self.place(number).is_some_and(|place| place.keys.contains(key)) {
            return KeyUser::Itself;
        }
        match self.users.get(key) {
            Some(user) if user.number < number => KeyUser::Earlier,
            Some(_) => KeyUser::Later,
            None => KeyUser::Nobody,
        }
    }

    /// Notes that `slot` uses the key, and returns an earlier exchange that has. With `replaces`, later
    /// ones will find `slot` in place of that.
    pub(super) fn use_key(
        &mut self,
        slot: &Arc<Slot>,
        key: KeyName,
        replaces: bool,
    ) -> Option<Arc<Slot>> {
        let earlier = match self.users.entry(key.clone()) {
            Entry::Occupied(user) if user.get().number >= slot.number => return None,
            Entry::Occupied(user) if !replaces => return Some(Arc::clone(user.get())),
            Entry::Occupied(mut user) => Some(user.insert(Arc::clone(slot))),
            Entry::Vacant(none) => {
                none.insert(Arc::clone(slot));
                None
            }
        };
        if let Some(place) = self.place(slot.number) {
            place.keys.push(key);
        }
        earlier
    }
}
