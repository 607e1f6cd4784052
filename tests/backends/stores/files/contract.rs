//! The contract for sources and sinks, on folders.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::backend::contract::{self, Server};
use camel_runtime::endpoint::File;
use camel_runtime::prelude::*;
use tempfile::TempDir;

use super::{names_in, set_mode};
use crate::child;

struct Folders(TempDir);

impl Folders {
    fn path(&self, queue: &str) -> PathBuf {
        self.0.path().join(queue)
    }
}

impl Server for Folders {
    type Source = File;
    type Sink = File;

    async fn context(&self, _: &str) -> CamelContext {
        CamelContext::new()
    }

    fn source(&self, queue: &str, prefetch: usize, redelivery_delay: Duration) -> File {
        self.sink(queue).prefetch(prefetch).poll(redelivery_delay).stable_for(Duration::ZERO)
    }

    fn sink(&self, queue: &str) -> File {
        File::new(self.path(queue))
    }

    /// A file's lock lasts as long as its process.
    fn timeout(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn create(&self, queue: &str) {
        fs::create_dir_all(self.path(queue)).unwrap();
    }

    async fn delete(&self, queue: &str) {
        fs::remove_dir_all(self.path(queue)).unwrap();
    }

    async fn count(&self, queue: &str) -> Option<usize> {
        self.path(queue).exists().then(|| names_in(self.path(queue)).len())
    }

    async fn set_rights(&self, queue: &str, are_granted: bool) {
        set_mode(self.path(queue), if are_granted { 0o700 } else { 0 });
    }
}

contract::tests!(child::is_ordinary_user().then(|| Arc::new(Folders(TempDir::new().unwrap()))));
