//! `file:` endpoints.

mod appending;
mod body;
mod claim;
mod csv_header;
mod entry;
mod escape;
mod kept;
mod moving;
mod name;
mod read_folder;
mod reading;
mod scan;
mod sink;
mod source;
mod stamp;
mod tracker;
mod unfinished;
mod volume;
mod writing;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use self::stamp::Stamp;
use crate::backend::polling::{PollOptions, Poller};
use crate::backend::{Resolved, uri_options, uri_words};
use crate::endpoint::Template;
use crate::{BoxError, CamelError, Setting, Setup};

/// `file:FOLDER`: the files of a folder as messages, or messages as files. Each method is the URI
/// option of its name.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let route = route! {
///     from("file:data/in?include=*.csv").to("file:data/out?file_name=${header.CamelFileName}")
/// };
/// ```
#[derive(Clone, Debug)]
#[allow(clippy::struct_field_names)]
pub struct File {
    folder: Setting<PathBuf>,
    include: Option<Setting<String>>,
    exclude: Option<Setting<String>>,
    recursive: Setting<bool>,
    sort_by: Setting<SortBy>,
    polling: PollOptions,
    stable_for: Setting<Duration>,
    ready_suffix: Option<Setting<String>>,
    delete: Setting<bool>,
    move_to: Option<Setting<String>>,
    move_failed: Option<Setting<String>>,
    max_body: Setting<usize>,
    max_unpacked: Setting<usize>,
    charset: Option<Setting<String>>,
    file_name: Option<Template>,
    if_exists: Setting<IfExists>,
    /// Set once the source is drained, to the number of files that it could not read or move.
    left_over: watch::Sender<Option<usize>>,
    inbox: Resolved<Arc<source::Inbox>>,
    kept: Resolved<Poller<kept::KeptFolder>>,
    outbox: Resolved<sink::Output>,
    stubbed: Resolved<(PathBuf, sink::FileName)>,
}

uri_words! {
    /// The order in which a `file:` source takes the files that are ready.
    SortBy {
        /// By path.
        Name,
        /// Oldest first.
        Modified,
    }
}

uri_words! {
    /// What a `file:` sink does about a file that is there already.
    IfExists {
        /// Replaces it.
        Overwrite,
        /// Adds to its end.
        Append,
        /// Leaves it, and fails the exchange.
        Fail,
        /// Leaves it, and succeeds.
        Ignore,
    }
}

impl File {
    /// The endpoint `file:folder`. `start()` makes the folder if it is missing, except for
    /// `keep` and `poll_enrich`, which only read.
    pub fn new(folder: impl Into<Setting<PathBuf>>) -> Self {
        Self {
            folder: folder.into(),
            include: None,
            exclude: None,
            recursive: false.into(),
            sort_by: SortBy::Name.into(),
            polling: PollOptions::polling_every(Duration::from_millis(500)),
            stable_for: Duration::from_secs(1).into(),
            ready_suffix: None,
            delete: false.into(),
            move_to: None,
            move_failed: None,
            max_body: (64 << 20).into(),
            max_unpacked: (1 << 30).into(),
            charset: None,
            file_name: None,
            if_exists: IfExists::Overwrite.into(),
            left_over: watch::Sender::new(None),
            inbox: Resolved::pending(),
            kept: Resolved::pending(),
            outbox: Resolved::pending(),
            stubbed: Resolved::pending(),
        }
    }

