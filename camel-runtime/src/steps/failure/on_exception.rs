use super::redelivery::{Redelivery, redelivery_options};
use super::selector::Selector;
use crate::expression::Predicate;
use crate::setup::{Fact, Fill, Note};
use crate::steps::Step;
use crate::steps::sequence::Boxed;
use crate::typed::handover::Lent;
use crate::{CamelError, Exchange, Location, Setup};

/// Runs its block for an error of this type, once the retries are over.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "no stock",
/// .on_exception(camel_runtime::CamelError, matches = camel_runtime::CamelError::Failed(_), handled = true) {
///     .set_body("${exception.message}")
/// }
/// .fail("no stock")
/// # }
/// ```
pub fn on_exception(selector: Selector, block: impl Step) -> OnException {
    let redelivery = Redelivery::default();
    OnException {
        selector,
        block: Boxed::new(block),
        handled: false,
        continued: false,
        redelivery,
        location: Location::NOWHERE,
        fill: None,
    }
}

pub struct OnException {
    pub(super) selector: Selector,
    pub(super) block: Boxed,
    pub(super) handled: bool,
    pub(super) continued: bool,
    pub(super) redelivery: Redelivery,
    pub(super) location: &'static Location,
    pub(super) fill: Option<Fill<Self>>,
}

impl OnException {
    redelivery_options!(redelivery);

    /// Selects the error only if this holds of the exchange.
    #[must_use]
    pub fn when(mut self, predicate: impl Predicate) -> Self {
        self.selector.when = Some(Box::new(predicate));
        self
    }

    /// Ends the exchange after the block: its source is acknowledged, and its keys are released.
    #[must_use]
    pub fn handled(self, handled: bool) -> Self {
        Self { handled, ..self }
    }

    /// Goes on after the step that failed.
    #[must_use]
    pub fn continued(self, continued: bool) -> Self {
        Self { continued, ..self }
    }

    pub(super) fn selects(&self, error: &CamelError, exchange: &mut Exchange) -> bool {
        if self.selector.when.is_none() {
            return self.selector.selects(error, exchange);
        }
        self.selector.selects(error, &mut Lent::of(exchange).0)
    }

    /// The clause with the values of its placeholders.
    pub(super) fn filled(self, setup: &mut Setup) -> Self {
        let Some(fill) = self.fill else { return self };
        setup.move_to(self.location);
        setup.fill_placeholders(|values| fill(self, values))
    }

    pub(super) fn prepare(&mut self, setup: &mut Setup) {
        setup.move_to(self.location);
        if self.handled && self.continued {
            setup.fault("it cannot be both `handled` and `continued`");
        }
        let is_catch_all = self.selector.is_catch_all;
        setup.describe(Note::Handler { continues: self.continued, is_catch_all });
        self.redelivery.check(setup);
        self.selector.prepare(setup);
        if self.continued {
            setup.note(Fact::Continues);
        }
        // The block counts as repeated, because each part of a split can fail and run it.
        setup.in_transaction(None, |setup| setup.repeated(|setup| self.block.prepare(setup)));
    }
}
