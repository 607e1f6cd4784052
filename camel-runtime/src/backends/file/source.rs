//! Polling a folder, and deciding when each file is whole.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep_until};

use super::claim::Claim;
use super::scan::{Globs, Scan, Scanner};
use super::{File, Stamp, blocking};
use crate::backend::{log, quoted};
use crate::{BoxError, Intake, LogLevel, Setting, Setup, Source};

/// The upper limit on `prefetch`. Each unsettled file holds a file descriptor.
const MAX_PREFETCH: usize = 50_000;

pub(super) struct Inbox {
    uri: String,
    pub(super) scanner: Scanner,
    /// Where a file goes on success, or `None` if it is deleted.
    pub(super) done: Option<PathBuf>,
    pub(super) failed: PathBuf,
    pub(super) max_body: usize,
    poll: Duration,
    stable_for: Duration,
    room: Arc<Semaphore>,
    files: Mutex<HashMap<PathBuf, State>>,
    all_settled: Notify,
    held: Mutex<usize>,
}

#[derive(Clone, Copy)]
enum State {
    /// The file may be taken from this time on, if its stamp is unchanged.
    Waiting(Stamp, Instant),
    Taken,
    /// The file's exchange has settled. If the file is still there it was handed back, and waits
    /// until this time.
    Returned(Instant),
    Stuck(Stamp),
}

impl Inbox {
    pub(super) fn describe(&self, path: &Path) -> String {
        format!("{} in `{}`", quoted(&path.to_string_lossy()), self.uri)
    }

    pub(super) fn note_taken(&self, path: &Path) {
        self.files.lock().insert(path.to_owned(), State::Taken);
        *self.held.lock() += 1;
    }

    pub(super) fn note_settled(&self, path: &Path, stuck: Option<Stamp>) {
        let state = stuck.map_or(State::Returned(Instant::now() + self.poll), State::Stuck);
        self.files.lock().insert(path.to_owned(), state);
        let mut held = self.held.lock();
        *held -= 1;
        if *held == 0 {
            self.all_settled.notify_one();
        }
    }

    /// Updates each file's state from a scan. It returns the files that may be taken now, and when
    /// the next one may be.
    fn update_states(
        &self,
        found: Vec<(PathBuf, Stamp)>,
    ) -> (Vec<(PathBuf, Stamp)>, Option<Instant>) {
        let mut files = self.files.lock();
        let now = Instant::now();
        let mut before = std::mem::take(&mut *files);
        let mut ready = Vec::new();
        let mut next = None::<Instant>;
        for (path, stamp) in found {
            let state = match before.remove(&path) {
                Some(State::Taken) => State::Taken,
                Some(same @ (State::Waiting(was, _) | State::Stuck(was))) if was == stamp => same,
                Some(State::Returned(due)) => State::Waiting(stamp, due.max(now + self.stable_for)),
                _ => State::Waiting(stamp, now + self.stable_for),
            };
            match state {
                State::Waiting(_, due) if due <= now => ready.push((path.clone(), stamp)),
                State::Waiting(_, due) => next = Some(next.map_or(due, |next| next.min(due))),
                _ => {}
            }
            files.insert(path, state);
        }
        files.extend(before.into_iter().filter(|(_, state)| matches!(state, State::Taken)));
        (ready, next)
    }
}