    uri_options! {
        /// Source: globs, with commas between, of the files to take. The default is all but
        /// unfinished transfers and lock files, which a glob must name, as `*.tmp` does.
        include: String;
        /// Source: globs of the files and folders to leave.
        exclude: String;
        /// Source: whether to look in subfolders. The default is false.
        recursive: bool;
        /// Source: the default is `Name`.
        sort_by: SortBy;
        /// Source: the wait between scans, and the first wait of a file in an outage. The default is
        /// 500 ms.
        poll in polling: Duration;
        /// Source: how long a file must be seen unchanged before it is taken. The default is a second.
        stable_for: Duration;
        /// Source: takes a file only once there is one with its name and this suffix.
        ready_suffix: String;
        /// Source: whether a file that has succeeded is deleted, not moved. The default is false.
        delete: bool;
        /// Source: where a file that has succeeded goes. The default is `.done`, inside the folder.
        move_to: String;
        /// Source: where a file that has failed goes. The default is `.failed`, inside the folder.
        move_failed: String;
        /// Source: whether files stay where they are, and are remembered in `repository`. The
        /// default is false.
        keep in polling: bool;
        /// Source: the idempotent repository of `keep`.
        repository in polling: String;
        /// Source: what that repository knows the folder by. The default is its path, as it is given.
        namespace in polling: String;
        /// Source: how long others wait for a kept file whose process has died. The default is 30 s.
        lease in polling: Duration;
        /// Source: the most files that are taken and not settled. The default is 100.
        prefetch in polling: usize;
        /// Source: the most bytes of a file that a step may load. The default is 64 MiB.
        max_body: usize;
        /// Source: the most bytes that a `.gz` file may unpack to. The default is 1 GiB.
        max_unpacked: usize;
        /// Source: the encoding of files that have no byte-order mark. By default each step decides.
        charset: String;
        /// Sink: the default is `Overwrite`.
        if_exists: IfExists;
    }

    /// Sink: the file's path within the folder. The default is the exchange's id.
    #[must_use]
    pub fn file_name(self, file_name: impl Into<Template>) -> Self {
        Self { file_name: Some(file_name.into()), ..self }
    }

    /// Ends when this source, or a clone of it, finds that every file has been taken and has
    /// settled. For a batch job, give it to [`run_until`](crate::CamelContext::run_until).
    ///
    /// # Errors
    /// If it has had to leave files that it cannot read or move, or kept files that have failed. The
    /// log names them.
    pub fn drained(&self) -> impl Future<Output = Result<(), CamelError>> + Send + use<> {
        let mut left_over = self.left_over.subscribe();
        let uri = self.address();
        let verb = if self.polling.repository.is_some() { "processed" } else { "moved" };
        async move {
            match left_over.wait_for(Option::is_some).await.map(|count| *count) {
                Ok(Some(0)) => Ok(()),
                Ok(count) => Err(CamelError::from_endpoint(
                    &uri,
                    format!("{} files could not be read or {verb}", count.unwrap_or_default())
                        .into(),
                )),
                Err(_) => Err(CamelError::NotRunning),
            }
        }
    }

    fn make_folder(&self, setup: &Setup) -> Result<PathBuf, BoxError> {
        let folder = self.folder.resolve_address("file", setup)?;
        std::fs::create_dir_all(folder).map_err(|error| self.unusable_folder(&error))?;
        self.find_folder(setup)
    }

    /// For an endpoint that only reads. If it made the folder, a misspelt path or a volume that is
    /// not mounted would look like a folder with no files.
    fn find_folder(&self, setup: &Setup) -> Result<PathBuf, BoxError> {
        let folder = self.folder.resolve_address("file", setup)?;
        folder.canonicalize().map_err(|error| self.unusable_folder(&error))
    }

    fn unusable_folder(&self, error: &io::Error) -> BoxError {
        format!("cannot use the folder of `{}`: {error}", self.address()).into()
    }

    fn address(&self) -> String {
        format!("file:{}", self.folder.shown())
    }
}

/// Whether the process or the system has run out of descriptors or memory.
fn is_exhaustion(error: &io::Error) -> bool {
    // `ErrorKind` has no name for these. Their numbers are the same on Linux, macOS and the BSDs.
    const ENFILE: i32 = 23;
    const EMFILE: i32 = 24;
    error.kind() == io::ErrorKind::OutOfMemory
        || cfg!(unix) && matches!(error.raw_os_error(), Some(ENFILE | EMFILE))
}

/// Whether the entry's own mode, name or depth explains the error. Such an entry, as `lost+found`
/// is, does not make the source unready.
fn is_fault_of_entry(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidFilename)
}

/// Turns "not found" into `None`.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Runs `work` on a blocking thread. It runs to its end even if the future is dropped.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
