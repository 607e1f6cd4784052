//! A loader reads a folder that it does not own.

use std::fs;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::bodies;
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
