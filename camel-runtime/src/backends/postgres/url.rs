//! From a URL to the client's settings. No error quotes the URL, for its password.

use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

const EXPECTED: &str = "expected a URL such as `postgres://user:password@host:5432/database?sslmode=require`, \
    with any other `@`, and any `/`, `?` or `%` in the password, percent-encoded; \
    `sslmode` is `disable`, `require` or `verify-full`, and certificates go to the builder's `tls`";

pub(super) fn parse(url: &str, timeout: Duration) -> Result<Config, &'static str> {
    if has_stray_at_sign(url) {
        return Err(EXPECTED);
    }
    // The client does not know that name, and `require` verifies in full.
    let url = url.replace("sslmode=verify-full", "sslmode=require");
    let mut config: Config = url.parse().map_err(|_| EXPECTED)?;
    // So that a server that has gone silent also ends the statements that a block runs itself.
    // Linux refuses an idle time above nine hours.
    config
        .keepalives_idle(timeout.clamp(Duration::from_secs(1), Duration::from_hours(2)))
        .keepalives_interval(Duration::from_secs(1))
        .tcp_user_timeout(timeout * 3);
    let hosts = config.get_hosts().len().max(config.get_hostaddrs().len());
    if let Ok(hosts @ 2..) = u32::try_from(hosts) {
        // The client would settle for a standby, or spend all our time on a host that is down.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(timeout / hosts);
        }
    }
    Ok(config)
}

/// The client ends the credentials at the first `@`, wherever it is. What follows a stray one,
/// perhaps a password, would be looked up and shown as a host.
fn has_stray_at_sign(url: &str) -> bool {
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
    rest.and_then(|rest| rest.rsplit_once('@'))
        .is_some_and(|(credentials, _)| credentials.contains(['@', '/', '?']))
}

/// What logs and errors call the server.
pub(super) fn name(config: &Config) -> String {
    let host = if let Some(Host::Tcp(host)) = config.get_hosts().first() { host } else { "" };
    format!("postgres://{host}:{}", first_port(config))
}

pub(super) fn first_port(config: &Config) -> u16 {
    config.get_ports().first().copied().unwrap_or(5432)
}
