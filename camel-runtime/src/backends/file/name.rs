//! A name from a message, as a path that cannot leave the folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::escape::unescape;
use crate::CamelError;
use crate::backend::disk::sync_folder;
use crate::backend::quoted;

pub(super) const MAX_FOLDER_DEPTH: usize = 32;
pub(super) const MAX_PART: usize = 255;

pub(super) struct SafeName {
    text: String,
    path: PathBuf,
}

impl SafeName {
    pub(super) fn new(name: String) -> Result<Self, CamelError> {
        let is_forbidden =
            |character: char| character.is_control() || (cfg!(windows) && character == ':');
        let parts: Option<Vec<_>> = name.split('/').map(unescape).collect();
        let problem = match parts.filter(|_| !name.contains(is_forbidden)) {
            _ if name.split('/').any(|part| part.is_empty() || part.starts_with('.')) => {
                "no part of it may be empty or start with a dot"
            }
            None => "it holds a backslash or a control character",
            Some(parts) if parts.iter().any(|part| part.len() > MAX_PART) => {
                "a part of it is over 255 bytes"
            }
            Some(parts) if parts.len() - 1 > MAX_FOLDER_DEPTH => "it is over 32 folders deep",
            Some(parts) => return Ok(Self { text: name, path: parts.into_iter().collect() }),
        };
        Err(CamelError::InvalidMessage(
            format!("{} cannot name a file: {problem}", quoted(&name)).into(),
        ))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn as_path(&self) -> &Path {
        &self.path
    }

    /// The path under `folder`. It creates the folders in between, and refuses any that is a
    /// symbolic link.
    pub(super) fn place_in(&self, folder: &Path) -> io::Result<PathBuf> {
        let mut path = folder.to_owned();
        let mut parts = self.path.iter().peekable();
        while let Some(part) = parts.next() {
            path.push(part);
            if parts.peek().is_none() {
                break;
            }
            match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    if !fs::symlink_metadata(&path)?.is_dir() {
                        return Err(io::ErrorKind::NotADirectory.into());
                    }
                }
                made => made.and_then(|()| sync_folder(&path))?,
            }
        }
        Ok(path)
    }
}
