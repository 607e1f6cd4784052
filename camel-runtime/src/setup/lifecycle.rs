use async_trait::async_trait;

use crate::BoxError;

/// Something that runs as long as the context does, such as a back end's client.
///
/// Register it with `CamelContext::register_lifecycle` or [`Setup::register_lifecycle`](crate::Setup::register_lifecycle).
#[async_trait]
pub trait StepLifecycle: Send + Sync + 'static {
    /// The name that errors use.
    fn name(&self) -> &str;

    /// Runs before any source delivers, in the order of registration. An error fails `start()`.
    /// If its future fails or is dropped, as when `stop()` overtakes it, `shutdown` is not called.
    async fn start(&self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Whether it can do its work now, for `CamelContext::health`. It gets two seconds.
    async fn check(&self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Runs after the last exchange has settled, in the reverse order. It gets ten seconds, and
    /// `start` may follow it.
    async fn shutdown(&self) -> Result<(), BoxError>;
}
