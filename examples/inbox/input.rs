//! The source: lines of JSON, as messages.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use camel_runtime::prelude::*;
use camel_runtime::{Acknowledgement, HandBack, Intake, Json, Source};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::progress::Progress;

pub const MAX_LINE: usize = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Raw, so that long numbers and the order of fields pass through unchanged.
#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(borrow)]
    delivery: Option<&'a RawValue>,
    event: Option<&'a RawValue>,
    payload: Option<&'a RawValue>,
}

type Finished = oneshot::Sender<io::Result<()>>;

pub struct Lines {
    unread: Mutex<Option<(Box<dyn BufRead + Send>, Finished)>>,
    progress: Arc<Progress>,
}

impl Lines {
    /// The receiver hears when the last line has been handed to the route.
    pub fn new(
        input: impl BufRead + Send + 'static,
        progress: &Arc<Progress>,
    ) -> (Self, oneshot::Receiver<io::Result<()>>) {
        let (finished, receiver) = oneshot::channel();
        let unread = Mutex::new(Some((Box::new(input) as Box<dyn BufRead + Send>, finished)));
        (Self { unread, progress: Arc::clone(progress) }, receiver)
    }
}

impl Source for Lines {
    fn uri(&self) -> String {
        "lines:input".into()
    }

    fn redelivers(&self) -> bool {
        false
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let Some((input, finished)) = self.unread.lock().take() else { return Ok(()) };
        let progress = Arc::clone(&self.progress);
        let read = tokio::task::spawn_blocking(move || deliver_all(input, &intake, &progress));
        _ = finished.send(read.await?);
        Ok(())
    }
}

fn deliver_all(
    mut input: impl BufRead,
    intake: &Intake,
    progress: &Arc<Progress>,
) -> io::Result<()> {
    let (runtime, mut line) = (tokio::runtime::Handle::current(), Vec::new());
    for number in 1_u64.. {
        line.clear();
        let length = (&mut input).take(MAX_LINE as u64 + 1).read_until(b'\n', &mut line)?;
        if length == 0 || progress.has_given_up() {
            break;
        }
        let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line).trim_ascii_end();
        let message = if length > MAX_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Err(format!("longer than {MAX_LINE} bytes"))
        } else if text.is_empty() {
            continue;
        } else {
            parse(text)
        };
        progress.update(|tally| tally.read += 1);
        match message {
            Ok(message) => {
                let line = Line { number, progress: Arc::clone(progress) };
                runtime.block_on(intake.deliver(message, line)).map_err(io::Error::other)?;
            }
            Err(problem) => progress.reject(number, &problem),
        }
    }
    Ok(())
}

fn parse(line: &[u8]) -> Result<Message, String> {
    if !line.trim_ascii_start().starts_with(b"{") {
        return Err("not a JSON object".into());
    }
    let fields: Fields = serde_json::from_slice(line)
        .map_err(|error| format!("not JSON: {}", error.to_string().replace("line 1 ", "")))?;
    let [delivery, event, payload] = [fields.delivery, fields.event, fields.payload]
        .map(|raw| raw.map_or("null", RawValue::get));
    let json = |text: &str| text.parse::<Json>().map_err(|error| error.to_string());
    if delivery == "null" {
        return Err("no `delivery`".into());
    }
    if delivery == r#""""# || delivery.starts_with(['{', '[', 't', 'f']) {
        return Err("`delivery` must be a number, or text that is not empty".into());
    }
    Ok(Message::new(json(payload)?)
        .with_header("delivery", json(delivery)?)
        .with_header("event", json(event)?)
        .with_header("json-delivery", delivery)
        .with_header("json-event", event))
}

struct Line {
    number: u64,
    progress: Arc<Progress>,
}

#[async_trait]
impl Acknowledgement for Line {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        Ok(())
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        self.progress.reject(self.number, &reason.error().to_string());
        Ok(())
    }
}
