//! Reading one file of a folder, for `poll_enrich`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::body::TakenFile;
use super::name::SafeName;
use super::volume::Volume;
use super::{File, Stamp, blocking};
use crate::backend::{Filled, Labels, Naming, Readable, quoted};
use crate::{BoxError, CamelError, Message, Setup};

/// The folder that `poll_enrich` reads from.
#[doc(hidden)]
pub struct FolderReader {
    uri: Arc<str>,
    folder: PathBuf,
    volume: Volume,
    max_body: usize,
    labels: Labels,
}

#[diagnostic::do_not_recommend]
impl Readable for File {
    type Reader = Arc<FolderReader>;

    fn shown_uri(&self) -> String {
        self.address()
    }

    fn naming(&self, setup: &mut Setup) -> Result<Naming, BoxError> {
        let name = self.file_name.as_ref().ok_or("`poll_enrich` needs a `file_name`")?;
        Ok(Naming {
            place: self.folder.resolve_address("file", setup)?.display().to_string(),
            header: "CamelFileName",
            template: name.resolve(setup)?,
            append: Filled::verbatim,
            check: |name| SafeName::new(name.to_owned()).map(drop),
        })
    }

    fn reader(&self, setup: &mut Setup) -> Result<Arc<FolderReader>, BoxError> {
        let folder = self.make_folder(setup)?;
        Ok(Arc::new(FolderReader {
            uri: self.address().into(),
            volume: Volume::of(&folder),
            folder,
            max_body: self.max_body.resolve_size(setup)?,
            labels: self.resolve_labels(setup)?,
        }))
    }

    async fn read(reader: &Arc<FolderReader>, name: &str) -> Result<Option<Message>, CamelError> {
        let path = SafeName::new(name.to_owned())?.as_path().to_owned();
        let shared = Arc::clone(reader);
        let within = path.clone();
        let found = blocking(move || shared.find(&within)).await.map_err(|error| {
            let cause =
                io::Error::new(error.kind(), format!("cannot read {}: {error}", quoted(name)));
            match error.kind() {
                // The name explains these. After any other, the next message would fail too.
                ErrorKind::InvalidInput | ErrorKind::InvalidFilename => {
                    CamelError::from_endpoint(&reader.uri, cause.into())
                }
                _ => CamelError::unavailable(&reader.uri, cause),
            }
        })?;
        Ok(found.map(|stamp| {
            let file = Arc::new(TakenFile {
                uri: Arc::clone(&reader.uri),
                full_path: reader.folder.join(&path),
                path,
                stamp,
                is_outdated: false.into(),
                read_failures: Arc::default(),
            });
            file.message(reader.max_body, &reader.labels)
        }))
    }
}

impl FolderReader {
    /// The version of the file, or `None` if the folder is there and the file is not. No link is followed.
    fn find(&self, within: &Path) -> io::Result<Option<Stamp>> {
        let refusal = |problem| Err(io::Error::new(ErrorKind::InvalidInput, problem));
        let mut path = self.folder.clone();
        let mut last = None;
        for part in within {
            path.push(part);
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_symlink() => return refusal("a link is not followed"),
                Ok(found) => last = Some(found),
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    return self.check_folder().map(|()| None);
                }
                Err(error) => return Err(error),
            }
        }
        match last.filter(fs::Metadata::is_file) {
            Some(file) => Ok(Some(Stamp::from(&file))),
            None => refusal("it is not a plain file"),
        }
    }

    fn check_folder(&self) -> io::Result<()> {
        self.volume.check_mounted()?;
        // The kind is changed, so that no handler takes this for a file that is missing.
        let away = |error| io::Error::other(format!("its folder is away: {error}"));
        fs::metadata(self.folder.join(".")).map(drop).map_err(away)
    }
}
