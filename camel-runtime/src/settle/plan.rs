//! What settling will do, decided from the ledger and the outcome alone. Nothing here has an effect.

use tokio::sync::oneshot;

use super::keys::Progress;
use super::ledger::Pending;
use crate::CamelError;
use crate::engine::task::BoxFuture;

/// How an exchange ended, with what settling needs to act on that.
pub(crate) enum Outcome {
    Succeeded,
    Handled(Handled),
    Failed(CamelError),
}

/// A policy has dealt with the exchange's error, so its source will not hear of it.
#[derive(Default)]
pub(crate) struct Handled {
    pub(crate) dead_letter: Option<DeadLetter>,
}

pub(crate) struct DeadLetter {
    pub(crate) send: SendDeadLetter,
    /// Whether it goes to another route of this process, through `direct:`.
    pub(crate) enters_route: bool,
}

/// Its argument is told if the dead letter has joined a batch, and now waits for that.
type SendDeadLetter = Box<
    dyn FnOnce(oneshot::Sender<()>) -> BoxFuture<'static, Result<(), CamelError>> + Send + Sync,
>;

/// The kind of an [`Outcome`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Succeeded,
    Handled,
    Failed,
}

/// The stages of settling, in their order: payloads, dead letter, keys, source, deletions.
///
/// Each stage makes the next safe. A payload is back before a dead letter or a duplicate can ask
/// for it. A key is done, or a dead letter is sent, before the source forgets the message. A payload
/// is deleted only when no redelivery can need it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) undo: Undo,
    /// The route that gets the dead letter may claim the same keys, and must not wait for them.
    pub(super) settles_keys_first: bool,
    /// What [`key_action`] is given for each key.
    pub(super) ending: Ending,
    /// Whether the payloads that were read are deleted, if the keys and the source go well.
    pub(super) deletes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Undo {
    Nothing,
    Abandoned,
    All { comes_again: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeyAction {
    Confirm,
    Release,
    Nothing,
}

pub(super) fn plan(pending: Option<&Pending>, outcome: &Outcome) -> Plan {
    let (ending, dead_letter) = match outcome {
        Outcome::Succeeded => (Ending::Succeeded, None),
        Outcome::Handled(handled) => (Ending::Handled, handled.dead_letter.as_ref()),
        Outcome::Failed(_) => (Ending::Failed, None),
    };
    let undo = match (pending, ending) {
        (Some(pending), Ending::Succeeded) if pending.has_abandoned => Undo::Abandoned,
        (None, _) | (_, Ending::Succeeded) => Undo::Nothing,
        (Some(_), _) => Undo::All { comes_again: ending == Ending::Failed },
    };
    Plan {
        undo,
        settles_keys_first: dead_letter.is_some_and(|dead_letter| dead_letter.enters_route),
        ending,
        deletes: ending == Ending::Succeeded
            && pending.is_some_and(|pending| pending.payloads.has_deletions()),
    }
}

/// `confirms_failure` says whether a key whose work failed is done all the same. That is so under
/// `remove_on_failure = false`, unless its lease is lost: it is then the new owner's to confirm.
#[inline]
pub(super) fn key_action(progress: Progress, ending: Ending, confirms_failure: bool) -> KeyAction {
    match progress {
        Progress::Confirmed | Progress::Released => KeyAction::Nothing,
        Progress::Due => KeyAction::Confirm,
        Progress::Finished if ending == Ending::Succeeded => KeyAction::Confirm,
        Progress::Working | Progress::Failed | Progress::Finished if confirms_failure => {
            KeyAction::Confirm
        }
        Progress::Claiming | Progress::Working | Progress::Failed | Progress::Finished => {
            KeyAction::Release
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dead_letter(enters_route: bool) -> Outcome {
        let send: SendDeadLetter = Box::new(|_| Box::pin(async { Ok(()) }));
        Outcome::Handled(Handled { dead_letter: Some(DeadLetter { send, enters_route }) })
    }

    #[test]
    fn only_a_success_keeps_what_was_done_to_payloads() {
        let pending = Pending::default();
        let undo = |outcome| plan(Some(&pending), &outcome).undo;
        assert_eq!(undo(Outcome::Succeeded), Undo::Nothing);
        assert_eq!(undo(dead_letter(false)), Undo::All { comes_again: false });
        assert_eq!(undo(Outcome::Failed(CamelError::Cancelled)), Undo::All { comes_again: true });
    }

    #[test]
    fn a_success_undoes_what_was_abandoned() {
        let pending = Pending { has_abandoned: true, ..Pending::default() };
        assert_eq!(plan(Some(&pending), &Outcome::Succeeded).undo, Undo::Abandoned);
    }

    #[test]
    fn keys_wait_for_the_dead_letter_unless_it_enters_a_route() {
        assert!(!plan(None, &dead_letter(false)).settles_keys_first);
        assert!(plan(None, &dead_letter(true)).settles_keys_first);
    }

    #[test]
    fn a_key_is_confirmed_only_if_its_block_and_its_exchange_ended_well() {
        for ending in [Ending::Succeeded, Ending::Handled, Ending::Failed] {
            let is_confirmed = |progress| key_action(progress, ending, false) == KeyAction::Confirm;
            assert_eq!(is_confirmed(Progress::Finished), ending == Ending::Succeeded);
            assert!(is_confirmed(Progress::Due));
            assert!(![Progress::Working, Progress::Failed].into_iter().any(is_confirmed));
            assert_eq!(key_action(Progress::Claiming, ending, true), KeyAction::Release);
        }
    }
}
