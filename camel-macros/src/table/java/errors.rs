//! Java's exception classes.

use super::{Table, look_up};

pub(super) const ERRORS: &Table = &[
    (
        "Exception Throwable RuntimeException CamelException RuntimeCamelException CamelExecutionException CamelExchangeException",
        "`CamelError` selects every error",
    ),
    (
        "IOException FileNotFoundException UncheckedIOException",
        "write `std::io::Error`, with `matches = ..` for one kind",
    ),
    ("HttpOperationFailedException", "write `HttpError`"),
    (
        "ConnectException SocketException UnknownHostException JMSException",
        "write `CamelError, matches = error if error.class() == ErrorClass::Outage`",
    ),
    (
        "TimeoutException ExchangeTimedOutException",
        "for a `timeout` block, write `CamelError, matches = CamelError::TimedOut(_)`",
    ),
    (
        "ValidationException PredicateValidationException InvalidPayloadException TypeConversionException JsonParseException JsonProcessingException JsonMappingException",
        "write `CamelError, matches = CamelError::InvalidMessage(_)`",
    ),
];

/// Advice for a name that looks like one of Java's exceptions.
pub(crate) fn error_advice(name: &str) -> Option<&'static str> {
    const OTHER: &str = "name a Rust type that implements `std::error::Error`; `CamelError` selects every error, and `matches = CamelError::Failed(_)` those of `fail`";
    look_up(ERRORS, name).or(name.ends_with("Exception").then_some(OTHER))
}
