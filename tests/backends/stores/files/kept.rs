//! A loader reads a folder that it does not own.

use std::fs;
use std::time::Duration;

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use support::{Running, bodies, with_id};
use tempfile::TempDir;

use super::set_mode;
use crate::child;

/// One run of the loader, which remembers its files in `home`.
async fn load(
    theirs: &TempDir,
    home: &TempDir,
    retention: Duration,
) -> Result<Vec<String>, CamelError> {
    let store = RedbStore::open(home.path().join("loader.redb")).await?.retention(retention);
    let context = CamelContext::new();
    context.register_idempotent_repository("loaded", store.idempotent_repository("loader")?)?;
    context.set_property("exports", theirs.path().display());
    let source = endpoint!(
        "file:{{exports}}?keep=true&repository=loaded&include=*.csv&poll=10ms&stable_for=0s"
    );
    let drained = source.drained();
    context.add_route(route! { from(source).strict().split(lines()) { .to("mock:rows") } })?;
    context.run_until(drained).await??;
    Ok(bodies(&context.mock("rows")))
}

#[tokio::test]
async fn a_loader_reads_a_folder_that_it_does_not_own() {
    if !child::is_ordinary_user() {
        return;
    }
    let [theirs, home] = [TempDir::new().unwrap(), TempDir::new().unwrap()];
    let export = |name: &str, rows: &str, mode: u32| {
        set_mode(&theirs, 0o700);
        fs::write(theirs.path().join(name), rows).unwrap();
        set_mode(theirs.path().join(name), mode);
        set_mode(&theirs, 0o500);
    };
    export("monday.csv", "a\nb", 0o400);
    assert_eq!(load(&theirs, &home, Duration::MAX).await.unwrap(), ["a", "b"]);
    export("tuesday.csv", "c", 0o400);
    assert_eq!(load(&theirs, &home, Duration::MAX).await.unwrap(), ["c"]);

    export("wednesday.csv", "d", 0);
    let error = load(&theirs, &home, Duration::MAX).await.unwrap_err().to_string();
    assert!(error.contains("1 files could not be read"), "{error}");
    set_mode(theirs.path().join("wednesday.csv"), 0o400);
    assert_eq!(load(&theirs, &home, Duration::MAX).await.unwrap(), ["d"]);
    assert_eq!(fs::read_dir(&theirs).unwrap().count(), 3);

    let error = load(&theirs, &home, Duration::from_hours(24)).await.unwrap_err().to_string();
    assert!(error.contains("hazard `forgotten_file`"), "{error}");
    set_mode(&theirs, 0o700);
}

#[tokio::test]
async fn a_forbidden_file_counts_an_attempt_if_the_message_chose_it_and_the_folder_is_fine() {
    if !child::is_ordinary_user() {
        return;
    }
    let theirs = TempDir::new().unwrap();
    let [file, subfolder] = ["secret", "closed"].map(|name| theirs.path().join(name));
    fs::write(&file, "a").unwrap();
    fs::create_dir(&subfolder).unwrap();
    set_mode(&file, 0);
    set_mode(&subfolder, 0o600);
    let run = async |route: Route| {
        let context = CamelContext::new();
        context.set_property("in", theirs.path().display());
        Running::on(context, [route]).await
    };
    let chosen = run(route! {
        from("direct:in").poll_enrich("file:{{in}}?file_name=${header.id}", optional = true).to("mock:out")
    })
    .await;
    let fixed = run(route! { from("direct:in").poll_enrich("file:{{in}}?file_name=secret") }).await;
    let class = async |running: &Running, name: &str| {
        running.send(with_id(name, "")).await.unwrap_err().class()
    };
    assert_eq!(class(&chosen, "secret").await, ErrorClass::FailedAttempt);
    assert_eq!(class(&chosen, "closed/a").await, ErrorClass::FailedAttempt);
    assert_eq!(class(&fixed, "").await, ErrorClass::Outage);
    set_mode(&theirs, 0o600);
    assert_eq!(class(&chosen, "secret").await, ErrorClass::Outage);
    set_mode(&theirs, 0o700);
}
