//! Between a body that steps can read and a format on the wire.

use crate::format::{Reads, Writes};
use crate::steps::{Step, StepResult};
use crate::{Exchange, Setup};

/// Writes the body in a format: `json()`, `csv(..)`, `xml(..)`, `form()`, `base64()` or `gzip()`. Sinks
/// send the result with that format's media type.
///
/// ```
/// # camel_runtime::doc_route! { r#"[{"id": 7, "note": "=1+1"}]"# => "id,note\r\n7,'=1+1\r\n",
/// .marshal(csv())
/// # }
/// ```
#[must_use]
pub fn marshal<F: Writes>(format: F) -> Marshal<F> {
    Marshal(format)
}

pub struct Marshal<F>(pub(crate) F);

impl<F> Marshal<F> {
    #[must_use]
    pub fn form(self, change: impl FnOnce(F) -> F) -> Self {
        Self(change(self.0))
    }
}

impl<F: Writes> Step for Marshal<F> {
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let body = &mut exchange.input.body;
        if !F::STREAMS {
            body.load().await?;
        }
        *body = self.0.write(body)?;
        Ok(())
    }
}

/// Reads text or bytes in a format. `json()`, `csv(..)` and `form()` give JSON, `xml()` gives XML, and
/// `base64()` and `gzip()` give bytes.
///
/// ```
/// # camel_runtime::doc_route! { "Id;Total\n7;1.50" => r#"[{"id":"7","total":1.50}]"#,
/// .unmarshal(csv(columns = ["id", "total"], numbers = ["total"]))
/// # }
/// ```
#[must_use]
pub fn unmarshal<F: Reads>(format: F) -> Unmarshal<F> {
    Unmarshal(format)
}

pub struct Unmarshal<F>(F);

impl<F> Unmarshal<F> {
    #[must_use]
    pub fn form(self, change: impl FnOnce(F) -> F) -> Self {
        Self(change(self.0))
    }
}

impl<F: Reads> Step for Unmarshal<F> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.0.prepare(setup);
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        exchange.input.body = Box::pin(self.0.read(exchange)).await?;
        Ok(())
    }
}
