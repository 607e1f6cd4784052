//! What a URL says: the hosts, how they are arranged, the database and the credentials.

use crate::backend::net::{Credentials, ServerUrl};

const SCHEMES: &[(&str, u16)] = &[
    ("redis", 6379),
    ("rediss", 6379),
    ("redis+sentinel", 26379),
    ("rediss+sentinel", 26379),
    ("redis+cluster", 6379),
    ("rediss+cluster", 6379),
    ("valkey", 6379),
    ("valkeys", 6379),
    ("valkey+sentinel", 26379),
    ("valkeys+sentinel", 26379),
    ("valkey+cluster", 6379),
    ("valkeys+cluster", 6379),
];

const OPTIONS: &[&str] = &[
    "db",
    "password",
    "ssl=true",
    "username",
    // These ask for what we do anyway, or only tune another client.
    "decode_responses",
    "family",
    "health_check_interval",
    "protocol",
    "socket_connect_timeout",
    "socket_keepalive",
    "socket_timeout",
    "ssl_cert_reqs=required",
    "ssl_cert_reqs=CERT_REQUIRED",
    "ssl_check_hostname=true",
];

pub(super) struct RedisUrl {
    pub(super) server: ServerUrl,
    pub(super) topology: Topology,
    pub(super) database: i64,
    pub(super) credentials: Option<Credentials>,
    pub(super) is_secure: bool,
}

pub(super) enum Topology {
    Single,
    Sentinel { master: String },
    Cluster,
}

impl RedisUrl {
    pub(super) fn parse(url: &str) -> Result<Self, String> {
        let server = ServerUrl::parse_with_options(url, SCHEMES, OPTIONS)?;
        let (transport, kind) = server.scheme.split_once('+').unwrap_or((&server.scheme, ""));
        let (topology, path) = match (kind, server.path.as_slice()) {
            ("", _) if server.hosts.len() > 1 => {
                return Err("several hosts need `redis+sentinel://` or `redis+cluster://`".into());
            }
            ("", path) => (Topology::Single, path),
            ("sentinel", [master, path @ ..]) => {
                (Topology::Sentinel { master: master.clone() }, path)
            }
            ("sentinel", []) => {
                return Err("the URL needs the master's name: `redis+sentinel://host/name`".into());
            }
            (_, path) => (Topology::Cluster, path),
        };
        let database = database(path, server.option("db"))?;
        if matches!(topology, Topology::Cluster) && database != 0 {
            return Err("a cluster has no databases, so its URL has no path".into());
        }
        Ok(Self {
            topology,
            database,
            credentials: credentials(&server),
            is_secure: matches!(transport, "rediss" | "valkeys") || server.option("ssl").is_some(),
            server,
        })
    }
}

fn database(path: &[String], option: Option<&str>) -> Result<i64, &'static str> {
    let number = match (path, option) {
        ([], None) => Some(0),
        ([], Some(number)) => number.parse::<u16>().ok(),
        ([number], None) => number.parse().ok(),
        (_, Some(_)) => return Err("the URL has a database both in its path and in `db`"),
        (_, None) => None,
    };
    number.map(i64::from).ok_or("the URL's path, or its `db`, must be the number of a database")
}

/// An option replaces its part of what comes before the `@`.
fn credentials(url: &ServerUrl) -> Option<Credentials> {
    let before_host = url.credentials.as_ref();
    let user = url.option("username").or(before_host.map(|given| given.user.as_str()));
    let password = url.option("password").or(before_host.map(|given| given.password.as_str()));
    user.or(password).map(|_| Credentials {
        user: user.unwrap_or_default().to_owned(),
        password: password.unwrap_or_default().to_owned(),
    })
}
