use std::any::TypeId;
use std::error::Error;

use crate::engine::task::catch_panic;
use crate::expression::Predicate;
use crate::settle::{Restore, Scope};
use crate::telemetry::logging::{LogLevel, log};
use crate::{CamelError, Exchange, Setup};

/// Which errors an `on_exception` or `do_catch` is for.
pub struct Selector {
    is_of_kind: Box<dyn Fn(&CamelError) -> bool + Send + Sync>,
    pub(crate) is_catch_all: bool,
    pub(crate) when: Option<Box<dyn Predicate>>,
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an error type",
    label = "expected a type that implements `std::error::Error`",
    note = "`CamelError` selects every error"
)]
pub trait ErrorType: 'static {
    fn from_dyn<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e Self>;
}

#[diagnostic::do_not_recommend]
impl<E: Error + 'static> ErrorType for E {
    fn from_dyn<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e Self> {
        error.downcast_ref()
    }
}

/// Selects only an error that has, anywhere along its sources, one that fits this Rust pattern.
#[must_use]
pub fn matches<E: ErrorType>(fits: impl Fn(&E) -> bool + Send + Sync + 'static) -> Selector {
    let is_of_kind = move |error: &CamelError| error.chain().filter_map(E::from_dyn).any(&fits);
    Selector { is_of_kind: Box::new(is_of_kind), is_catch_all: false, when: None }
}

#[must_use]
pub fn all_errors<E: ErrorType>() -> Selector {
    Selector {
        is_catch_all: TypeId::of::<E>() == TypeId::of::<CamelError>(),
        ..matches::<E>(|_| true)
    }
}

impl Selector {
    pub(crate) fn prepare(&mut self, setup: &mut Setup) {
        if let Some(when) = &mut self.when {
            when.prepare(setup);
        }
    }

    /// Whether the handler is for `error`. A `when` that fails is logged and counts as false, so
    /// that its own error does not replace `error`.
    pub(crate) fn selects(&self, error: &CamelError, exchange: &mut Exchange) -> bool {
        if !(self.is_of_kind)(error) {
            return false;
        }
        let Some(when) = &self.when else { return true };
        let scope = Scope::open(exchange, Restore::Nothing).handling(error);
        let holds = catch_panic(|| when.matches(&scope)).flatten();
        holds.unwrap_or_else(|fault| {
            let fault = fault.with_causes();
            log(
                LogLevel::Warn,
                None,
                format_args!("the `when` of an error handler failed: {fault}"),
            );
            false
        })
    }
}
