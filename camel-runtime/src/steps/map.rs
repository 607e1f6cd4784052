use super::{Step, StepResult};
use crate::typed::transform::Transform;
use crate::typed::{BodyValue, Witness};
use crate::{CamelError, Exchange};

/// Makes the function's result the typed body. The function takes the value, and with
/// `state = value` also `&State`. It may be async, and may return a `Result`, whose `Err` fails the
/// exchange.
///
/// ```
/// # camel_runtime::doc_route! { "[1, 2]" => "3",
/// .body_as(Vec<u32>)
/// .map(|numbers| numbers.iter().sum::<u32>())
/// # }
/// ```
pub fn map<T, U, F>(input: Witness<T>, output: Witness<U>, function: F) -> Map<T, U, F> {
    Map { function, _types: (input, output) }
}

pub struct Map<T, U, F> {
    function: F,
    _types: (Witness<T>, Witness<U>),
}

impl<T: BodyValue + Clone, U: BodyValue, F: Transform<T, Output = U>> Step for Map<T, U, F> {
    const NEVER_WAITS: bool = F::NEVER_WAITS;

    #[inline]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        let value = exchange.input.body.take_value(exchange.is_recoverable)?;
        let mapped = self.function.apply_now(value).map_err(CamelError::from_processor)?;
        exchange.input.body.put_value(mapped, 0);
        Ok(())
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let value = exchange.input.body.take_value(exchange.is_recoverable)?;
        let mapped = self.function.apply(value).await.map_err(CamelError::from_processor)?;
        exchange.input.body.put_value(mapped, 0);
        Ok(())
    }
}
