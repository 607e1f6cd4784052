//! Polling a folder, and giving its files to the route.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use super::claim::Claim;
use super::scan::{Globs, Scanner};
use super::tracker::{Due, Tracker};
use super::volume::Volume;
use super::{File, Stamp, blocking, is_exhaustion};
use crate::backend::disk::FileId;
use crate::backend::polling::PollOptions;
use crate::backend::{
    Labels, RedeliveryDelay, SourceMonitor, StubDelivery, StubReading, add_missing, now,
    resolve_charset,
};
use crate::{BoxError, Headers, Intake, Setting, Setup, Source};

/// While the route is busy, the wait between scans is at least this many times as long as a scan.
const REST_PER_SCAN: u32 = 20;

pub(super) struct Inbox {
    pub(super) uri: Arc<str>,
    pub(super) scanner: Scanner,
    pub(super) tracker: Tracker,
    /// Where a file goes on success, or `None` if it is deleted.
    pub(super) done: Option<PathBuf>,
    pub(super) failed: PathBuf,
    pub(super) max_body: usize,
    pub(super) labels: Labels,
    poll: Duration,
    room: Arc<Semaphore>,
}

impl Inbox {
    /// Tries the moves that have failed again, and scans the folder.
    async fn scan(self: &Arc<Self>) -> Due {
        let inbox = Arc::clone(self);
        let scan = blocking(move || {
            for planned in inbox.tracker.unmoved() {
                inbox.tracker.note_retried(&planned.path, planned.retry(&inbox.scanner));
            }
            inbox.scanner.scan()
        });
        let due = self.tracker.note_scan(scan.await);
        self.tracker.report();
        due
    }

    /// Gives the route each of these files that it can take. It returns whether there was one.
    async fn deliver(
        self: &Arc<Self>,
        files: Vec<(PathBuf, Stamp)>,
        intake: &Intake,
    ) -> Result<bool, BoxError> {
        let mut has_delivered = false;
        for (path, stamp) in files {
            let room = Arc::clone(&self.room).acquire_owned().await?;
            let inbox = Arc::clone(self);
            let name = path.clone();
            match blocking(move || Claim::take(inbox, name, stamp, room)).await {
                Ok(Some(claim)) => {
                    has_delivered = true;
                    intake.deliver(claim.message(), claim).await?;
                }
                // The files after this one would fail too, or else overtake it.
                Err(error) if is_exhaustion(&error) => {
                    self.tracker.note_not_taken(&path, Some(error));
                    break;
                }
                not_taken => self.tracker.note_not_taken(&path, not_taken.err()),
            }
        }
        self.tracker.report();
        Ok(has_delivered)
    }

    /// Keeps the health report true while the route takes long over the files of one scan.
    async fn keep_scanning(self: &Arc<Self>, mut scan_time: Duration) -> std::convert::Infallible {
        loop {
            sleep(SourceMonitor::SAMPLE_INTERVAL.max(self.poll).max(scan_time * REST_PER_SCAN))
                .await;
            let began = Instant::now();
            self.scan().await;
            scan_time = began.elapsed();
        }
    }
}

impl File {
    fn resolve_inbox(&self, setup: &mut Setup) -> Result<Inbox, BoxError> {
        let PollOptions { repository, namespace, lease, .. } = &self.polling;
        if repository.is_some() || namespace.is_some() || lease.is_some() {
            return Err("`repository`, `namespace` and `lease` are for `keep=true`".into());
        }
        let (poll, prefetch) = self.polling.pace(setup)?;
        let move_to = setup.optional(self.move_to.as_ref())?;
        let move_failed = setup.optional(self.move_failed.as_ref())?;
        let deletes = self.delete.resolve(setup)?;
        if deletes && move_to.is_some() {
            return Err("`delete=true` leaves nothing for `move_to`; choose one".into());
        }

        let mut scanner = self.resolve_scanner(Self::make_folder, setup)?;
        let folder = &scanner.folder;
        let done = (!deletes)
            .then(|| make_move_folder(folder, "move_to", move_to.as_deref().unwrap_or(".done")))
            .transpose()?;
        let failed =
            make_move_folder(folder, "move_failed", move_failed.as_deref().unwrap_or(".failed"))?;
        scanner.skipped = done.iter().chain([&failed]).cloned().collect();
        let uri = Arc::from(self.address());
        let stable_for = self.stable_for.resolve_duration(setup)?;
        let delay = RedeliveryDelay(poll);
        Ok(Inbox {
            tracker: Tracker::new(Arc::clone(&uri), setup.monitor(), delay, stable_for),
            uri,
            scanner,
            done,
            failed,
            max_body: self.max_body.resolve_size(setup)?,
            labels: self.resolve_labels(setup)?,
            poll,
            room: Arc::new(Semaphore::new(prefetch)),
        })
    }

