use super::{Step, StepResult};
use crate::expression::Expression;
use crate::expression::lookup::require_name;
use crate::message::HeaderName;
use crate::{Exchange, Setup, Text};

/// Replaces the body.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "<a>",
/// .set_body("<${body}>")
/// # }
/// ```
pub fn set_body<E: Expression>(value: E) -> SetBody<E> {
    SetBody(value)
}

pub struct SetBody<E>(E);

impl<E: Expression> Step for SetBody<E> {
    const NEVER_WAITS: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.0.prepare(setup);
    }

    #[inline(always)]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        exchange.input.body = self.0.body(exchange)?;
        Ok(())
    }
}

/// Sets a header, replacing every value of that name.
///
/// ```
/// # camel_runtime::doc_route! { r#"{"id":7}"# => "7",
/// .set_header("id", json_path("$.id"))
/// # .set_body("${header.id}") }
/// ```
pub fn set_header<E: Expression>(name: Text, value: E) -> SetHeader<E> {
    SetHeader(HeaderName::new(name), value)
}

pub struct SetHeader<E>(HeaderName, E);

impl<E: Expression> Step for SetHeader<E> {
    const NEVER_WAITS: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        require_name(&self.0.text, setup);
        self.1.prepare(setup);
    }

    #[inline(always)]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        if let Some(value) = self.1.fixed() {
            exchange.input.headers.set_cloned(&self.0, value);
            return Ok(());
        }
        let value = self.1.value(exchange)?.into_owned();
        exchange.input.headers.set(&self.0, value);
        Ok(())
    }
}

/// Sets a property of the exchange, which no sink sends on.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .set_property("original", body())
/// # .set_body("b").set_body(property("original")) }
/// ```
pub fn set_property<E: Expression>(name: Text, value: E) -> SetProperty<E> {
    SetProperty(name, value)
}

pub struct SetProperty<E>(Text, E);

impl<E: Expression> Step for SetProperty<E> {
    const NEVER_WAITS: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        require_name(&self.0, setup);
        self.1.prepare(setup);
    }

    #[inline(always)]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        let value = self.1.value(exchange)?.into_owned();
        exchange.set_property(self.0.clone(), value);
        Ok(())
    }
}
