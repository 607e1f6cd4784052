//! Rust values as the arguments of steps.

use std::sync::Arc;

use crate::setup::look_up;
use crate::{CamelError, ClaimCheckRepository, IdempotentRepository, NamedRegistry, Text};

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a name",
    label = "expected a `&str` or a `String`"
)]
pub trait Name {
    fn to_name(&self) -> Text;
}

#[diagnostic::do_not_recommend]
impl<T: AsRef<str> + ?Sized> Name for T {
    fn to_name(&self) -> Text {
        self.as_ref().into()
    }
}

/// Borrows its argument, so that several steps can use one variable as their name.
pub fn name<T: Name + ?Sized>(name: &T) -> Text {
    name.to_name()
}

#[diagnostic::on_unimplemented(message = "`{Self}` is not a count", label = "expected an integer")]
pub trait Count {
    fn to_count(self) -> usize;
}

#[diagnostic::do_not_recommend]
impl<T: TryInto<usize>> Count for T {
    /// A negative count becomes zero, which `start()` refuses.
    fn to_count(self) -> usize {
        self.try_into().unwrap_or(0)
    }
}

pub fn count(count: impl Count) -> usize {
    count.to_count()
}

/// A count that does not fit a `u32` becomes `u32::MAX`, which `start()` refuses.
pub fn retries(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

pub fn factor(factor: impl Into<f64>) -> f64 {
    factor.into()
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a duration",
    label = "expected a `std::time::Duration`, or a literal such as \"30s\""
)]
pub trait TimeSpan {
    fn to_duration(self) -> std::time::Duration;
}

#[diagnostic::do_not_recommend]
impl TimeSpan for std::time::Duration {
    fn to_duration(self) -> Self {
        self
    }
}

pub fn duration(duration: impl TimeSpan) -> std::time::Duration {
    duration.to_duration()
}

pub enum RepositoryChoice<R: ?Sized> {
    Named(Text),
    Given(Arc<R>),
}

impl<R: ?Sized> RepositoryChoice<R> {
    pub(super) const MEMORY: Self = Self::Named(Text::from_static(crate::repository::MEMORY));

    pub(crate) fn resolve(
        &self,
        registry: &NamedRegistry<R>,
        kind: &str,
    ) -> Result<Arc<R>, CamelError> {
        match self {
            Self::Named(name) => look_up(registry, kind, name),
            Self::Given(repository) => Ok(Arc::clone(repository)),
        }
    }
}

macro_rules! repository_argument {
    ($function:ident, $argument:ident, $repository:ident, $message:literal, $label:literal) => {
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $argument {
            fn choose(&self) -> RepositoryChoice<dyn $repository>;
        }

        #[diagnostic::do_not_recommend]
        impl $argument for str {
            fn choose(&self) -> RepositoryChoice<dyn $repository> {
                RepositoryChoice::Named(self.into())
            }
        }

        #[diagnostic::do_not_recommend]
        impl $argument for String {
            fn choose(&self) -> RepositoryChoice<dyn $repository> {
                RepositoryChoice::Named(self.into())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<R: $repository> $argument for Arc<R> {
            fn choose(&self) -> RepositoryChoice<dyn $repository> {
                RepositoryChoice::Given(Arc::<R>::clone(self))
            }
        }

        #[diagnostic::do_not_recommend]
        impl $argument for Arc<dyn $repository> {
            fn choose(&self) -> RepositoryChoice<dyn $repository> {
                RepositoryChoice::Given(Arc::clone(self))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: $argument + ?Sized> $argument for &T {
            fn choose(&self) -> RepositoryChoice<dyn $repository> {
                T::choose(self)
            }
        }

        pub fn $function<T: $argument>(repository: &T) -> RepositoryChoice<dyn $repository> {
            repository.choose()
        }
    };
}

repository_argument!(
    claim_check_repository,
    ClaimCheckArgument,
    ClaimCheckRepository,
    "`{Self}` is not a claim-check repository",
    "expected a registered name, or an `Arc` of a `ClaimCheckRepository`"
);
repository_argument!(
    idempotent_repository,
    IdempotentArgument,
    IdempotentRepository,
    "`{Self}` is not an idempotent repository",
    "expected a registered name, or an `Arc` of an `IdempotentRepository`"
);
