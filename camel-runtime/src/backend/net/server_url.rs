//! Parses `scheme://user:password@host:port,host:port/path?name=value`. No error quotes the URL,
//! since it may hold a password.

use std::fmt;

use super::url_option::decoded;
use super::{Credentials, UrlOption};
use crate::backend::suggests_secret;

/// The URL of a server, or of several that stand in for each other.
#[derive(Clone)]
pub struct ServerUrl {
    /// The accepted scheme that stands before `://`.
    pub scheme: String,
    /// What comes before `@`, decoded.
    pub credentials: Option<Credentials>,
    /// At least one.
    pub hosts: Vec<Host>,
    /// The segments that are not empty, decoded.
    pub path: Vec<String>,
    options: Vec<UrlOption>,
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
    /// As [`parse_with_options`](Self::parse_with_options), for a URL that takes no options.
    pub fn parse(url: &str, schemes: &[(&str, u16)]) -> Result<Self, String> {
        Self::parse_with_options(url, schemes, &[])
    }

    /// `schemes` lists the accepted schemes with their default ports, and `accepted` the options,
    /// as for [`UrlOption::is_among`]. Any other option is refused by name. The `url` crate is not
    /// used because it cannot parse a list of hosts.
    pub fn parse_with_options(
        url: &str,
        schemes: &[(&str, u16)],
        accepted: &[&str],
    ) -> Result<Self, String> {
        let (written, rest) = url.trim().split_once("://").unwrap_or_default();
        // Some hosts write `amqp+ssl` for `amqps`.
        let scheme = written.to_ascii_lowercase().replace("+ssl", "s");
        let Some((_, default_port)) = schemes.iter().find(|(known, _)| *known == scheme) else {
            let known: Vec<String> =
                schemes.iter().map(|(known, _)| format!("`{known}://`")).collect();
            return Err(format!("the URL must start with one of {}", known.join(", ")));
        };
        let (user_info, rest) =
            rest.rsplit_once('@').map_or((None, rest), |(user, rest)| (Some(user), rest));
        if rest.contains('#') {
            return Err("the URL takes no `#`; write `%23` for one in a name or a value".into());
        }
        if user_info.is_some_and(|user_info| ends_in_an_option(user_info, accepted)) {
            return Err("write `%40` for an `@` in the URL's options".into());
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let options = UrlOption::parse_query(query)
            .ok_or("each of the URL's options must be `name=value`")?;
        if let Some(other) = options.iter().find(|option| !option.is_among(accepted)) {
            return Err(other.refusal(accepted));
        }
        // Some hosts repeat the scheme before each host of a list.
        let rest = rest.replace(&format!(",{written}://"), ",");
        if rest.contains(',') && rest.contains("://") {
            return Err("the URL's hosts must all have one scheme".into());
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
            scheme,
            credentials,
            hosts: hosts.map(|host| Host::parse(host, *default_port)).collect::<Result<_, _>>()?,
            path: parts.filter(|part| !part.is_empty()).map(decoded).collect(),
            options,
        })
    }

    /// The last value of an option.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().rfind(|option| option.name == name).map(|option| option.value.as_str())
    }
}

/// Whether the last `@` seems to be in an option. What follows it would be taken for the host, and
/// be sent the password. A password may hold `?` and `=` too, so only a known name counts.
fn ends_in_an_option(user_info: &str, accepted: &[&str]) -> bool {
    let Some((_, query)) = user_info.split_once('?') else { return false };
    query.split(['?', '&']).filter_map(|option| option.split_once('=')).any(|(name, _)| {
        suggests_secret(name) || accepted.iter().any(|known| known.split('=').next() == Some(name))
    })
}

/// Whether what comes before the last `@` looks like `host/path` or `user:password@host/path`.
fn has_a_host_and_path(user_info: &str) -> bool {
    user_info
        .rsplit_once('/')
        .is_some_and(|(before, _)| before.contains('@') || !before.contains(':'))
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
    fn a_scheme_may_be_in_upper_case_end_in_ssl_and_be_repeated() {
        let schemes = &[("a", 1), ("as", 2)];
        for (url, meaning) in [
            ("A://one\n", "a://one:1"),
            ("a+ssl://one,a+ssl://two:3", "as://one:2,two:3"),
            ("a://me:p?s=s#@one?", "a://one:1"),
        ] {
            assert_eq!(ServerUrl::parse(url, schemes).unwrap().to_string(), meaning);
        }
        assert!(ServerUrl::parse("a://one,as://two", schemes).is_err());
    }

    #[test]
    fn an_option_is_accepted_or_else_refused_by_name() {
        let parse = |url| ServerUrl::parse_with_options(url, SCHEMES, &["size", "verify=yes"]);
        let url = parse("a://host/x?size=1&verify=YES&size=%32").unwrap();
        assert_eq!((url.option("size"), url.path.as_slice()), (Some("2"), ["x".into()].as_slice()));
        for (url, reason) in [
            ("a://host?colour=secret", "`colour` is not supported"),
            ("a://host?verify=secret", "`verify` can only be `yes`"),
            ("a://host?secret", "`name=value`"),
            ("a://host?secret/+=", "name is not valid"),
            ("a://me:secret@host?size=1@other", "`%40`"),
        ] {
            let error = parse(url).err().unwrap();
            assert!(error.contains(reason) && !error.contains("secret"), "{error}");
        }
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
