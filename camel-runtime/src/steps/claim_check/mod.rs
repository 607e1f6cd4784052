mod exchange_scope;
pub(crate) mod filter;
mod repository_scope;
pub(crate) mod ticket;

pub use filter::ClaimCheckFilter;
use repository_scope::InRepository;
use ticket::TICKET;

use super::argument::RepositoryChoice;
use super::{Step, StepResult};
use crate::expression::Expression;
use crate::setup::{KeyShape, Operation, Resolved};
use crate::{ClaimCheckRepository, Exchange, Setup, Text};

/// Stores the message and leaves its key as the body (`Set`, `Push`), or restores a stored one
/// (`Get`, `GetAndRemove`, `Pop`).
///
/// ```
/// # camel_runtime::doc_route! { "payload" => "payload", .set_header("id", 1)
/// .claim_check(Set, "order-${header.id}")
/// .log("working on the ticket ${body}")
/// .claim_check(GetAndRemove, "order-${header.id}", filter = "body,header:foo*")
/// # }
/// ```
pub fn claim_check<K: Expression>(operation: Operation, key: K) -> ClaimCheck<K> {
    ClaimCheck {
        key,
        options: Options {
            operation,
            scope: Scope::Repository,
            repository: RepositoryChoice::MEMORY,
            filter: ClaimCheckFilter::default(),
            has_filter: false,
            remove_on_success: false,
            min_size: None,
        },
        in_repository: Resolved::pending(),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The payload is in a repository, where any route can reach it by its key.
    Repository,
    /// The payload is private to the exchange, and the body stays in place.
    Exchange,
}

pub struct ClaimCheck<K> {
    key: K,
    options: Options,
    in_repository: Resolved<InRepository>,
}

/// Kept apart from the generic key, so that this code is compiled once and not for each route.
struct Options {
    operation: Operation,
    scope: Scope,
    repository: RepositoryChoice<dyn ClaimCheckRepository>,
    filter: ClaimCheckFilter,
    has_filter: bool,
    remove_on_success: bool,
    min_size: Option<usize>,
}

impl<K> ClaimCheck<K> {
    /// A registered name, or an `Arc` of a repository. The default is `"memory"`.
    #[must_use]
    pub fn repository(mut self, repository: RepositoryChoice<dyn ClaimCheckRepository>) -> Self {
        self.options.repository = repository;
        self
    }

    /// What to restore, such as `"body,header:foo*"`. The default is the body alone.
    #[must_use]
    pub fn filter(mut self, filter: ClaimCheckFilter) -> Self {
        self.options.filter = filter;
        self.options.has_filter = true;
        self
    }

    /// `Exchange` keeps the payload private to the exchange, as Apache Camel does.
    #[must_use]
    pub fn scope(mut self, scope: Scope) -> Self {
        self.options.scope = scope;
        self
    }

    /// With `Get`: deletes the payload once the exchange has succeeded and been acknowledged.
    #[must_use]
    pub fn remove_on_success(mut self, remove_on_success: bool) -> Self {
        self.options.remove_on_success = remove_on_success;
        self
    }

    /// With `Set`: checks in only a body of at least this size, and marks the message for `ticket()`.
    #[must_use]
    pub fn min_size(mut self, min_size: usize) -> Self {
        self.options.min_size = Some(min_size);
        self
    }
}

impl Options {
    fn prepare(
        &mut self,
        key: KeyShape,
        is_ticket: bool,
        setup: &mut Setup,
    ) -> Option<InRepository> {
        if key == KeyShape::Constant(String::new()) {
            setup.fault("the key is empty");
        }
        self.filter.prepare(setup);
        if self.scope == Scope::Exchange {
            if !self.has_filter {
                self.filter = ClaimCheckFilter::everything();
            }
            return None;
        }
        let repository = self
            .repository
            .resolve(&setup.resources.claim_check_repositories, "claim-check repository");
        Some(InRepository::new(
            setup.check(repository)?,
            self.operation,
            key,
            self.remove_on_success,
            is_ticket || self.min_size.is_some(),
            setup,
        ))
    }
}

impl<K: Expression> Step for ClaimCheck<K> {
    const HAS_STAGES: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.key.prepare_key(setup);
        self.in_repository.set(self.options.prepare(self.key.shape(), self.key.is_ticket(), setup));
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        if self.key.is_ticket() || self.options.min_size.is_some() {
            return Box::pin(self.run_if_large(exchange)).await;
        }
        let Options { operation, scope, filter, .. } = &self.options;
        if *scope == Scope::Exchange {
            // No other message can reach this key, so it need not be unique.
            let key = self.key.key(exchange)?.into_text();
            return exchange_scope::apply(*operation, key, filter, exchange);
        }
        let key = self.key.unique_key(exchange)?.into_text();
        self.in_repository.get()?.apply(&key, filter, exchange).await
    }

    #[inline]
    fn try_now(&self, exchange: &mut Exchange) -> Option<StepResult> {
        let Options { scope, filter, min_size, .. } = &self.options;
        if self.key.is_ticket() || min_size.is_some() || *scope == Scope::Exchange {
            return None;
        }
        let step = self.in_repository.get().ok()?;
        let memory = step.memory_for(exchange)?;
        Some(match self.key.unique_key(exchange) {
            Ok(key) => step.apply_now(memory, &key.into_text(), filter, exchange),
            Err(error) => Err(error.into()),
        })
    }
}

impl<K: Expression> ClaimCheck<K> {
    async fn run_if_large(&self, exchange: &mut Exchange) -> StepResult {
        let applies = match self.options.min_size {
            Some(size) => ticket::is_at_least(&exchange.input.body, size).await?,
            None => exchange.input.headers.get(TICKET).is_some(),
        };
        if !applies {
            return Ok(());
        }
        let key = self.key.unique_key(exchange)?.into_text();
        self.in_repository.get()?.apply(&key, &self.options.filter, exchange).await?;
        if self.options.min_size.is_some() {
            exchange.input.headers.insert(Text::from_static(TICKET), key);
        } else {
            exchange.input.headers.remove(TICKET);
        }
        Ok(())
    }
}
