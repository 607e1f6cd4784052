//! The sink: messages, as lines of JSON.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use camel_runtime::Sink;
use camel_runtime::prelude::*;
use parking_lot::Mutex;

use crate::progress::Progress;

type Writer = BufWriter<Box<dyn Write + Send>>;

#[derive(Clone)]
pub struct Output {
    /// After an error it holds that, since a line may be torn.
    writer: Arc<Mutex<io::Result<Writer>>>,
    /// If set, a line is on the disk before its key is confirmed.
    synced: Option<Arc<File>>,
    progress: Arc<Progress>,
}

impl Output {
    pub fn new(output: impl Write + Send + 'static, progress: &Arc<Progress>) -> Self {
        let writer: Writer = BufWriter::with_capacity(1 << 16, Box::new(output));
        Self {
            writer: Arc::new(Mutex::new(Ok(writer))),
            synced: None,
            progress: Arc::clone(progress),
        }
    }

    pub fn synced(file: File, progress: &Arc<Progress>) -> Self {
        let file = Arc::new(file);
        Self { synced: Some(Arc::clone(&file)), ..Self::new(file, progress) }
    }

    fn attempt(&self, work: impl FnOnce(&mut Writer) -> io::Result<()>) -> Result<(), String> {
        let mut held = self.writer.lock();
        work(held.as_mut().map_err(|error| error.to_string())?).map_err(|error| {
            let problem = error.to_string();
            *held = Err(error);
            self.progress.give_up();
            problem
        })
    }

    pub fn finish(self) -> io::Result<()> {
        std::mem::replace(&mut *self.writer.lock(), Err(io::ErrorKind::BrokenPipe.into()))?.flush()
    }
}

impl Sink for Output {
    fn uri(&self) -> String {
        "lines:output".into()
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let Message { headers, body, .. } = &exchange.input;
        let delivery: String = headers.parse("json-delivery")?;
        let event: String = headers.parse("json-event")?;
        let payload = body.to_text()?;

        self.attempt(|writer| {
            writeln!(writer, r#"{{"delivery":{delivery},"event":{event},"payload":{payload}}}"#)
        })?;
        if let Some(file) = self.synced.clone() {
            self.attempt(Writer::flush)?;
            let synced = tokio::task::spawn_blocking(move || file.sync_data()).await?;
            self.attempt(|_| synced)?;
        }
        self.progress.update(|tally| tally.written += 1);
        Ok(())
    }
}
