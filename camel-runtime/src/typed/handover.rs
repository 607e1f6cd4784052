//! What becomes of a typed body while a sink, a called route or a handler has the exchange.

use std::ops::{Deref, DerefMut};

use crate::{Body, CamelError, Exchange};

/// An exchange whose body, if it is a value, is shown encoded. Dropping this gives the value back,
/// unless the body has been replaced meanwhile.
pub(crate) struct Lent<'a> {
    exchange: &'a mut Exchange,
    /// Boxed, so that the future of an untyped send stays small.
    loan: Option<Box<Loan>>,
}

struct Loan {
    value: Body,
    /// What an enclosing send had lent.
    outer: Option<Body>,
}

impl<'a> Lent<'a> {
    /// For a borrower that takes the value itself.
    #[inline]
    pub(crate) fn as_it_is(exchange: &'a mut Exchange) -> Self {
        Self { exchange, loan: None }
    }

    /// The error says that the value cannot be encoded. It is then still the body.
    #[inline]
    pub(crate) fn of(exchange: &'a mut Exchange) -> (Self, Result<(), Box<CamelError>>) {
        let mut lent = Self::as_it_is(exchange);
        let is_typed = matches!(lent.input.body, Body::Typed(_));
        let encoded = if is_typed { lent.lend() } else { Ok(()) };
        (lent, encoded)
    }

    fn lend(&mut self) -> Result<(), Box<CamelError>> {
        let value = self.input.body.clone();
        self.input.body.encode()?;
        let outer = self.exchange.replace_lent_body(Some(value.clone()));
        self.loan = Some(Box::new(Loan { value, outer }));
        Ok(())
    }

    /// Leaves the body encoded, because the typed stretch ends here.
    #[inline]
    pub(crate) fn end_stretch(&mut self) {
        if let Some(loan) = self.loan.take() {
            self.exchange.replace_lent_body(loan.outer);
        }
    }

    fn give_back(&mut self, Loan { value, outer }: Loan) {
        self.exchange.replace_lent_body(outer);
        if value.is_same_as(&self.exchange.input.body) {
            self.exchange.input.body = value;
        }
    }
}

impl Drop for Lent<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(loan) = self.loan.take() {
            self.give_back(*loan);
        }
    }
}

impl Deref for Lent<'_> {
    type Target = Exchange;

    #[inline]
    fn deref(&self) -> &Exchange {
        self.exchange
    }
}

impl DerefMut for Lent<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Exchange {
        self.exchange
    }
}
