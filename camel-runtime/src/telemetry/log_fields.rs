//! The route option `log_fields`.
//!
//! A subscriber gets the fields as a span, so the user's own events have them too. With no subscriber
//! there are no spans, so they are also kept as text, for the thread that is running the exchange.

use std::cell::RefCell;
use std::fmt::Write as _;
use std::future::poll_fn;
use std::sync::Arc;

use tracing::Span;
use tracing::span::Entered;

use super::logging::one_line;
use crate::engine::task::catch_panic;
use crate::expression::{Expression, Purpose, Rendering};
use crate::{Exchange, Setup};

/// The most bytes of one value; the rest is cut.
const MAX_VALUE: usize = 256;

/// Makes the span from the value of each field, in their order.
type MakeSpan = fn(&[Option<&str>]) -> Span;

thread_local! {
    static CURRENT: RefCell<Option<FieldsText>> = const { RefCell::new(None) };
}

/// Adds fields to every line that is logged for an exchange, also in its parts and in the routes that it
/// calls. They are read once, as it enters the route.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .log_fields(order = header("id"), shop = "north")
/// .log("received")
/// # }
/// ```
#[must_use]
pub fn log_fields(make_span: MakeSpan) -> LogFields {
    LogFields { make_span, fields: Vec::new() }
}

pub struct LogFields {
    make_span: MakeSpan,
    fields: Vec<(&'static str, Box<dyn Expression>)>,
}

impl LogFields {
    #[must_use]
    pub fn field(mut self, name: &'static str, value: impl Expression) -> Self {
        self.fields.push((name, Box::new(value)));
        self
    }

    pub(crate) fn prepare(&mut self, setup: &mut Setup) {
        self.fields.iter_mut().for_each(|(_, value)| value.prepare(setup));
    }

    /// The fields of an exchange that is entering the route, after those of the routes that called it.
    pub(crate) fn read(&self, exchange: &Exchange) -> FieldValues {
        let owned: Vec<_> = self.fields.iter().map(|(_, it)| text_of(&**it, exchange)).collect();
        let values: Vec<Option<&str>> = owned.iter().map(Option::as_deref).collect();
        let mut text = FieldsText::current().map_or_else(String::new, |it| it.0.to_string());
        for ((name, _), value) in self.fields.iter().zip(&values) {
            if let Some(value) = value {
                _ = write!(text, " {name}={value:?}");
            }
        }
        FieldValues { span: (self.make_span)(&values), text: FieldsText(text.into()) }
    }
}

/// `None` if the value is missing or empty, or the user's code panics.
fn text_of(value: &dyn Expression, exchange: &Exchange) -> Option<String> {
    let mut text = Rendering::new(Purpose::Log);
    catch_panic(|| value.render(exchange, &mut text)).flatten().ok()?;
    Some(one_line(&text.to_lossy_text(), MAX_VALUE)).filter(|text| !text.is_empty())
}

/// The fields of one exchange in one route.
pub(crate) struct FieldValues {
    span: Span,
    text: FieldsText,
}

impl FieldValues {
    /// Lines have the fields until the result is dropped, which must be before any `await`.
    pub(crate) fn enter(&self) -> (Entered<'_>, OuterFields) {
        (self.span.enter(), self.text.enter())
    }
}

/// Fields as they stand in a line on standard error, each after a space.
#[derive(Clone)]
pub(crate) struct FieldsText(pub(super) Arc<str>);

impl FieldsText {
    /// Those of the exchange that this thread is running, if its route has any.
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    fn enter(&self) -> OuterFields {
        OuterFields(CURRENT.replace(Some(self.clone())))
    }

    /// For work of the exchange that runs in a task of its own.
    pub(crate) fn around<T>(self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        let mut work = Box::pin(work);
        poll_fn(move |context| {
            let _outer = self.enter();
            work.as_mut().poll(context)
        })
    }
}

/// Evaluates `$start` with the future `$work` put inside the span and the fields of the exchange that
/// this thread is running. It is a macro so that a route with no fields pays for no wrapper.
macro_rules! with_log_fields {
    ($work:ident => $start:expr) => {{
        let $work = tracing::Instrument::in_current_span($work);
        match $crate::telemetry::log_fields::FieldsText::current() {
            None => $start,
            Some(fields) => {
                let $work = fields.around($work);
                $start
            }
        }
    }};
}
pub(crate) use with_log_fields;

/// Dropping it gives the thread back the fields that it had.
pub(crate) struct OuterFields(Option<FieldsText>);

impl Drop for OuterFields {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}
