//! What an error of the client says about the statement and its transaction, and how it is shown.

use std::error::Error as _;
use std::io;

use tokio_postgres::error::{DbError, Severity};

use crate::backend::WithCauses;

/// An error of `tokio-postgres` or of sqlx, or the server's answer in one.
pub(super) type DriverError = dyn std::error::Error + 'static;

/// What the server has said of an error, whichever client has read it.
struct ServerError<'e> {
    code: &'e str,
    message: &'e str,
    severity: Option<Severity>,
    has_routine: bool,
}

impl<'e> ServerError<'e> {
    fn of(error: &'e DriverError) -> Option<Self> {
        #[cfg(feature = "sqlx")]
        if let Some(answer) = sqlx_answer(error) {
            use sqlx::postgres::PgSeverity;
            let severity = match answer.severity() {
                PgSeverity::Panic => Some(Severity::Panic),
                PgSeverity::Fatal => Some(Severity::Fatal),
                PgSeverity::Error => Some(Severity::Error),
                _ => None,
            };
            let has_routine = answer.routine().is_some();
            return Some(Self {
                code: answer.code(),
                message: answer.message(),
                severity,
                has_routine,
            });
        }
        let answer = match error.downcast_ref::<tokio_postgres::Error>() {
            Some(error) => error.as_db_error()?,
            None => error.downcast_ref::<DbError>()?,
        };
        Some(Self {
            code: answer.code().code(),
            message: answer.message(),
            severity: answer.parsed_severity(),
            has_routine: answer.routine().is_some(),
        })
    }

    fn is_in(&self, classes: &[&str]) -> bool {
        classes.iter().any(|class| self.code.starts_with(class))
    }

    fn ends_session(&self) -> bool {
        matches!(self.severity, Some(Severity::Fatal | Severity::Panic))
    }

    /// Whether an error whose class is that of an outage would meet this statement at any time.
    fn is_about_the_statement(&self) -> bool {
        match self.code {
            // The parameters do not fit the statement. A pooler gives this code to its own troubles,
            // but only the server names the routine that raised an error.
            "08P01" => self.has_routine,
            // It has passed a configured limit such as `temp_file_limit`, or names a wrong file.
            "53400" | "58P01" | "58P02" | "58P03" => true,
            _ => false,
        }
    }

    /// Its message and code. The `Display` of `tokio-postgres` adds the detail, which quotes rows.
    fn without_detail(&self) -> String {
        format!("{} ({})", self.message, self.code)
    }
}

#[cfg(feature = "sqlx")]
fn sqlx_answer(error: &DriverError) -> Option<&sqlx::postgres::PgDatabaseError> {
    let answer = match error.downcast_ref::<sqlx::Error>() {
        Some(error) => error.as_database_error()?,
        None => &**error.downcast_ref::<Box<dyn sqlx::error::DatabaseError>>()?,
    };
    answer.try_downcast_ref()
}

/// The code with which the server has answered, if it has.
pub(super) fn code_of(error: &DriverError) -> Option<&str> {
    Some(ServerError::of(error)?.code)
}

/// Whether the server rolled the transaction back for a serialization failure or a deadlock.
pub(super) fn is_conflict(error: &DriverError) -> bool {
    matches!(code_of(error), Some("40001" | "40P01"))
}

/// Whether the server has refused a statement, and takes further requests.
#[cfg(feature = "sqlx")]
pub(super) fn keeps_session(error: &DriverError) -> bool {
    ServerError::of(error).is_some_and(|answer| !answer.ends_session())
}

/// Whether the server answered that the statement failed, and so rolled it back.
///
/// An error that ends the session can come after the commit. So can one of the connection (as from a
/// pooler), of a shutdown, of the system or of the server's internals.
pub(super) fn was_rolled_back(error: &DriverError) -> bool {
    const UNCERTAIN: [&str; 5] = ["08", "40003", "57P", "58", "XX"];
    ServerError::of(error)
        .is_some_and(|answer| answer.severity == Some(Severity::Error) && !answer.is_in(&UNCERTAIN))
}

/// Whether it is a conflict, or a fault of the connection, the server or its resources. Those are
/// outages. Any other error counts against the message, or it would be handed back for ever.
pub(super) fn ends_transaction(error: &DriverError) -> bool {
    const CLASSES: [&str; 7] = ["08", "25P03", "25P04", "25006", "53", "57P", "58"];
    let Some(answer) = ServerError::of(error) else { return has_no_connection(error) };
    answer.ends_session()
        || is_conflict(error)
        || (answer.is_in(&CLASSES) && !answer.is_about_the_statement())
}

fn has_no_connection(error: &DriverError) -> bool {
    #[cfg(feature = "sqlx")]
    if let Some(error) = error.downcast_ref() {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Tls};
        return matches!(error, Io(_) | Tls(_) | PoolClosed | PoolTimedOut);
    }
    error.downcast_ref().is_some_and(tokio_postgres::Error::is_closed)
        || io_cause(error).is_some_and(|cause| !is_about_data(cause))
}

/// Whether an attempt to connect found no server. Other failures, such as those of a name, a
/// certificate or this process's limits, say nothing of the sessions that are open.
pub(super) fn found_no_server(error: &DriverError) -> bool {
    use io::ErrorKind::{
        ConnectionRefused, HostUnreachable, NetworkDown, NetworkUnreachable, TimedOut,
    };
    matches!(
        io_cause(error).map(io::Error::kind),
        Some(ConnectionRefused | HostUnreachable | NetworkDown | NetworkUnreachable | TimedOut)
    )
}

fn io_cause(error: &DriverError) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

/// `tokio-postgres` reports what it cannot encode or decode as an I/O error too.
fn is_about_data(cause: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, Other, UnexpectedEof};
    matches!(cause.kind(), InvalidData | InvalidInput | Other | UnexpectedEof)
}

/// The text of an error with its sources. For a server's error the client's own text, such as
/// "db error", is left out.
pub(super) fn describe(error: &DriverError) -> String {
    ServerError::of(error)
        .map_or_else(|| WithCauses(error).to_string(), |answer| answer.without_detail())
}

/// The text to show for `error` in place of its own, if it is the client's or a server's. Steps
/// return those from their own statements, so any chain can hold them.
pub(crate) fn server_error_text(error: &DriverError) -> Option<String> {
    let answer = ServerError::of(error).map(|answer| answer.without_detail());
    let Some(error) = error.downcast_ref::<tokio_postgres::Error>() else { return answer };
    // The client's own text, such as "error serializing parameter 0", never has the reason.
    let reason = answer.or_else(|| Some(error.source()?.to_string()))?;
    // The count of parameters has 16 bits, and overflows in the request or in the answer.
    let is_overflow =
        ["too large to transmit", "is not drained"].iter().any(|text| reason.ends_with(text));
    let limit = if is_overflow { " (a statement has at most 65,535 parameters)" } else { "" };
    Some(format!("{error}: {reason}{limit}"))
}
