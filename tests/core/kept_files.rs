//! `file:` sources with `keep=true`.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use camel_runtime::endpoint::File;
use camel_runtime::prelude::*;
use camel_runtime::{IdempotentKeys, KeyState};
use support::{Fault, Faulty, Logs, bodies, start_faults};
use tempfile::TempDir;

type Keys = Arc<Faulty<MemoryIdempotentRepository>>;

fn keys() -> Keys {
    Faulty::over(MemoryIdempotentRepository::new())
}

fn folder_with(names: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for name in names {
        write(folder.path(), name, name);
    }
    folder
}

/// The file appears whole, and always with the same time.
fn write(folder: &Path, name: &str, content: &str) {
    let hidden = folder.join(".new");
    fs::write(&hidden, content).unwrap();
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
    fs::File::options().write(true).open(&hidden).unwrap().set_modified(time).unwrap();
    fs::rename(hidden, folder.join(name)).unwrap();
}

fn kept(folder: &TempDir) -> File {
    let source = File::new(folder.path().to_owned()).keep(true).repository("keys");
    source.poll(Duration::from_millis(5)).stable_for(Duration::ZERO)
}

/// A file whose body is `bad` fails.
fn loader(source: File, keys: &Keys) -> CamelContext {
    let context = CamelContext::new();
    context.register_idempotent_repository("keys", keys.clone()).unwrap();
    let route = route! {
        from(source).allow(forgotten_file).validate("${body} != 'bad'").delay("1ms").to("mock:out")
    };
    context.add_route(route).unwrap();
    context
}

/// What one run of a batch job reads.
async fn run_once(source: File, keys: &Keys) -> Vec<String> {
    let drained = source.drained();
    let context = loader(source, keys);
    context.run_until(drained).await.unwrap().unwrap();
    bodies(&context.mock("out"))
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), waiting).await.unwrap();
}

async fn expect(context: &CamelContext, expected: &[&str]) {
    let out = context.mock("out");
    out.expected_bodies_received(expected.iter().copied());
    out.assert_is_satisfied().await;
}