impl File {
    fn resolve_inbox(&self, setup: &mut Setup) -> Result<Inbox, BoxError> {
        let text = |given: &Option<Setting<String>>| setup.optional(given.as_ref());
        let globs = |option: &str, given| -> Result<_, BoxError> {
            let globs = text(given)?.map(|list| Globs::parse(&list)).transpose();
            Ok(globs.map_err(|problem| format!("`{option}` is not a list of globs: {problem}"))?)
        };
        let include = globs("include", &self.include)?;
        let exclude = globs("exclude", &self.exclude)?;
        let ready_suffix = text(&self.ready_suffix)?;
        let move_to = text(&self.move_to)?;
        if ready_suffix.as_ref().is_some_and(|end| end.is_empty() || end.contains(['/', '\\'])) {
            return Err("`ready_suffix` is the end of a name, such as `.ready`".into());
        }
        let poll = self.poll.resolve_duration(setup)?;
        let prefetch = self.prefetch.resolve(setup)?;
        if poll.is_zero() {
            return Err("`poll` must be at least 1ms".into());
        }
        if !(1..=MAX_PREFETCH).contains(&prefetch) {
            return Err(format!("`prefetch` must be from 1 to {MAX_PREFETCH}").into());
        }
        let deletes = self.delete.resolve(setup)?;
        if deletes && move_to.is_some() {
            return Err("`delete=true` leaves nothing for `move_to`; choose one".into());
        }

        let folder = self.make_folder(setup)?;
        let done = (!deletes)
            .then(|| make_move_folder(&folder, "move_to", move_to.as_deref().unwrap_or(".done")))
            .transpose()?;
        let failed = make_move_folder(&folder, "move_failed", &self.move_failed.resolve(setup)?)?;
        setup.declare_prefetch(prefetch);
        Ok(Inbox {
            uri: self.address(),
            scanner: Scanner {
                folder,
                include,
                exclude,
                recursive: self.recursive.resolve(setup)?,
                sort_by: self.sort_by.resolve(setup)?,
                ready_suffix,
                skipped: done.iter().chain([&failed]).cloned().collect(),
            },
            done,
            failed,
            max_body: self.max_body.resolve_size(setup)?,
            poll,
            stable_for: self.stable_for.resolve_duration(setup)?,
            room: Arc::new(Semaphore::new(prefetch)),
            files: Mutex::default(),
            all_settled: Notify::new(),
            held: Mutex::default(),
        })
    }
}

/// Creates the folder of `move_to` or `move_failed`, and checks that files can be renamed into it.
fn make_move_folder(folder: &Path, option: &str, given: &str) -> Result<PathBuf, String> {
    let check = || {
        fs::create_dir_all(folder.join(given))?;
        let place = folder.join(given).canonicalize()?;
        if place == folder {
            return Err(io::Error::other("it is the source's own folder"));
        }
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            if place.metadata()?.dev() != folder.metadata()?.dev() {
                return Err(io::Error::other("it is on another file system"));
            }
        }
        Ok(place)
    };
    check().map_err(|error| format!("cannot use the folder of `{option}`: {error}"))
}

#[diagnostic::do_not_recommend]
impl Source for File {
    fn uri(&self) -> String {
        self.address()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let inbox = self.resolve_inbox(setup)?;
        self.inbox.set(Some(Arc::new(inbox)));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let inbox = self.inbox.get()?;
        let mut reported = HashSet::new();
        loop {
            // This is read before the scan, since a file that is held now may be handed back before
            // the scan ends.
            let was_idle = *inbox.held.lock() == 0;
            let scanning = Arc::clone(inbox);
            let Scan { files, mut faults } = blocking(move || scanning.scanner.scan()).await?;
            let (ready, next) = inbox.update_states(files);
            let mut is_drained = was_idle && next.is_none();
            for (path, stamp) in ready {
                let room = Arc::clone(&inbox.room).acquire_owned().await?;
                let owner = Arc::clone(inbox);
                let name = path.clone();
                match blocking(move || Claim::take(owner, name, stamp, room)).await {
                    Ok(None) => is_drained = false,
                    Ok(Some(claim)) => {
                        is_drained = false;
                        intake.deliver(claim.message(), claim).await?;
                    }
                    Err(error) => faults.push((path, error)),
                }
            }
            reported = report(inbox, faults, &reported);
            let stuck = || {
                inbox.files.lock().values().filter(|state| matches!(state, State::Stuck(_))).count()
            };
            self.left_over.send_replace(is_drained.then(|| reported.len() + stuck()));

            let poll = Instant::now() + inbox.poll;
            tokio::select! {
                biased;
                () = intake.stopping() => return Ok(()),
                () = sleep_until(next.map_or(poll, |next| next.min(poll))) => {}
                () = inbox.all_settled.notified() => {}
            }
        }
    }
}

/// Logs the faults that the last scan did not have, and returns the paths of all faults.
fn report(
    inbox: &Inbox,
    faults: Vec<(PathBuf, io::Error)>,
    known: &HashSet<PathBuf>,
) -> HashSet<PathBuf> {
    for (path, error) in faults.iter().filter(|(path, _)| !known.contains(path)) {
        let name = inbox.describe(path);
        log(
            LogLevel::Error,
            None,
            format_args!("cannot read {name}, and will keep trying: {error}"),
        );
    }
    faults.into_iter().map(|(path, _)| path).collect()
}
