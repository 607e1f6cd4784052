//! `file:` endpoints, when their process or their folder is at fault.

mod contract;
mod kept;
mod limits;
mod rights;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use camel_runtime::endpoint::File;
use camel_runtime::prelude::*;
use support::servers::eventually;

pub fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// The names that are not hidden, in order.
fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

fn quick_source(folder: impl AsRef<Path>) -> File {
    File::new(folder.as_ref().to_owned()).poll(Duration::from_millis(10)).stable_for(Duration::ZERO)
}

async fn start(route: Route) -> CamelContext {
    let context = CamelContext::new();
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    context
}

async fn until_unready(context: &CamelContext, cause: &str) {
    eventually(&format!("the source reported `{cause}`"), async || {
        context.health().await.checks[0].problem.as_ref().is_some_and(|text| text.contains(cause))
    })
    .await;
}

async fn until_ready(context: &CamelContext) {
    eventually("it was ready", async || context.health().await.is_ready()).await;
}
