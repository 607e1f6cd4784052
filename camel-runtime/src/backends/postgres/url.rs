//! Turns a URL into the client's settings. No error quotes the URL, since it may hold a password.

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
    // The client does not know `verify-full`, and we verify in full under `require`.
    let url = url.replace("sslmode=verify-full", "sslmode=require");
    let mut config: Config = url.parse().map_err(|_| EXPECTED)?;
    // TCP keepalives detect a silent server during the user's own statements, which have no timeout
    // of ours. Linux refuses an idle time above nine hours.
    config
        .keepalives_idle(timeout.clamp(Duration::from_secs(1), Duration::from_hours(2)))
        .keepalives_interval(Duration::from_secs(1))
        .tcp_user_timeout(timeout * 3);
    let hosts = config.get_hosts().len().max(config.get_hostaddrs().len());
    if let Ok(hosts @ 2..) = u32::try_from(hosts) {
        // By default the client would accept a standby, and could spend the whole timeout on one
        // host that is down.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(timeout / hosts);
        }
    }
    Ok(config)
}

/// Whether the URL has an `@` that the client would misread. It ends the credentials at the first
/// `@`, so what follows, perhaps a password, would be looked up and shown as a host.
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
