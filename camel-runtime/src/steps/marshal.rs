//! Between a JSON body and a format on the wire.

use crate::format::csv::format::Csv;
use crate::format::csv::writing;
use crate::format::decoding::decode_whole;
use crate::format::{Part, Splitter};
use crate::steps::{Step, StepResult};
use crate::{Body, CamelError, Exchange, Json, Setup};

const MAX_RESULT: usize = 64 << 20;

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Csv(Csv),
}

/// Writes a JSON body as text: `json()` as it is, and `csv(..)` with a header and a row for each object.
///
/// ```
/// # camel_runtime::doc_route! { r#"[{"id": 7, "note": "=1+1"}]"# => "id,note\r\n7,'=1+1\r\n",
/// .marshal(csv())
/// # }
/// ```
#[must_use]
pub fn marshal(format: Format) -> Marshal {
    Marshal(format)
}

pub struct Marshal(pub(crate) Format);

impl Step for Marshal {
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let body = &mut exchange.input.body;
        body.load().await?;
        *body = match &self.0 {
            Format::Csv(format) => writing::write(body, format)?.into(),
            Format::Json => body.to_json_text()?.into(),
        };
        Ok(())
    }
}

/// Reads text or bytes into a JSON body: `csv(..)` as an array with an object for each record.
///
/// ```
/// # camel_runtime::doc_route! { "Id;Total\n7;1.50" => r#"[{"id":"7","total":1.50}]"#,
/// .unmarshal(csv(columns = ["id", "total"], numbers = ["total"]))
/// # }
/// ```
#[must_use]
pub fn unmarshal(format: Format) -> Unmarshal {
    Unmarshal(format)
}

pub struct Unmarshal(Format);

impl Step for Unmarshal {
    fn prepare(&mut self, setup: &mut Setup) {
        if let Format::Csv(format) = &mut self.0 {
            format.prepare(setup);
        }
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let json = match &self.0 {
            Format::Csv(format) => Box::pin(read_csv(format, exchange)).await?,
            Format::Json => Box::pin(read_json(&exchange.input.body)).await?,
        };
        exchange.input.body = Body::Json(json);
        Ok(())
    }
}

async fn read_json(body: &Body) -> Result<Json, CamelError> {
    body.load().await?;
    decode_whole(body.as_slice()?, "the body", |_| None)?.parse()
}

pub(super) async fn read_csv(format: &Csv, exchange: &Exchange) -> Result<Json, CamelError> {
    let mut records = format.open(exchange).await?;
    let mut some = Vec::new();
    let mut array = String::from("[");
    loop {
        records.read_some(&mut some).await?;
        if some.is_empty() {
            array.push(']');
            return Ok(Json::from_valid(&array));
        }
        for Part { body, fault, .. } in some.drain(..) {
            if let Some(fault) = fault {
                return Err(*fault);
            }
            array.extend([if array.len() > 1 { "," } else { "" }, &body.to_text()?]);
        }
        if array.len() > MAX_RESULT {
            return Err(CamelError::LimitExceeded(
                format!(
                    "the records take more than {MAX_RESULT} bytes; use `split(csv_records())`"
                )
                .into(),
            ));
        }
    }
}
