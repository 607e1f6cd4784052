//! Reading one file of a folder, for `poll_enrich`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use super::body::{TakenFile, Taker};
use super::name::SafeName;
use super::read_folder::ReadFolder;
use super::{File, Stamp, blocking, unless_gone};
use crate::backend::{Filled, Labels, Naming, Readable, quoted};
use crate::{BoxError, CamelError, Message, Setup};

/// The folder that `poll_enrich` reads from.
#[doc(hidden)]
pub struct FolderReader {
    uri: Arc<str>,
    folder: Arc<ReadFolder>,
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
        let is_name_fixed = self.naming(setup)?.template.fixed().is_some();
        Ok(Arc::new(FolderReader {
            uri: self.address().into(),
            folder: Arc::new(ReadFolder::new(self.find_folder(setup)?, is_name_fixed)),
            max_body: self.max_body.resolve_size(setup)?,
            labels: self.resolve_labels(setup)?,
        }))
    }

    async fn read(reader: &Arc<FolderReader>, name: &str) -> Result<Option<Message>, CamelError> {
        let path = SafeName::new(name.to_owned())?.as_path().to_owned();
        let shared = Arc::clone(reader);
        let within = path.clone();
        let described = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot read {}: {error}", quoted(name)))
        };
        let outage = |error| CamelError::unavailable(&reader.uri, described(error));
        let found = blocking(move || match shared.find(&within) {
            found @ Ok(Some(_)) => Ok(found),
            not_found => shared.folder.check().map(|()| not_found),
        });
        let found = found.await.map_err(outage)?.map_err(|error| {
            let is_bad_name =
                matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidFilename);
            if !is_bad_name && reader.folder.fails_every_message(&error) {
                return outage(error);
            }
            CamelError::from_endpoint(&reader.uri, described(error).into())
        })?;
        Ok(found.map(|stamp| {
            let taker = Taker::PollEnrich(Arc::clone(&reader.folder));
            let file = TakenFile::new(&reader.uri, &reader.folder.path, path, stamp, taker);
            file.message(reader.max_body, &reader.labels)
        }))
    }
}

impl FolderReader {
    /// The version of the file, or `None` if there is none. No link is followed.
    fn find(&self, within: &Path) -> io::Result<Option<Stamp>> {
        let refusal = |problem| Err(io::Error::new(ErrorKind::InvalidInput, problem));
        let mut path = self.folder.path.clone();
        let mut last = None;
        for part in within {
            path.push(part);
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_symlink() => return refusal("a link is not followed"),
                Ok(found) => last = Some(found),
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        }
        let Some(file) = last.filter(fs::Metadata::is_file) else {
            return refusal("it is not a plain file");
        };
        // The body opens the file again, and takes any failure to do so for an outage.
        Ok(unless_gone(fs::File::open(&path))?.map(|_| Stamp::from(&file)))
    }
}
