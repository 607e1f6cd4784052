use std::io::{self, ErrorKind};
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Mutex;

use super::name::SafeName;
use super::writing::{self, Content, Folder};
use super::{File, IfExists, appending, blocking};
use crate::backend::{Filled, Overlap, media_type, quoted};
use crate::{Body, BodyStream, BoxError, CamelError, Exchange, MockEndpoint, Setup, Sink, Target};

pub(super) struct Output {
    uri: String,
    folder: Arc<Folder>,
    name: FileName,
    if_exists: IfExists,
    /// Appends queue for this lock in order, so that they do not each block a thread on the file's
    /// lock.
    append_lock: Mutex<()>,
}

/// The option `file_name`.
pub(super) struct FileName(Option<Filled>);

#[diagnostic::do_not_recommend]
impl Sink for File {
    const OVERLAP: Overlap = Overlap::Unordered;

    fn uri(&self) -> String {
        self.address()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (name, fixed, if_exists) = self.resolve_naming(setup)?;
        let folder = self.make_folder(setup)?;
        let folder = writing::sweep(&folder)
            .and_then(|()| {
                fixed.map_or(Ok(()), |name| appending::recover(&folder.join(name.as_path())))
            })
            .map(|()| Folder::new(folder))
            .map_err(|error| format!("cannot use the folder of `{}`: {error}", self.address()))?;
        let uri = self.address();
        let folder = folder.into();
        let append_lock = Mutex::default();
        self.outbox.set(Some(Output { uri, folder, name, if_exists, append_lock }));
        Ok(())
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        Ok(Box::pin(self.outbox.get()?.write(exchange)).await?)
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (name, ..) = self.resolve_naming(setup)?;
        self.stubbed.set(Some((self.folder.resolve_address("file", setup)?, name)));
        Ok(())
    }

    async fn send_to_stub(
        &self,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> Result<(), BoxError> {
        let (folder, name) = self.stubbed.get()?;
        let name = name.of(exchange).await?.as_str().to_owned();
        stub.receive_body(exchange, Target::named(folder.display().to_string(), Some(name))).await
    }
}

impl File {
    /// The second part is the name, if it is the same for every message.
    fn resolve_naming(
        &self,
        setup: &mut Setup,
    ) -> Result<(FileName, Option<SafeName>, IfExists), BoxError> {
        let name = self.file_name.as_ref().map(|name| name.resolve(setup)).transpose()?;
        let fixed = name.as_ref().and_then(Filled::fixed).map(SafeName::new).transpose();
        // The original error is dropped, since it would quote a placeholder's value, which may be
        // secret.
        let fixed = fixed.map_err(
            |_| "`file_name` must be a path within the folder, with no part that starts with a dot",
        )?;
        let if_exists = self.if_exists.resolve(setup)?;
        if if_exists == IfExists::Append && name.is_none() {
            return Err("`if_exists=append` needs a `file_name`".into());
        }
        Ok((FileName(name), fixed, if_exists))
    }
}

impl FileName {
    async fn of(&self, exchange: &Exchange) -> Result<SafeName, CamelError> {
        let by_id = || SafeName::new(exchange.id().to_string());
        let Some(template) = &self.0 else { return by_id() };
        let name = template.render_loading(exchange, Filled::verbatim);
        // A dead letter must be written even if it yields no valid name, so it falls back to its
        // id.
        name.await
            .and_then(SafeName::new)
            .or_else(|error| exchange.error().map_or(Err(error), |_| by_id()))
    }
}

impl Output {
    async fn write(&self, exchange: &Exchange) -> Result<(), CamelError> {
        let name = self.name.of(exchange).await?;
        let shown = quoted(name.as_str());
        let content = match &exchange.input.body {
            Body::Stream(stream) => self.copy(stream).await?,
            other => other.to_bytes().map(|bytes| Ok(Content::Bytes(bytes)))?,
        };
        let folder = Arc::clone(&self.folder);
        let if_exists = self.if_exists;
        let body = &exchange.input.body;
        // Only `marshal` makes text of this type. Bytes of it may or may not have a header.
        let has_header = match (body, body.media_type()) {
            (Body::Text(_), Some(media_type::CSV)) => Some(true),
            (Body::Text(_), Some(media_type::CSV_ROWS)) => Some(false),
            _ => None,
        };
        let _lock =
            if if_exists == IfExists::Append { Some(self.append_lock.lock().await) } else { None };
        let written = blocking(move || {
            let content = content?;
            let folder = folder.ensure()?;
            let target = name.place_in(folder)?;
            match if_exists {
                IfExists::Append => appending::append(content, has_header, &target),
                _ => writing::publish(content, folder, &target, if_exists),
            }
        });
        written.await.map_err(|error| self.failure(&shown, &error))
    }

    /// Copies a stream to a temporary file. The outer error is the stream's, and the inner one the
    /// disk's.
    async fn copy(&self, stream: &BodyStream) -> Result<io::Result<Content>, CamelError> {
        const CHUNK: usize = 256 * 1024;
        let mut reader = stream.open().await?;
        let folder = Arc::clone(&self.folder);
        let mut unreadable = None;
        let copied = async {
            let temp_file = blocking(move || writing::temp_file_in(folder.ensure()?)).await?;
            let mut file = tokio::fs::File::from_std(temp_file.as_file().try_clone()?);
            let mut chunk = Vec::with_capacity(CHUNK);
            while let Ok(1..) =
                reader.read_buf(&mut chunk).await.map_err(|error| unreadable = Some(error))
            {
                file.write_all(&chunk).await?;
                chunk.clear();
            }
            file.flush().await.map(|()| Content::TempFile(temp_file))
        };
        let copied = copied.await;
        unreadable.map_or(Ok(copied), |error| Err(CamelError::from_stream(error)))
    }

    /// An error that the file's name explains fails this message. Any other is an outage, since the
    /// next message would fail too.
    fn failure(&self, name: &str, error: &io::Error) -> CamelError {
        /// The file system takes only names in UTF-8. `ErrorKind` has no name for that.
        const EILSEQ: i32 = if cfg!(target_os = "macos") { 92 } else { 84 };
        let cause = io::Error::new(error.kind(), format!("cannot write {name}: {error}"));
        match error.kind() {
            ErrorKind::AlreadyExists
            | ErrorKind::InvalidFilename
            | ErrorKind::InvalidInput
            | ErrorKind::IsADirectory
            | ErrorKind::NotADirectory => CamelError::from_endpoint(&self.uri, cause.into()),
            _ if error.raw_os_error() == Some(EILSEQ) => {
                CamelError::from_endpoint(&self.uri, cause.into())
            }
            _ => CamelError::unavailable(&self.uri, cause),
        }
    }
}
