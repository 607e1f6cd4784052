//! A pretended partner, so that the example runs alone. It counts the words of a text, and takes a
//! second over it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camel_runtime::prelude::*;

use crate::routes::{Request, Status};

const TIME_TO_COUNT: Duration = Duration::from_secs(1);

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// The partner keeps nothing: a job's URL holds its result and the time at which it is due.
fn url_of(request: &Request) -> String {
    let due = now() + TIME_TO_COUNT;
    format!("/partner/jobs/{}/{}", request.text.split_whitespace().count(), due.as_millis())
}

fn status_of(exchange: &Exchange) -> Result<serde_json::Value, BoxError> {
    let words: usize = exchange.input.headers.parse("words")?;
    let due = Duration::from_millis(exchange.input.headers.parse("due")?);
    let status = match due.checked_sub(now()) {
        Some(left) => Status::Running { ask_again_in_ms: left.as_millis().try_into()? },
        None if words == 0 => Status::Failed { reason: "there are no words".into() },
        None => Status::Done { result: format!("{words} words") },
    };
    Ok(serde_json::to_value(status)?)
}

pub fn routes() -> [Route; 2] {
    let start = route! {
        from("http:/partner/jobs")
            .body_as(Request)
            .set_header("Location", url_of)
            .reply(202, "", headers = ["Location"])
    };
    let status =
        route! { from("http:/partner/jobs/{words}/{due}?method=GET").reply(200, status_of) };
    [start, status]
}