    /// `find_folder` is called once the options have passed, since it may make the folder.
    pub(super) fn resolve_scanner(
        &self,
        find_folder: impl FnOnce(&Self, &Setup) -> Result<PathBuf, BoxError>,
        setup: &Setup,
    ) -> Result<Scanner, BoxError> {
        let text = |given: &Option<Setting<String>>| setup.optional(given.as_ref());
        let globs = |option: &str, given| -> Result<_, BoxError> {
            let globs = text(given)?.map(|list| Globs::parse(&list)).transpose();
            Ok(globs.map_err(|problem| format!("`{option}` is not a list of globs: {problem}"))?)
        };
        let include = globs("include", &self.include)?;
        let exclude = globs("exclude", &self.exclude)?;
        let ready_suffix = text(&self.ready_suffix)?;
        if ready_suffix.as_ref().is_some_and(|end| end.is_empty() || end.contains(['/', '\\'])) {
            return Err("`ready_suffix` is the end of a name, such as `.ready`".into());
        }
        let folder = find_folder(self, setup)?;
        Ok(Scanner {
            volume: Volume::of(&folder),
            folder,
            include,
            exclude,
            recursive: self.recursive.resolve(setup)?,
            sort_by: self.sort_by.resolve(setup)?,
            ready_suffix,
            skipped: Vec::new(),
        })
    }

    pub(super) fn resolve_labels(&self, setup: &Setup) -> Result<Labels, BoxError> {
        Ok(Labels {
            charset: resolve_charset(self.charset.as_ref(), setup)?,
            max_unpacked: self.max_unpacked.resolve_size(setup)?,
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
        if FileId::from(&place.metadata()?).device != FileId::from(&folder.metadata()?).device {
            return Err(io::Error::other("it is on another file system"));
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
        let keeps = self.polling.keep.resolve(setup)?;
        let kept = keeps.then(|| self.resolve_kept(setup)).transpose()?;
        self.kept.set(kept);
        if keeps {
            return Ok(());
        }
        let inbox = self.resolve_inbox(setup)?;
        self.inbox.set(Some(Arc::new(inbox)));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let reading = self.polling.for_stub(setup)?;
        setup.read_stub(StubReading { add_headers: add_stub_headers, ..reading });
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        if let Ok(kept) = self.kept.get() {
            kept.run(&intake, |count| _ = self.left_over.send_replace(count)).await;
            return Ok(());
        }
        let inbox = self.inbox.get()?;
        loop {
            // This is read before the scan, since a file that is held now may be handed back before
            // the scan ends.
            let was_idle = inbox.tracker.is_idle();
            let began = Instant::now();
            let Due { files, next } = inbox.scan().await;
            let has_delivered = tokio::select! {
                biased;
                has_delivered = inbox.deliver(files, &intake) => has_delivered?,
                never = inbox.keep_scanning(began.elapsed()) => match never {},
            };
            let is_quiet = was_idle && !has_delivered;
            self.left_over.send_replace(inbox.tracker.left_over().filter(|_| is_quiet));

            let poll = Instant::now() + inbox.poll;
            tokio::select! {
                biased;
                () = intake.stopping() => return Ok(()),
                () = sleep_until(next.map_or(poll, |next| next.min(poll))) => {}
                () = inbox.tracker.all_settled() => {}
            }
        }
    }
}

/// The headers that the test has not given are those of a file that was written just now.
fn add_stub_headers(delivery: &StubDelivery<'_>, headers: &mut Headers) {
    let name = headers.parse("CamelFileName").unwrap_or_else(|_| delivery.key_or_number());
    add_missing(headers, "CamelFileNameOnly", name.rsplit('/').next());
    add_missing(headers, "CamelFileName", name);
    add_missing(headers, "CamelFileLength", delivery.length);
    add_missing(headers, "CamelFileLastModified", now().ok().map(jiff::Timestamp::as_millisecond));
}
