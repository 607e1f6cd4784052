//! Endpoints from which `poll_enrich` reads one file or object.

use super::template::Filled;
use crate::{BoxError, CamelError, Message, Setup};

/// An endpoint for `poll_enrich`.
#[diagnostic::on_unimplemented(
    message = "`poll_enrich` cannot read from `{Self}`",
    label = "expected a `file:` or `s3:` endpoint",
    note = "for the reply of a `direct:` route or an HTTP service, use `enrich`"
)]
pub trait Readable: Send + Sync + 'static {
    /// What reads, once the options are resolved.
    type Reader: Send + Sync + 'static;

    /// What logs, errors and `stub` call it.
    fn shown_uri(&self) -> String;

    /// Resolves how a message names what is read. A stub needs this too, so it uses no connection.
    ///
    /// # Errors
    /// An error becomes one of the faults that `start()` reports.
    fn naming(&self, setup: &mut Setup) -> Result<Naming, BoxError>;

    /// Resolves the rest, unless the endpoint is stubbed.
    ///
    /// # Errors
    /// An error becomes one of the faults that `start()` reports.
    fn reader(&self, setup: &mut Setup) -> Result<Self::Reader, BoxError>;

    /// The message that a source would make of `name`, or `None` if there is nothing of that name.
    fn read(
        reader: &Self::Reader,
        name: &str,
    ) -> impl Future<Output = Result<Option<Message>, CamelError>> + Send;
}

/// How a message names a file or an object.
pub struct Naming {
    /// The folder or bucket, for a stub to show.
    pub place: String,
    /// The header in which the message that is read has the name.
    pub header: &'static str,
    /// The name, with its `${..}`.
    pub template: Filled,
    /// Adds the value of one `${..}` to the name.
    pub append: fn(&str, &mut String) -> Result<(), CamelError>,
    /// Refuses a name that could lead out of the place.
    pub check: fn(&str) -> Result<(), CamelError>,
}

/// Stands for an endpoint that had a compile error.
#[diagnostic::do_not_recommend]
impl Readable for () {
    type Reader = ();

    fn shown_uri(&self) -> String {
        String::new()
    }

    fn naming(&self, _: &mut Setup) -> Result<Naming, BoxError> {
        Err("`()` is not an endpoint".into())
    }

    fn reader(&self, _: &mut Setup) -> Result<(), BoxError> {
        Ok(())
    }

    async fn read((): &(), _: &str) -> Result<Option<Message>, CamelError> {
        Ok(None)
    }
}
