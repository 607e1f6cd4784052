//! The store under both repositories. Any store with an atomic `update` could take its place.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::disk::{self, blocking};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub value: Vec<u8>,
    expires: SystemTime,
}

impl Entry {
    pub fn new(value: impl Into<Vec<u8>>, lifetime: Duration) -> Self {
        Self { value: value.into(), expires: SystemTime::now() + lifetime }
    }
}

/// A folder with a file of entries for each key. Processes on one machine may share it.
#[derive(Clone, Debug)]
pub struct Shelf {
    pub name: &'static str,
    folder: PathBuf,
}

impl Shelf {
    pub fn open(parent: &Path, name: &'static str) -> io::Result<Self> {
        let folder = parent.join(name);
        fs::create_dir_all(&folder)?;
        Ok(Self { name, folder })
    }

    /// Lets `change` read and change the key's live entries, as one atomic step.
    pub async fn update<T: Send + 'static>(
        &self,
        key: &str,
        change: impl FnOnce(&mut Vec<Entry>) -> T + Send + 'static,
    ) -> Result<T, CamelError> {
        // A key is any text of any length, which a file's name is not.
        let mut name = String::new();
        for byte in Sha256::digest(key.as_bytes()) {
            _ = write!(name, "{byte:02x}");
        }
        self.locked(move |folder| rewrite(&folder.join(name), change)).await
    }

    pub async fn update_all(&self, change: fn(&mut Vec<Entry>)) -> Result<(), CamelError> {
        self.locked(move |folder| {
            disk::list(folder)?.iter().try_for_each(|path| rewrite(path, change))
        })
        .await
    }

    async fn locked<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, CamelError> {
        let folder = self.folder.clone();
        let outcome = blocking(move || {
            let lock = fs::File::create(folder.join(".lock"))?;
            lock.lock()?;
            work(&folder)
        });
        // An outage must never pass for a missing key.
        outcome.await.map_err(|error| CamelError::repository(self.name, error))
    }
}

fn rewrite<T>(path: &Path, change: impl FnOnce(&mut Vec<Entry>) -> T) -> io::Result<T> {
    let stored: Vec<Entry> = match disk::read(path)? {
        Some(bytes) => postcard::from_bytes(&bytes).map_err(io::Error::other)?,
        None => Vec::new(),
    };
    let (mut entries, now) = (stored.clone(), SystemTime::now());
    entries.retain(|entry| entry.expires > now);
    let answer = change(&mut entries);
    if entries == stored {
        return Ok(answer);
    }
    if entries.is_empty() {
        disk::remove(path)?;
    } else {
        disk::write(path, &postcard::to_allocvec(&entries).map_err(io::Error::other)?)?;
    }
    Ok(answer)
}

/// Frees the space of what has expired. A service that runs for long would also do so on a timer.
#[async_trait]
impl StepLifecycle for Shelf {
    fn name(&self) -> &str {
        self.name
    }

    async fn start(&self) -> Result<(), BoxError> {
        Ok(self.update_all(|_| ()).await?)
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        Ok(())
    }
}