#[tokio::test]
async fn a_file_is_read_again_only_if_its_size_or_time_has_changed() {
    let folder = folder_with(&["a", "b", "c"]);
    let keys = keys();
    assert_eq!(run_once(kept(&folder), &keys).await, ["a", "b", "c"]);
    assert_eq!(run_once(kept(&folder), &keys).await, [""; 0]);

    write(folder.path(), "a", "longer");
    fs::write(folder.path().join("b"), "B").unwrap();
    // A restore from a backup gives the same file another inode.
    write(folder.path(), "c", "c");
    assert_eq!(run_once(kept(&folder), &keys).await, ["longer", "B"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[tokio::test]
async fn a_namespace_says_which_folders_are_the_same() {
    let [folder, other_mount] = [folder_with(&["a"]), folder_with(&["a"])];
    let keys = keys();
    assert_eq!(run_once(kept(&folder), &keys).await, ["a"]);
    assert_eq!(run_once(kept(&other_mount), &keys).await, ["a"]);
    assert_eq!(run_once(kept(&folder).namespace("audit"), &keys).await, ["a"]);
    assert_eq!(run_once(kept(&other_mount).namespace("audit"), &keys).await, [""; 0]);
}

#[tokio::test]
async fn the_key_of_a_file_never_changes() {
    let folder = folder_with(&["a.csv"]);
    let keys = keys();
    run_once(kept(&folder).namespace("prices"), &keys).await;
    let stored = IdempotentKeys::of(keys).namespace("camel-read").unwrap();
    let key = "65a5c7e8da7603b621fd7b5c1b42fcd0d84f953cb3ea06b9e0619ab84f7f0f16";
    assert_eq!(stored.state(key).await.unwrap(), KeyState::Done);
}

#[tokio::test]
async fn files_that_are_done_cost_no_call_and_hold_up_no_new_one() {
    let names: Vec<String> = (0..50).map(|number| format!("{number:02}")).collect();
    let folder = folder_with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let keys = keys();
    run_once(kept(&folder), &keys).await;
    let before = keys.calls().len();

    let source = kept(&folder).prefetch(1);
    let drained = source.drained();
    let context = loader(source, &keys);
    context.start().await.unwrap();
    drained.await.unwrap();
    assert_eq!(keys.calls()[before..], ["inspect"; 50]);
    write(folder.path(), "99", "new");
    expect(&context, &["new"]).await;
    assert_eq!(keys.calls()[before + 50..], ["inspect", "claim", "inspect", "confirm", "release"]);
}

#[tokio::test]
async fn a_file_that_always_fails_blocks_no_other_and_is_not_remembered() {
    let folder = folder_with(&["bad", "good"]);
    let keys = keys();
    for expected in [vec!["good"], vec![]] {
        let source = kept(&folder).prefetch(1);
        let drained = source.drained();
        let context = loader(source, &keys);
        let error = context.run_until(drained).await.unwrap().unwrap_err().to_string();
        assert!(error.ends_with("1 files could not be read or processed"), "{error}");
        assert_eq!(bodies(&context.mock("out")), expected);
    }
    write(folder.path(), "bad", "mended");
    assert_eq!(run_once(kept(&folder), &keys).await, ["mended"]);
}

#[tokio::test]
async fn two_sources_share_a_folder_and_read_each_file_once() {
    let names: Vec<String> = (0..40).map(|number| format!("{number:02}")).collect();
    let folder = folder_with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let keys = keys();
    let (mut first, second) =
        tokio::join!(run_once(kept(&folder), &keys), run_once(kept(&folder), &keys));
    first.extend(second);
    first.sort();
    assert_eq!(first, names);
}

#[tokio::test]
async fn a_repository_that_is_away_makes_the_source_unready_and_repeats_nothing() {
    for call in ["inspect", "claim", "confirm"] {
        let folder = folder_with(&["a"]);
        let keys = keys();
        keys.fail(call, Fault::Outage, usize::MAX);
        let context = loader(kept(&folder), &keys);
        context.start().await.unwrap();
        let problem = async || context.health().await.checks[0].problem.clone();
        until(async || problem().await.is_some_and(|problem| problem.contains(call))).await;
        keys.fail(call, Fault::Outage, 0);
        until(async || problem().await.is_none()).await;
        expect(&context, &["a"]).await;
        context.stop().await.unwrap();
        assert_eq!(run_once(kept(&folder), &keys).await, [""; 0], "{call}");
    }
}

#[tokio::test]
async fn an_exchange_starts_no_step_once_the_lease_on_its_file_may_have_lapsed() {
    let folder = folder_with(&["a"]);
    let keys = keys();
    keys.fail("renew", Fault::Outage, usize::MAX);
    let context = CamelContext::new();
    context.register_idempotent_repository("keys", keys).unwrap();
    let source = kept(&folder).lease(Duration::from_millis(100));
    let route = route! { from(source).allow(forgotten_file).delay("110ms").to("mock:out") };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    until(async || context.incidents().lost_leases > 1).await;
    assert_eq!(bodies(&context.mock("out")), [""; 0]);
}

#[tokio::test]
async fn a_repository_that_forgets_is_a_hazard() {
    let folder = folder_with(&[]);
    let logs = Logs::capture();
    let context = CamelContext::new();
    context.add_route(route! { from(kept(&folder).repository("memory")).stop() }).unwrap();
    context.start().await.unwrap();
    assert_eq!(logs.hazards(), ["forgotten_file"]);
}

#[tokio::test]
async fn two_routes_that_remember_one_folder_in_one_repository_need_a_namespace() {
    let [folder, other] = [folder_with(&["a"]), folder_with(&[])];
    let source = |folder| kept(folder).repository("memory");
    let route = |source: File| route! { from(source).allow(forgotten_file).to("mock:out") };
    let faults = start_faults([route(source(&folder)), route(source(&folder))]).await;
    assert!(faults.len() == 1 && faults[0].contains("give one a `namespace`"), "{faults:?}");

    let context = CamelContext::new();
    for source in [source(&folder), source(&folder).namespace("audit"), source(&other)] {
        context.add_route(route(source)).unwrap();
    }
    context.start().await.unwrap();
    expect(&context, &["a", "a"]).await;
    let error = context.start_route(route(source(&folder))).await.unwrap_err().to_string();
    assert!(error.contains("give one a `namespace`"), "{error}");
    context.start_route(route(source(&folder).namespace("audit"))).await.unwrap();
}

#[tokio::test]
async fn start_refuses_options_that_do_not_fit() {
    let folder = folder_with(&[]);
    let source = || kept(&folder).repository("memory");
    let missing = folder.path().join("typo");
    for (source, cause) in [
        (source().delete(true), "leaves every file"),
        (source().move_failed("failed"), "leaves every file"),
        (source().keep(false), "are for `keep=true`"),
        (source().repository("typo"), "`typo`"),
        (File::new(folder.path().to_owned()).keep(true), "needs a `repository`"),
        (File::new(missing).keep(true).repository("memory"), "cannot use the folder"),
    ] {
        let faults = start_faults([route! { from(source).allow(forgotten_file).stop() }]).await;
        assert!(faults[0].contains(cause), "{faults:?}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
