//! What an error of the client says about the statement and its transaction, and how it is shown.

use std::error::Error as _;
use std::io;

use tokio_postgres::Error;
use tokio_postgres::error::{DbError, Severity, SqlState};

use crate::backend::WithCauses;

/// Whether the server rolled the transaction back for a serialization failure or a deadlock.
pub(super) fn is_conflict(error: &Error) -> bool {
    [SqlState::T_R_SERIALIZATION_FAILURE, SqlState::T_R_DEADLOCK_DETECTED]
        .iter()
        .any(|code| error.code() == Some(code))
}

/// Whether the server answered that the statement failed, and so rolled it back.
///
/// An error that ends the session can come after the commit. So can one of the connection (as from a
/// pooler), of a shutdown, of the system or of the server's internals.
pub(super) fn was_rolled_back(error: &Error) -> bool {
    const UNCERTAIN: [&str; 5] = ["08", "40003", "57P", "58", "XX"];
    error.as_db_error().is_some_and(|answer| {
        answer.parsed_severity() == Some(Severity::Error)
            && !UNCERTAIN.iter().any(|class| answer.code().code().starts_with(class))
    })
}

/// Whether it is a conflict, or a fault of the connection, the server or its resources. Those are
/// outages. Any other error counts against the message, or it would be handed back for ever.
pub(super) fn ends_transaction(error: &Error) -> bool {
    const CLASSES: [&str; 7] = ["08", "25P03", "25P04", "25006", "53", "57P", "58"];
    let Some(answer) = error.as_db_error() else {
        return error.is_closed() || io_cause(error).is_some_and(|cause| !is_about_data(cause));
    };
    let ends_session = matches!(answer.parsed_severity(), Some(Severity::Fatal | Severity::Panic));
    let is_in_class = CLASSES.iter().any(|class| answer.code().code().starts_with(class));
    ends_session || is_conflict(error) || (is_in_class && !is_about_the_statement(answer))
}

/// Whether an error whose class is that of an outage would meet this statement at any time.
fn is_about_the_statement(answer: &DbError) -> bool {
    match answer.code().code() {
        // The parameters do not fit the statement. A pooler gives this code to its own troubles,
        // but only the server names the routine that raised an error.
        "08P01" => answer.routine().is_some(),
        // It has passed a configured limit such as `temp_file_limit`, or names a wrong file.
        "53400" | "58P01" | "58P02" | "58P03" => true,
        _ => false,
    }
}

/// Whether an attempt to connect found no server. Other failures, such as those of a name, a
/// certificate or this process's limits, say nothing of the sessions that are open.
pub(super) fn found_no_server(error: &Error) -> bool {
    use io::ErrorKind::{
        ConnectionRefused, HostUnreachable, NetworkDown, NetworkUnreachable, TimedOut,
    };
    matches!(
        io_cause(error).map(io::Error::kind),
        Some(ConnectionRefused | HostUnreachable | NetworkDown | NetworkUnreachable | TimedOut)
    )
}

fn io_cause(error: &Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

/// The client reports what it cannot encode or decode as an I/O error too.
fn is_about_data(cause: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, Other, UnexpectedEof};
    matches!(cause.kind(), InvalidData | InvalidInput | Other | UnexpectedEof)
}

/// The text of an error with its sources. For a server's error the client's own text is only
/// "db error", and is left out.
pub(super) fn describe(error: &Error) -> String {
    error.as_db_error().map_or_else(|| WithCauses(error).to_string(), without_detail)
}

/// The message and code of a server's error. Its `Display` adds the detail, which quotes rows.
fn without_detail(answer: &DbError) -> String {
    format!("{} ({})", answer.message(), answer.code().code())
}

/// The text to show for `error` in place of its own, if it is the client's or a server's. Steps
/// return those from their own statements, so any chain can hold them.
pub(crate) fn server_error_text(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    let Some(error) = error.downcast_ref::<Error>() else {
        return error.downcast_ref().map(without_detail);
    };
    // The client's own text, such as "error serializing parameter 0", never has the reason.
    let reason = match error.as_db_error() {
        Some(answer) => without_detail(answer),
        None => error.source()?.to_string(),
    };
    // The count of parameters has 16 bits, and overflows in the request or in the answer.
    let is_overflow =
        ["too large to transmit", "is not drained"].iter().any(|text| reason.ends_with(text));
    let limit = if is_overflow { " (a statement has at most 65,535 parameters)" } else { "" };
    Some(format!("{error}: {reason}{limit}"))
}
