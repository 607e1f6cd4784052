//! Where log lines go, and how message text is made safe for them.

use std::fmt::{self, Write as _};
use std::io::Write as _;

use tracing::Level;
use tracing::subscriber::NoSubscriber;

use super::log_fields::FieldsText;

/// The most bytes of one log line; the rest is cut.
pub(crate) const MAX_LINE: usize = 4096;

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LogLevel {
    /// The finest detail.
    Trace,
    /// Detail for finding a fault.
    Debug,
    /// Normal operation.
    Info,
    /// A risk, or something that put itself right.
    Warn,
    /// A failure.
    Error,
}

impl std::str::FromStr for LogLevel {
    type Err = crate::CamelError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Trace, Self::Debug, Self::Info, Self::Warn, Self::Error]
            .into_iter()
            .find(|level| format!("{level:?}").eq_ignore_ascii_case(text))
            .ok_or_else(|| {
                crate::CamelError::configuration("expected trace, debug, info, warn or error")
            })
    }
}

/// Calls a `tracing` macro at a level that is known only at run time. Those macros need a constant.
macro_rules! at_level {
    ($level:expr, $call:ident!($($rest:tt)*)) => {
        match $level {
            LogLevel::Trace => tracing::$call!(target: "camel_runtime", Level::TRACE $($rest)*),
            LogLevel::Debug => tracing::$call!(target: "camel_runtime", Level::DEBUG $($rest)*),
            LogLevel::Info => tracing::$call!(target: "camel_runtime", Level::INFO $($rest)*),
            LogLevel::Warn => tracing::$call!(target: "camel_runtime", Level::WARN $($rest)*),
            LogLevel::Error => tracing::$call!(target: "camel_runtime", Level::ERROR $($rest)*),
        }
    };
}

fn nobody_subscribes() -> bool {
    tracing::dispatcher::get_default(tracing::Dispatch::is::<NoSubscriber>)
}

pub(crate) fn enabled(level: LogLevel) -> bool {
    at_level!(level, enabled!()) || (level >= LogLevel::Info && nobody_subscribes())
}

/// Logs one line. With no subscriber it goes to standard error, so that a lost payload is never
/// silent.
pub fn log(level: LogLevel, route: Option<&str>, text: fmt::Arguments<'_>) {
    let line = one_line(&text.to_string(), MAX_LINE);
    if !nobody_subscribes() {
        at_level!(level, event!(, route, "{line}"));
    } else if level >= LogLevel::Info {
        let level = format!("{level:?}").to_uppercase();
        let origin = one_line(route.unwrap_or("camel_runtime"), MAX_LINE);
        let fields = FieldsText::current();
        let fields = fields.as_ref().map_or("", |fields| &*fields.0);
        // A closed standard error must not fail an exchange.
        let _ = writeln!(std::io::stderr().lock(), "{level:5} {origin}{fields}: {line}");
    }
}

/// Escapes line breaks, control characters and changes of text direction, and cuts at `limit`
/// bytes.
pub(super) fn one_line(text: &str, limit: usize) -> String {
    let mut line = String::new();
    for character in text.chars() {
        if line.len() >= limit {
            line.push('…');
            break;
        }
        let changes_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || changes_layout {
            let _ = write!(line, "{}", character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// Quotes text from a message for use in an error: in backticks, shortened, and on one line.
pub fn quoted(text: &str) -> String {
    format!("`{}`", one_line(text, 128))
}

/// At most `limit` bytes of the text.
pub fn cut(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// Whether a header of this name is likely to hold a credential.
pub fn suggests_secret(name: &str) -> bool {
    const WORDS: [&str; 13] = [
        "authorization",
        "cookie",
        "password",
        "secret",
        "token",
        "credential",
        "jwt",
        "assertion",
        "apikey",
        "authkey",
        "accesskey",
        "functionskey",
        "subscriptionkey",
    ];
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    WORDS.iter().any(|word| name.contains(word))
}
