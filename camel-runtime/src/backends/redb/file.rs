//! Opening the file, and saying what is wrong with it.

use std::io::ErrorKind;
use std::path::Path;

use redb::{
    Builder, Database, DatabaseError, Error, ReadableDatabase, ReadableTable, TableDefinition,
};

use super::tables::Tables;
use crate::CamelError;

const FORMAT: u64 = 1;
const ABOUT: TableDefinition<'_, &str, u64> = TableDefinition::new("camel");
const CACHE: usize = 64 << 20;

pub(super) enum Fault {
    Store(Error),
    Foreign(String),
}

impl<E: Into<Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Store(error.into())
    }
}

fn builder(checks: bool) -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE).set_check_integrity_on_open(checks);
    builder
}

/// What to do if there is no store at the path.
#[derive(Clone, Copy)]
pub(super) enum IfMissing {
    Create,
    /// For reopening a store. A new, empty file would silently lose every key and payload.
    Fail,
}

/// Opens the file at an absolute path. It waits up to two seconds for a process that is just
/// closing it.
pub(super) fn open(path: &Path, if_missing: IfMissing) -> Result<Database, Fault> {
    for _ in 0..40 {
        match try_to_open(path, if_missing) {
            Err(Fault::Store(Error::DatabaseAlreadyOpen)) => {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            other => return other,
        }
    }
    try_to_open(path, if_missing)
}

fn try_to_open(path: &Path, if_missing: IfMissing) -> Result<Database, Fault> {
    // Opening for writing changes the file's header. So the file is first checked read-only, which
    // leaves a refused file untouched.
    let mut is_checked = false;
    if path.metadata().is_ok_and(|file| file.len() > 0) {
        match builder(false).open_read_only(path) {
            // The file needs recovery after a crash, which only opening it for writing can do.
            Err(DatabaseError::RepairAborted) => {}
            opened => {
                drop(opened?);
                has_our_tables(&builder(true).open_read_only(path)?)?;
                is_checked = true;
            }
        }
    }
    let database = match if_missing {
        IfMissing::Create => builder(!is_checked).create(path)?,
        IfMissing::Fail => builder(!is_checked).open(path)?,
    };
    if !has_our_tables(&database)? {
        let transaction = database.begin_write()?;
        transaction.open_table(ABOUT)?.insert("format", FORMAT)?;
        Tables::open(&transaction)?;
        transaction.commit()?;
        crate::backend::disk::sync_folder(path)?;
    }
    Ok(database)
}

/// Whether the file has our tables. It is false for a file with no tables, and an error for any
/// other file.
fn has_our_tables(database: &impl ReadableDatabase) -> Result<bool, Fault> {
    let transaction = database.begin_read()?;
    if transaction.list_tables()?.next().is_none()
        && transaction.list_multimap_tables()?.next().is_none()
    {
        return Ok(false);
    }
    let about = transaction.open_table(ABOUT).ok();
    match about.and_then(|about| Some(about.get("format").ok()??.value())) {
        Some(FORMAT) => Ok(true),
        Some(later) => Err(Fault::Foreign(format!(
            "the file has format version {later}, and this build reads version {FORMAT}; upgrade camel-runtime"
        ))),
        None => Err(Fault::Foreign("the file is the database of another program".into())),
    }
}

impl Fault {
    pub(super) fn explain(self, name: &str) -> CamelError {
        let problem = match self {
            Self::Foreign(problem) => problem,
            Self::Store(Error::DatabaseAlreadyOpen) => {
                "the file is in use; one process can have it open, once".into()
            }
            Self::Store(Error::Io(error)) => match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                    return CamelError::RepositoryFull(
                        format!("repository `{name}`: the disk is full: {error}").into(),
                    );
                }
                ErrorKind::InvalidData | ErrorKind::UnexpectedEof => {
                    format!("the file is damaged, or is not a store: {error}")
                }
                _ => error.to_string(),
            },
            Self::Store(Error::Corrupted(how)) => {
                format!("the file is damaged, or is not a store: {how}")
            }
            Self::Store(other) => other.to_string(),
        };
        CamelError::repository(name, problem)
    }
}
