//! Turns a URL into the client's settings. No error quotes the URL, since it may hold a password.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use super::tls_options::{self, TlsOptions};
use crate::backend::net::UrlOption;

const EXPECTED: &str = "expected a URL such as `postgres://user:password@host:5432/database?sslmode=require`, \
    with any other `@`, and any `/`, `?`, `&` or `%` in the password, percent-encoded";

/// The options that the client reads.
const OF_THE_CLIENT: &[&str] = &[
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "host",
    "hostaddr",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "password",
    "port",
    "sslnegotiation",
    "target_session_attrs",
    "tcp_user_timeout",
    "user",
];

/// Options that ask for what we do anyway, or that only tune another client or its pool.
const WITHOUT_EFFECT: &[&str] = &[
    "client_encoding=UTF8",
    "client_encoding=UTF-8",
    "client_encoding=auto",
    "connection_limit",
    "fallback_application_name",
    "gssencmode=disable",
    "gssencmode=prefer",
    "pgbouncer",
    "pool_mode",
    "pool_timeout",
    "prepareThreshold",
    "schema=public",
    "ssl=false",
    "sslcompression",
    "sslsni=1",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
];

pub(super) fn parse(url: &str, timeout: Duration) -> Result<(Config, TlsOptions), String> {
    let (form, options) = split(url).ok_or(EXPECTED)?;
    let mut tls = TlsOptions::default();
    let mut for_client = Vec::new();
    for option in &options {
        if option.is_among(tls_options::NAMES) {
            tls.set(option);
        } else if !option.is_among(WITHOUT_EFFECT) {
            for_client.push(in_the_clients_words(option)?);
        }
    }
    let mut config = form.config(&for_client).ok_or(EXPECTED)?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(format!("the URL has no host; {EXPECTED}"));
    }
    // TCP keepalives detect a network that has gone silent. Linux refuses an idle time above nine
    // hours.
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
    Ok((config, tls))
}

/// The name and value that the client has for an option of libpq.
fn in_the_clients_words(option: &UrlOption) -> Result<(&str, &str), String> {
    let (name, value) = match (option.name.as_str(), option.value.as_str()) {
        ("target_session_attrs", "primary") => ("target_session_attrs", "read-write"),
        ("keepalives_count", value) => ("keepalives_retries", value),
        ("schema" | "currentSchema", _) => {
            return Err(format!(
                "the URL's option `{}` is not supported; write `options=-csearch_path%3DNAME`",
                option.name
            ));
        }
        pair if option.is_among(OF_THE_CLIENT) => pair,
        _ => return Err(option.refusal(&[tls_options::NAMES, WITHOUT_EFFECT].concat())),
    };
    match Form::Pairs.config(&[(name, value)]) {
        Some(_) => Ok((name, value)),
        None => Err(format!("the value of the URL's option `{}` is not supported", option.name)),
    }
}

/// The two ways to write a connection's settings.
enum Form<'a> {
    /// It holds what lies between `://` and `?`.
    Url(&'a str),
    /// `host=one port=5432`
    Pairs,
}

impl Form<'_> {
    fn config(&self, options: &[(&str, &str)]) -> Option<Config> {
        let write = |(name, value): &(&str, &str)| match self {
            Self::Url(_) => format!("{name}={}&", utf8_percent_encode(value, NON_ALPHANUMERIC)),
            Self::Pairs => format!("{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'")),
        };
        let options: String = options.iter().map(write).collect();
        match self {
            Self::Url(address) => format!("postgres://{address}?{options}").parse().ok(),
            Self::Pairs => options.parse().ok(),
        }
    }
}

fn split(text: &str) -> Option<(Form<'_>, Vec<UrlOption>)> {
    let Some(rest) = after_scheme(text.trim_start()) else {
        return Some((Form::Pairs, UrlOption::list(pairs(text)?)));
    };
    if has_stray_at_sign(rest) {
        return None;
    }
    // A password may end in a space.
    let last_option = rest.split_once('?').and_then(|(_, query)| query.rsplit('&').next());
    let ends_in_password = last_option.is_some_and(|option| option.starts_with("password="));
    let rest = if ends_in_password { rest.trim_end_matches(['\r', '\n']) } else { rest.trim_end() };
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    Some((Form::Url(address), UrlOption::parse_query(query)?))
}

/// It also takes the schemes of JDBC and of `SQLAlchemy`, such as `postgresql+psycopg2`.
fn after_scheme(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    let scheme = scheme.to_ascii_lowercase();
    let name = scheme.trim_start_matches("jdbc:").split('+').next()?;
    matches!(name, "postgres" | "postgresql").then_some(rest)
}

/// Whether the URL has an `@` that the client would misread. It ends the credentials at the first
/// `@`, so what follows, perhaps a password, would be looked up and shown as a host.
fn has_stray_at_sign(rest: &str) -> bool {
    rest.rsplit_once('@').is_some_and(|(credentials, _)| credentials.contains(['@', '/', '?']))
}

/// Reads `name=value name='a value'`, in which a backslash escapes the next character.
fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (name, after_name) = rest.split_once('=')?;
        let name = name.trim_end();
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return None;
        }
        let written = after_name.trim_start();
        let quoted = written.strip_prefix('\'');
        let mut characters = quoted.unwrap_or(written).chars();
        let mut value = String::new();
        loop {
            match (characters.next(), quoted.is_some()) {
                (None, true) => return None,
                (None, false) | (Some('\''), true) => break,
                (Some(space), false) if space.is_whitespace() => break,
                (Some('\\'), _) => value.extend(characters.next()),
                (Some(other), _) => value.push(other),
            }
        }
        pairs.push((name.to_owned(), value));
        rest = characters.as_str().trim_start();
    }
    Some(pairs)
}

/// What logs and errors call the server.
pub(super) fn name(config: &Config) -> String {
    let host = if let Some(Host::Tcp(host)) = config.get_hosts().first() { host } else { "" };
    format!("postgres://{host}:{}", first_port(config))
}

pub(super) fn first_port(config: &Config) -> u16 {
    config.get_ports().first().copied().unwrap_or(5432)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_client_can_read_keeps_its_meaning() {
        let meaning = |config: &Config| {
            let text = [config.get_user(), config.get_dbname(), config.get_options()];
            let place = (config.get_hosts(), config.get_hostaddrs(), config.get_ports());
            format!("{text:?} {place:?} {:?}", config.get_password())
        };
        for url in [
            "postgres://a%40b:p%25%FF+#&=@[::1]:1,two/d%20b?options=-c%20a=b+c&",
            "postgresql:///shop?host=%2Frun%2Fpostgresql&port=2&password=a'b\\c#?d ",
            "postgres://one?password=sslmode%3Dverify-full&user=",
            r"host = one,two port=1,2 password='a b\'c\\' user=d\ e dbname=''options=x'y=z",
            "hostaddr=127.0.0.1 password=postgres://a",
        ] {
            let (ours, _) = parse(url, Duration::from_secs(1)).unwrap();
            assert_eq!(meaning(&ours), meaning(&url.parse().unwrap()), "{url}");
        }
    }
}
