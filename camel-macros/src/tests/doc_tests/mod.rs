//! Holds the manual and the programs in `tests/compatibility` to the table.
//!
//! Each of the three is read into a set of entries such as `split`, `split threads` and
//! `jms: ack auto`. An entry starts with its owner, so an option counts only under its own.

mod language;
mod manual;
mod programs;
mod warnings;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

type Entries = BTreeSet<String>;

/// The repository's root, or `None` in the published crate, which has neither the manual nor the
/// programs.
pub(super) fn repository() -> Option<PathBuf> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    (!package.join("Cargo.toml.orig").exists()).then(|| package.join(".."))
}

pub(super) fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn lacking(wanted: &Entries, found: &Entries) -> Vec<String> {
    wanted.difference(found).cloned().collect()
}

/// The entries that the manual lacks, and those that it has and the macro lacks, once `edit` has
/// been applied to each page.
fn manual_faults(root: &Path, edit: impl Fn(String) -> String) -> [Vec<String>; 2] {
    let listed = manual::entries(&|page| edit(read(&root.join("docs").join(page))));
    let language = language::entries();
    [lacking(&language, &listed.documented), lacking(&listed.all, &language)]
}

/// The entries that no program uses, once `edit` has been applied to each file.
fn unused(root: &Path, edit: impl Fn(String) -> String) -> Vec<String> {
    let files = fs::read_dir(root.join("tests/compatibility")).unwrap();
    let used = programs::entries(files.map(|file| edit(read(&file.unwrap().path()))));
    lacking(&(&language::entries() | &language::spellings()), &used)
}

#[test]
fn the_manual_lists_the_table_and_no_more() {
    let Some(root) = repository() else { return };
    let [missing, unknown] = manual_faults(&root, |page| page);
    assert!(
        missing.is_empty() && unknown.is_empty(),
        "not in docs/syntax.md or the endpoint's page: {missing:#?}\n\
         in the manual and not in the macro: {unknown:#?}"
    );
}

#[test]
fn the_programs_use_all_of_the_table() {
    let Some(root) = repository() else { return };
    let unused = unused(&root, |file| file);
    assert!(unused.is_empty(), "add a test to tests/compatibility that uses {unused:#?}");
}

#[test]
fn the_routes_in_the_manual_get_no_warning() {
    let Some(root) = repository() else { return };
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
    for page in pages.chain([root.join("README.md")]) {
        assert_eq!(warnings::of_page(&read(&page)), [""; 0], "{}", page.display());
    }
    let wrong = "```rust\nlet steps = steps! { .stop().stop() };\n```";
    assert_eq!(warnings::of_page(wrong), ["unreachable_step"]);
}

#[test]
fn a_mistake_in_the_manual_is_found_though_another_owner_has_the_name() {
    let Some(root) = repository() else { return };
    let [missing_before, unknown_before] = manual_faults(&root, |page| page);
    for (right, wrong, missing, unknown) in [
        ("| `stop()` |", "| `halt()` |", "stop", Some("halt")),
        (
            "| `loop_while` | | `max`",
            "| `loop_while` | | `delay`",
            "loop_while max",
            Some("loop_while delay"),
        ),
        (
            "`Wait`, `Fail`, `Skip`",
            "`Wait`, `Fail`, `Pop`",
            "idempotent_consumer in_flight Skip",
            Some("idempotent_consumer in_flight Pop"),
        ),
        ("| `poll` | source |", "| `period` | source |", "outbox: poll", Some("outbox: period")),
        (
            "`direct`, `topic` or `fanout`",
            "`direct` or `topic`",
            "rabbitmq: exchange_type fanout",
            None,
        ),
        ("`${exchangeId}`, `${routeId}`", "`${exchangeId}`", "Simple ${routeId}", None),
    ] {
        let [found_missing, found_unknown] =
            manual_faults(&root, |page| page.replace(right, wrong));
        assert_eq!(new_since(found_missing, &missing_before), [missing]);
        assert_eq!(new_since(found_unknown, &unknown_before), unknown.as_slice());
    }
}

#[test]
fn a_gap_in_the_programs_is_found_though_another_owner_has_the_name() {
    let Some(root) = repository() else { return };
    let before = unused(&root, |file| file);
    for (used, instead, expected) in [
        ("&poll=1s", "", "outbox: poll"),
        ("start_at=latest&ack=auto", "start_at=latest", "kafka: ack auto"),
        (".log(Trace, ", ".log(", "log Trace"),
        (", threads = FEW", "", "split threads as Rust"),
        (" !range ", " range ", "Simple !range"),
    ] {
        assert_eq!(
            new_since(unused(&root, |file| file.replace(used, instead)), &before),
            [expected]
        );
    }
}

/// The entries of `found` that are not in `before`. The tests that plant a mistake look only at
/// these, so that a real mistake does not fail them too.
fn new_since(mut found: Vec<String>, before: &[String]) -> Vec<String> {
    found.retain(|entry| !before.contains(entry));
    found
}
