//! A statement on a connection that a test has stubbed.
//!
//! The stub gets a message whose body is the JSON array of the parameters. It answers with rows by
//! replacing that body.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::value::RawValue;

use super::{ROW_COUNT, SqlStep, uri_of};
use crate::backend::sql::{JsonBuffer, SqlArgument, SqlRows};
use crate::repository::{StubTransaction, Transaction};
use crate::{Body, CamelError, Exchange, Json, Message, MockEndpoint, Target, Value};

const QUERY: &str = "CamelSqlQuery";

pub(super) struct Call<'a> {
    pub(super) stub: &'a MockEndpoint,
    pub(super) step: &'a SqlStep,
    pub(super) transaction: Option<&'a dyn Transaction>,
}

impl Call<'_> {
    /// Returns the count of rows that were given or changed.
    pub(super) async fn run_into(
        self,
        arguments: &[SqlArgument<'_>],
        rows: Option<&mut SqlRows>,
    ) -> Result<u64, CamelError> {
        let values: Vec<Json> = arguments.iter().map(as_json).collect::<Result<_, _>>()?;
        let values: Vec<&str> = values.iter().map(Json::as_str).collect();
        let parameters = Json::from_valid(&format!("[{}]", values.join(",")));
        let text = self.step.statement.text;
        let mut call = Exchange::new(Message::new(parameters.clone()).with_header(QUERY, text));
        let transaction = self.transaction.and_then(StubTransaction::of);
        let connection = &*self.step.connection;
        self.stub
            .receive_in(transaction, &mut call, Target::named(connection, None), None)
            .await
            .map_err(|error| CamelError::from_endpoint(&uri_of(connection), error))?;

        let answer = &call.input;
        let Some(rows) = rows else {
            return answer
                .headers
                .get(ROW_COUNT)
                .map_or(Ok(1), |_| answer.headers.parse(ROW_COUNT));
        };
        // Rows may well equal the parameters, so only the same text in memory means that there is no answer.
        let has_no_answer = match &answer.body {
            Body::Json(json) => std::ptr::eq(json.as_str(), parameters.as_str()),
            other => matches!(other, Body::Empty),
        };
        if !has_no_answer {
            let answered: Vec<&RawValue> = answer.body.json().map_err(|_| wrong_answer(text))?;
            for row in answered {
                rows.push(|out, as_value| {
                    write_row(row, as_value, out).ok_or_else(|| wrong_answer(text))
                })?;
            }
        }
        Ok(rows.count() as u64)
    }
}

fn as_json(argument: &SqlArgument<'_>) -> Result<Json, CamelError> {
    match &*argument.value {
        Value::Text(text) => Json::serialize(text.as_str()),
        Value::Bytes(bytes) => {
            bytes.text().map_or_else(|_| Json::serialize(&bytes[..]), Json::serialize)
        }
        Value::Null => Json::serialize(&()),
        Value::Float(float) if !float.get().is_finite() => Json::serialize(&float.to_string()),
        other => Ok(Json::from_valid(&other.displayed())),
    }
}

fn write_row(row: &RawValue, as_value: bool, out: &mut JsonBuffer) -> Option<()> {
    let columns: BTreeMap<String, &RawValue> = serde_json::from_str(row.get()).ok()?;
    let json = if as_value { columns.values().next().filter(|_| columns.len() == 1)? } else { row };
    out.write_all(json.get().as_bytes()).ok()
}

fn wrong_answer(statement: &str) -> CamelError {
    CamelError::configuration(format!(
        "the stub must answer `{statement}` with a JSON array that has an object of its columns for each row"
    ))
}
