//! The options of a broker's URL.

use std::time::Duration;

use crate::CamelError;
use crate::backend::net::Dialer;

const OPTIONS: &[&str] = &[
    "heartbeat",
    // These ask for what we do anyway, or only tune another client.
    "auth_mechanism=plain",
    "blocked_connection_timeout",
    "channel_max",
    "connection_attempts",
    "connection_timeout",
    "frame_max",
    "locale",
    "retry_delay",
    "socket_timeout",
    "verify=verify_peer",
];

pub(super) fn dialer(url: &str) -> Result<Dialer, CamelError> {
    let mut dialer = Dialer::with_options(url, [("amqp", 5672), ("amqps", 5671)], OPTIONS)?;
    match dialer.url.option("heartbeat").map(str::parse::<u16>) {
        // Heartbeats stay on, since nothing else reveals a silent broker.
        None | Some(Ok(0)) => {}
        // The timeout is two heartbeats.
        Some(Ok(seconds)) => {
            dialer.timeout = dialer.timeout.min(Duration::from_secs(seconds.into()) * 2);
        }
        Some(Err(_)) => {
            return Err(CamelError::configuration(
                "the URL's option `heartbeat` must be a number of seconds",
            ));
        }
    }
    Ok(dialer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heartbeat_can_only_shorten_the_timeout() {
        for (heartbeat, seconds) in [(5, 10), (0, 30), (600, 30)] {
            let url = format!("AMQPS://host/shop?heartbeat={heartbeat}&connection_timeout=30");
            let dialer = dialer(&url).unwrap();
            assert_eq!(dialer.timeout.as_secs(), seconds);
            assert!(dialer.url.path == ["shop"] && dialer.checked_tls().unwrap().is_some());
        }
    }

    #[test]
    fn an_option_that_cannot_work_is_named() {
        for (name, value) in [("heartbeat", "x"), ("verify", "verify_none"), ("cacertfile", "x")] {
            let error = dialer(&format!("amqps://host?{name}={value}")).err().unwrap();
            assert!(error.to_string().contains(&format!("`{name}`")), "{error}");
        }
    }
}
