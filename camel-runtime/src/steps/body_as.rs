//! `body_as`, which starts a typed stretch.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::split::SPLIT_LINE;
use super::{Step, StepResult};
use crate::format::ReadsInto;
use crate::format::csv::format::Csv;
use crate::format::csv::values;
use crate::typed::decode::Decode;
use crate::typed::{BodyValue, Witness};
use crate::{Body, CamelError, Exchange, Setup};

/// Decodes the body once. From here on it is a value of this type, and the compiler checks each use.
///
/// ```
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Order { cents: u64 }
/// # camel_runtime::doc_route! { r#"{"cents": 250}"# => "250",
/// .body_as(Order)
/// .set_body("${body.cents}")
/// # }
/// ```
#[must_use]
pub fn body_as<T>(_: Witness<T>) -> BodyAs<T> {
    BodyAs(PhantomData)
}

pub struct BodyAs<T>(PhantomData<fn() -> T>);

impl<T> BodyAs<T> {
    /// `json()`, the default; `csv(..)` for a list of records; `xml()`; or `form()`.
    #[must_use]
    #[allow(clippy::unused_self, reason = "the macro gives each option through a method")]
    pub fn format<F: ReadsInto<T>>(self, format: F) -> BodyInFormat<T, F> {
        BodyInFormat(format.for_value(), PhantomData)
    }
}

impl<T: Decode> Step for BodyAs<T> {
    const NEVER_WAITS: bool = !T::IS_TYPED;

    #[inline]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        T::decode(&mut exchange.input.body)
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        if T::IS_TYPED {
            exchange.input.body.load().await?;
        }
        self.run_now(exchange)
    }
}

pub struct BodyInFormat<T, F>(F, PhantomData<fn() -> T>);

impl<T, F> BodyInFormat<T, F> {
    #[must_use]
    pub fn form(self, change: impl FnOnce(F) -> F) -> Self {
        Self(change(self.0), PhantomData)
    }
}

impl<T: 'static, F: ReadsInto<T>> Step for BodyInFormat<T, F> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.0.prepare(setup);
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        Ok(Box::pin(self.0.read_into(exchange)).await?)
    }
}

/// The type of each part. The splitter's text is decoded as by `body_as`, and a CSV record by the
/// names of its columns.
#[must_use]
pub fn into<T>(part: Witness<T>) -> Witness<T> {
    part
}

/// The first step in the block of `split(csv_records(), into = T)`.
#[must_use]
pub fn record_as<T: BodyValue + DeserializeOwned>(_: Witness<T>, format: Csv) -> impl Step {
    RecordAs(format, PhantomData::<fn() -> T>)
}

struct RecordAs<T>(Csv, PhantomData<fn() -> T>);

impl<T: BodyValue + DeserializeOwned> Step for RecordAs<T> {
    const NEVER_WAITS: bool = true;

    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        let record = exchange.input.body.to_text()?;
        let value: T = values::read_record(&record, &self.0).map_err(|error| {
            let line = exchange.property(SPLIT_LINE).cloned().unwrap_or_default();
            match error {
                CamelError::InvalidMessage(problem) => {
                    CamelError::InvalidMessage(format!("line {line}: {problem}").into())
                }
                other => other,
            }
        })?;
        exchange.input.body = Body::typed(value, record.len());
        Ok(())
    }
}
