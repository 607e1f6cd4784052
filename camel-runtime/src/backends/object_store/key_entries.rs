//! The entries of one key, and taking one atomically with nothing but a conditional put.
//!
//! An entry's marker is an object with the entry's name and the suffix `.taken`. Whoever creates it
//! has taken the entry. A taker checks that the entry exists after creating the marker, and deletes
//! the entry before the marker. So a late taker finds no entry.

use std::io::ErrorKind;

use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, PutPayload, Result};

use super::entry::Name;
use super::folder::Unchanged;
use super::unless_gone;
use crate::LeaseOwner;

pub(super) const TAKEN: &str = ".taken";

pub(super) struct KeyEntries<'a> {
    pub(super) store: &'a dyn ObjectStore,
    pub(super) folder: Path,
}

pub(super) struct Entry {
    pub(super) name: Name,
    pub(super) is_taken: bool,
}

/// The failure of a call that writes.
pub(super) struct WriteError {
    pub(super) error: Error,
    /// Whether the store is known to be as it was before the call.
    pub(super) had_no_effect: bool,
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self { had_no_effect: was_refused(&error), error }
    }
}

/// Whether a request was refused at its only attempt. After a retry nothing is known, since an
/// earlier attempt may have been carried out. The client tells of retries only in its text.
fn was_refused(error: &Error) -> bool {
    use ErrorKind::{ConnectionRefused, PermissionDenied, ReadOnlyFilesystem};
    let is_refusal =
        matches!(error, Error::PermissionDenied { .. } | Error::Unauthenticated { .. })
            || matches!(error, Error::Generic { source, .. } if source.is::<Unchanged>())
            || has_io_source(error, &[ConnectionRefused, PermissionDenied, ReadOnlyFilesystem]);
    is_refusal && !error.to_string().contains(" retries, max_retries")
}

fn has_io_source(error: &Error, kinds: &[ErrorKind]) -> bool {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
        .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
        .any(|cause| kinds.contains(&cause.kind()))
}

impl KeyEntries<'_> {
    fn path(&self, name: &Name, suffix: &str) -> Path {
        self.folder.clone().join(format!("{name}{suffix}"))
    }

    /// Lists the entries, oldest first.
    pub(super) async fn entries(&self) -> Result<Vec<Entry>> {
        let objects: Vec<_> = unless_gone(self.store.list(Some(&self.folder)).try_collect().await)?
            .unwrap_or_default();
        let names = || objects.iter().filter_map(|object| object.location.filename());
        let taken: Vec<Name> =
            names().filter_map(|name| Name::parse(name.strip_suffix(TAKEN)?)).collect();
        let mut entries: Vec<Entry> = names()
            .filter_map(Name::parse)
            .map(|name| Entry { is_taken: taken.contains(&name), name })
            .collect();
        entries.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Ok(entries)
    }

    pub(super) async fn write(&self, name: &Name, stored: PutPayload) -> Result<(), WriteError> {
        Ok(self.put(&self.path(name, ""), stored, PutMode::Overwrite).await?)
    }

    /// Puts an object, with retries if its folder vanishes: a local store removes empty folders,
    /// perhaps just as one is written to.
    async fn put(&self, path: &Path, stored: PutPayload, mode: PutMode) -> Result<()> {
        let is_missing_folder = |error: &Error| {
            has_io_source(error, &[ErrorKind::NotFound, ErrorKind::AlreadyExists])
                && !matches!(error, Error::AlreadyExists { .. })
        };
        let mut tries = 0;
        loop {
            match self.store.put_opts(path, stored.clone(), mode.clone().into()).await {
                Err(error) if tries < 10 && is_missing_folder(&error) => tries += 1,
                result => return result.map(drop),
            }
        }
    }

    pub(super) async fn read(&self, name: &Name) -> Result<Option<bytes::Bytes>> {
        unless_gone(async { self.store.get(&self.path(name, "")).await?.bytes().await }.await)
    }

    /// Tries to take an entry by creating its marker. It returns true to one caller only.
    pub(super) async fn take(&self, name: &Name) -> Result<bool, WriteError> {
        let marker = self.path(name, TAKEN);
        let token = LeaseOwner::unique().to_string();
        match self.put(&marker, token.clone().into(), PutMode::Create).await {
            Ok(()) => {}
            // The put may have succeeded with its answer lost, so check whether the marker is ours.
            Err(error) => {
                let reading = async { self.store.get(&marker).await?.bytes().await };
                let Ok(held) = unless_gone(reading.await) else { return Err(error.into()) };
                if held.as_ref().is_none_or(|held| *held != token) {
                    let has_lost = held.is_some()
                        || matches!(
                            error,
                            Error::AlreadyExists { .. } | Error::Precondition { .. }
                        );
                    return if has_lost { Ok(false) } else { Err(error.into()) };
                }
            }
        }
        let is_there =
            unless_gone(self.store.head(&self.path(name, "")).await).map(|found| found.is_some());
        // A marker that stayed would hide a payload that nobody has taken.
        let is_unmarked =
            !matches!(is_there, Ok(true)) && unless_gone(self.store.delete(&marker).await).is_ok();
        is_there.map_err(|error| WriteError { error, had_no_effect: is_unmarked })
    }

    pub(super) async fn delete(&self, name: &Name, is_taken: bool) -> Result<()> {
        unless_gone(self.store.delete(&self.path(name, "")).await)?;
        if is_taken {
            unless_gone(self.store.delete(&self.path(name, TAKEN)).await)?;
        }
        Ok(())
    }
}
