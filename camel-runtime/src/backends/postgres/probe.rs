//! Telling a slow statement from a server that has gone silent, by asking over a new connection.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::connector::ConnectError;
use super::driver::{Driver, Row};
use super::errors::found_no_server;

/// Each session, with the seconds for which it has been idle. A proxy may send the question to a
/// standby, which knows nothing of ours.
const SESSIONS: &str = "
    SELECT pid, CASE WHEN state LIKE 'idle%' THEN extract(epoch FROM now() - state_change)::float8 ELSE 0 END
    FROM pg_stat_activity WHERE NOT pg_is_in_recovery()";

/// A store's transactions share one, so that it takes one connection however many are slow.
#[derive(Default)]
pub(super) struct Probe {
    /// What was last found, and when the asking began.
    last: tokio::sync::Mutex<Option<(Instant, Finding)>>,
}

enum Finding {
    Away(String),
    /// The idle seconds of each session, by its process id.
    Sessions(HashMap<i32, f64>),
    /// The server may be there, but a new session cannot be had, or does not tell.
    Unknown,
}

impl Probe {
    /// Runs while a request is unanswered, and returns once it is clear that no answer will come. The
    /// user's statements have no time limit, so a slow one must not be taken for silence. Without the id
    /// of the session's `process`, as behind a pooler, only a silent server is noticed.
    pub(super) async fn until_lost(
        &self,
        driver: &Driver,
        process: impl Fn() -> Option<i32>,
        lease: Duration,
    ) -> String {
        loop {
            let since = Instant::now();
            tokio::time::sleep(driver.timeout()).await;
            if let Some(process) = process() {
                if let Some(cause) = Box::pin(self.why_lost(driver, process, since, lease)).await {
                    return cause;
                }
            } else if let Err(silence @ ConnectError::Silent(_)) =
                Box::pin(driver.open_unpooled()).await
            {
                return silence.to_string();
            }
        }
    }

    /// Why the session of `process` will never answer, or `None` if it still may. It has been
    /// silent since `since`, and the server should end it once it is idle for `lease`.
    async fn why_lost(
        &self,
        driver: &Driver,
        process: i32,
        since: Instant,
        lease: Duration,
    ) -> Option<String> {
        let mut last = self.last.lock().await;
        if last.as_ref().is_none_or(|(asked, _)| *asked < since) {
            *last = Some((Instant::now(), ask(driver).await));
        }
        match &last.as_ref()?.1 {
            Finding::Away(cause) => Some(cause.clone()),
            Finding::Sessions(idle) => match idle.get(&process) {
                None => Some("the server no longer has its session".to_owned()),
                Some(seconds) => (*seconds > lease.as_secs_f64())
                    .then(|| format!("its session has been idle for longer than {lease:?}")),
            },
            Finding::Unknown => None,
        }
    }
}

async fn ask(driver: &Driver) -> Finding {
    let session = match driver.open_unpooled().await {
        Ok(session) => session,
        Err(ConnectError::Credentials(_)) => return Finding::Unknown,
        Err(ConnectError::Client(error)) if !found_no_server(&*error) => return Finding::Unknown,
        Err(error) => return Finding::Away(error.to_string()),
    };
    let asking = session.query_alone(SESSIONS, &[]);
    let Ok(Ok(rows)) = tokio::time::timeout(driver.timeout(), asking).await else {
        return Finding::Unknown;
    };
    let entry = |row: &Row| Some((row.get(0).ok()?, row.get(1).unwrap_or(0.0)));
    let idle: HashMap<i32, f64> = rows.iter().filter_map(entry).collect();
    if idle.is_empty() { Finding::Unknown } else { Finding::Sessions(idle) }
}
