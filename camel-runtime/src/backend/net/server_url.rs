//! Parses `scheme://user:password@host:port,host:port/path`. No error quotes the URL, since it may
//! hold a password.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::Credentials;

/// The URL of a server, or of several that stand in for each other.
#[derive(Clone)]
pub struct ServerUrl {
    /// What comes before `://`.
    pub scheme: String,
    /// What comes before `@`, decoded.
    pub credentials: Option<Credentials>,
    /// At least one.
    pub hosts: Vec<Host>,
    /// The segments that are not empty, decoded.
    pub path: Vec<String>,
}

/// One host of a URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// A name or an address, with no brackets.
    pub name: String,
    /// The URL's, or else the scheme's default.
    pub port: u16,
}

impl ServerUrl {
    /// `schemes` lists the accepted schemes with their default ports. The `url` crate is not used
    /// because it cannot parse a list of hosts.
    pub fn parse(url: &str, schemes: &[(&str, u16)]) -> Result<Self, String> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let Some((_, default_port)) = schemes.iter().find(|(known, _)| *known == scheme) else {
            let known: Vec<String> =
                schemes.iter().map(|(known, _)| format!("`{known}://`")).collect();
            return Err(format!("the URL must start with one of {}", known.join(", ")));
        };
        let (user_info, rest) =
            rest.rsplit_once('@').map_or((None, rest), |(user, rest)| (Some(user), rest));
        if rest.contains(['?', '#']) {
            return Err("the URL takes no options; set them on the builder".into());
        }
        // Otherwise the text after an `@` in the path would be taken for the host, and be sent the
        // password.
        if user_info.is_some_and(has_a_host_and_path) {
            return Err("write `%40` for an `@` in the URL's path or password".into());
        }
        let credentials = user_info.map(|user_info| {
            let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
            Credentials { user: decoded(user), password: decoded(password) }
        });
        let mut parts = rest.split('/');
        let hosts = parts.next().unwrap_or_default().split(',');
        Ok(Self {
            scheme: scheme.to_owned(),
            credentials,
            hosts: hosts.map(|host| Host::parse(host, *default_port)).collect::<Result<_, _>>()?,
            path: parts.filter(|part| !part.is_empty()).map(decoded).collect(),
        })
    }
}

/// Whether what comes before the last `@` looks like `host/path` or `user:password@host/path`.
fn has_a_host_and_path(user_info: &str) -> bool {
    user_info
        .rsplit_once('/')
        .is_some_and(|(before, _)| before.contains('@') || !before.contains(':'))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Host {
    fn parse(text: &str, default_port: u16) -> Result<Self, String> {
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => {
                (name, port.parse().map_err(|_| "the URL's port is not a number up to 65535")?)
            }
            None => (text, default_port),
        };
        let name = name.trim_matches(['[', ']']);
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err("the URL needs a host".into());
        }
        Ok(Self { name: name.to_owned(), port })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}

/// Shows the URL without its credentials.
impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<String> = self.hosts.iter().map(Host::to_string).collect();
        write!(f, "{}://{}", self.scheme, hosts.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCHEMES: &[(&str, u16)] = &[("a", 1)];

    #[test]
    fn it_has_credentials_several_hosts_and_a_path_and_shows_no_password() {
        let url = ServerUrl::parse("a://me:p%25/a@ss@one,[::1]:3,[::2]/x/0", SCHEMES).unwrap();
        assert_eq!(url.to_string(), "a://one:1,[::1]:3,[::2]:1");
        assert_eq!(url.path, ["x", "0"]);
        assert_eq!(url.credentials.unwrap().password, "p%/a@ss");
    }

    #[test]
    fn the_end_of_a_path_is_not_taken_for_the_host() {
        for url in ["a://me:secret@host/team@other", "a://host/team@other"] {
            assert!(ServerUrl::parse(url, SCHEMES).is_err(), "{url}");
        }
        assert_eq!(
            ServerUrl::parse("a://host/team%40other", SCHEMES).unwrap().path,
            ["team@other"]
        );
    }

    #[test]
    fn no_error_quotes_the_url() {
        for url in [
            "b://me:secret@host",
            "me:secret@host",
            "a://me:secret",
            "a://me:secret@",
            "a://host?password=secret",
        ] {
            let error = ServerUrl::parse(url, SCHEMES).err().unwrap();
            assert!(!error.contains("secret"), "{error}");
        }
    }
}
