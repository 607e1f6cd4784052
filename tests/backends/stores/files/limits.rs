//! A process that has run out of descriptors, or of room on the disk.

use std::fs;

use camel_runtime::endpoint::{File, IfExists};
use camel_runtime::prelude::*;
use camel_runtime::{BodyStream, ErrorClass};
use support::servers::eventually;
use support::{Latch, Running, bodies};
use tempfile::TempDir;

use super::{names_in, quick_source, start, until_ready, until_unready};
use crate::child;

#[tokio::test]
async fn too_many_open_files_is_an_outage_of_the_source_and_of_its_bodies() {
    if !child::is_limited_to("-n 64") {
        return;
    }
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a"), "healthy").unwrap();
    let work = Latch::closed();
    let context =
        start(route! { from(quick_source(&folder)).step(work.clone()).to("mock:out") }).await;
    work.reached_by(1).await;
    let mut descriptors = child::use_up_descriptors();
    // A scan may have had one open.
    eventually("none was left", async || {
        descriptors.extend(child::use_up_descriptors());
        !context.health().await.is_ready()
    })
    .await;
    until_unready(&context, "Too many open files").await;

    // The one descriptor that the file's lock gives back is not enough to lock and read it.
    work.open();
    eventually("it was tried again", async || {
        work.arrivals() > 2 || !folder.path().join("a").exists()
    })
    .await;
    drop(descriptors);
    assert_eq!(names_in(folder.path().join(".failed")), [""; 0]);
    eventually("it was moved", async || folder.path().join(".done/a").exists()).await;
    until_ready(&context).await;
    assert_eq!(bodies(&context.mock("out")), ["healthy"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_with_more_threads_than_descriptors_fails_no_file() {
    if child::is_limited_to("-n 40") {
        copy_many_files(|source| route! { from(source).threads(100).to("direct:copy") }).await;
    }
}

/// A file that keeps its place through an outage keeps its lock too.
#[tokio::test(flavor = "multi_thread")]
async fn an_ordered_copy_with_more_files_than_descriptors_does_not_stall() {
    if child::is_limited_to("-n 40") {
        copy_many_files(|source| {
            route! { from(source).threads(2, ordered_by = header("CamelFileName")).dead_letter("mock:dead").to("direct:copy") }
        })
        .await;
    }
}

async fn copy_many_files(reading: fn(File) -> Route) {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("in")).unwrap();
    for number in 0..200 {
        fs::write(path(&format!("in/{number}")), "healthy").unwrap();
    }
    let source = quick_source(path("in"));
    let drained = source.drained();
    let context = CamelContext::new();
    context.set_property("out", path("out").display());
    let route = route! {
        from("direct:copy").delay("20ms")
            .to("file:{{out}}?file_name=${header.CamelFileName}&if_exists=fail")
    };
    context.add_route(reading(source)).unwrap();
    context.add_route(route).unwrap();
    let drained = tokio::time::timeout(std::time::Duration::from_mins(1), drained);
    context.run_until(drained).await.unwrap().unwrap().unwrap();
    let counts = ["in/.failed", "in/.done", "out"].map(|name| names_in(path(name)).len());
    assert_eq!(counts, [0, 200, 200]);
}

/// A limit on the size of files makes a write stop partway, as a full disk does.
#[tokio::test]
async fn a_write_that_does_not_fit_is_an_outage_and_leaves_no_piece() {
    if !child::is_limited_to("-f 16") {
        return;
    }
    let large = || vec![b'x'; 100_000];
    let stream = BodyStream::reopening(move || async move { Ok(std::io::Cursor::new(large())) }, 0);
    for (rule, expected) in [(IfExists::Overwrite, "two"), (IfExists::Append, "onetwo")] {
        let folder = TempDir::new().unwrap();
        let sink = File::new(folder.path()).file_name("a").if_exists(rule);
        let running = Running::route(route! { from("direct:in").to(sink) }).await;
        let written = || fs::read_to_string(folder.path().join("a")).unwrap();
        running.send(Message::new("one")).await.unwrap();
        for message in [Message::new(large()), Message::new(stream.clone())] {
            let error = running.send(message).await.unwrap_err();
            assert_eq!(error.class(), ErrorClass::Outage, "{error:?}");
            assert_eq!(written(), "one");
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        }
        running.send(Message::new("two")).await.unwrap();
        assert_eq!(written(), expected);
    }
}
