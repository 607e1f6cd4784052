//! What an error of the client says about the command and the connection.

use std::io;

use redis::{ErrorKind, RedisError};

/// Whether the server's error has this code. Before Redis 7, an error inside a script has the code
/// `ERR`, and its real code is only in the text.
pub(super) fn has_code(error: &RedisError, code: &str) -> bool {
    error.code() == Some(code)
        || error.detail().is_some_and(|detail| {
            detail.starts_with("Error running script") && detail.contains(&format!("-{code} "))
        })
}

/// Whether the server said that it did not run the command, because it is no longer the master.
pub(super) fn is_demoted(error: &RedisError) -> bool {
    has_code(error, "READONLY") || has_code(error, "MASTERDOWN")
}

/// Whether a node of a cluster said that it does not serve the key.
pub(super) fn is_for_another_node(error: &RedisError) -> bool {
    has_code(error, "MOVED") || has_code(error, "CLUSTERDOWN")
}

pub(super) fn is_broken(error: &RedisError) -> bool {
    error.is_io_error()
        || error.is_unrecoverable_error()
        || error.kind() == ErrorKind::ClusterConnectionNotFound
}

/// Whether the command certainly changed nothing: it was never sent, or the server refused it.
///
/// The codes are listed because a proxy answers with an error for a command that may have run. A
/// script meets each of them at its first write or not at all, except `NOPERM`.
pub(super) fn was_not_run(error: &RedisError) -> bool {
    const REFUSALS: [&str; 10] = [
        "ASK",
        "BUSY",
        "CLUSTERDOWN",
        "LOADING",
        "MISCONF",
        "MOVED",
        "NOAUTH",
        "NOREPLICAS",
        "TRYAGAIN",
        "WRONGTYPE",
    ];
    is_demoted(error)
        || REFUSALS.iter().any(|code| has_code(error, code))
        || (has_code(error, "NOPERM") && !arose_in_script(error))
        || error.detail().is_some_and(|detail| detail.starts_with("unknown command"))
        || is_failure_to_connect(error)
}

fn is_failure_to_connect(error: &RedisError) -> bool {
    error.is_connection_refusal()
        || matches!(
            error.kind(),
            ErrorKind::ClusterConnectionNotFound | ErrorKind::AuthenticationFailed
        )
}

/// Keeps only the text of a cluster client's failure to connect. When it cannot reload its map of
/// slots, it gives that error to every command in flight, even to one that has been sent.
pub(super) fn of_unknown_origin(error: RedisError) -> RedisError {
    if is_failure_to_connect(&error) { io::Error::other(error.to_string()).into() } else { error }
}

/// Whether the server began a script, and one of the script's commands failed.
pub(super) fn arose_in_script(error: &RedisError) -> bool {
    error.detail().is_some_and(|detail| detail.contains("@user_script"))
}

/// Removes the arguments that a server quotes when it does not know a command. They can hold a
/// password or a payload.
pub(super) fn without_arguments(error: RedisError) -> RedisError {
    match error.to_string().split_once(", with args beginning with") {
        Some((refusal, _)) => {
            (ErrorKind::Client, "the server refused us", refusal.to_owned()).into()
        }
        None => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_that_cannot_be_reached_may_have_run_the_command() {
        let refused = RedisError::from(io::Error::from(io::ErrorKind::ConnectionRefused));
        let unconnected = RedisError::from((ErrorKind::ClusterConnectionNotFound, "none"));
        for error in [refused, unconnected] {
            assert!(was_not_run(&error));
            let error = of_unknown_origin(error);
            assert!(!was_not_run(&error) && is_broken(&error), "{error}");
        }
    }
}
