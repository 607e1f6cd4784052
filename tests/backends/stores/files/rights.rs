//! The rights that the manual lists, and what happens without them.

use std::fs;
use std::time::Duration;

use camel_runtime::ErrorClass;
use camel_runtime::endpoint::File;
use camel_runtime::prelude::*;
use support::servers::eventually;
use support::{Latch, Running, bodies};
use tempfile::TempDir;

use super::{names_in, quick_source, set_mode, start, until_ready, until_unready};
use crate::child;

#[tokio::test]
async fn the_rights_in_the_manual_are_enough() {
    if !child::is_ordinary_user() {
        return;
    }
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name);
    let folders = [("in", 0o700), ("done", 0o300), ("failed", 0o300), ("out", 0o700)];
    for (name, mode) in folders {
        fs::create_dir(path(name)).unwrap();
        set_mode(path(name), mode);
    }
    for (name, mode) in [("in/good", 0o400), ("in/bad", 0o400), ("out/log", 0o200)] {
        fs::write(path(name), name).unwrap();
        set_mode(path(name), mode);
    }
    set_mode(&folder, 0o100);

    let source = quick_source(path("in")).move_to("../done").move_failed("../failed");
    let drained = source.drained();
    let context = CamelContext::new();
    context.set_property("out", path("out").display());
    let route = route! {
        from(source).validate("${body} == 'in/good'")
            .to("file:{{out}}?file_name=copies/${header.CamelFileName}")
            .to("file:{{out}}?file_name=log&if_exists=append")
    };
    context.add_route(route).unwrap();
    context.run_until(drained).await.unwrap().unwrap();

    for name in ["", "done", "failed", "out/log"] {
        set_mode(path(name), 0o700);
    }
    assert_eq!(names_in(path("done")), ["good"]);
    assert_eq!(names_in(path("failed")), ["bad", "bad.error"]);
    assert_eq!(names_in(path("out/copies")), ["good"]);
    assert_eq!(fs::read_to_string(path("out/log")).unwrap(), "out/login/good");
}

#[tokio::test]
async fn a_source_that_lacks_any_right_to_its_folder_is_unready_and_runs_a_file_once() {
    if !child::is_ordinary_user() {
        return;
    }
    for (mode, problem) in
        [(0o300, "cannot receive"), (0o600, "cannot receive"), (0o500, "cannot acknowledge")]
    {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("a"), "a").unwrap();
        let work = Latch::closed();
        let route = route! { from(quick_source(&folder)).to("mock:out").step(work.clone()) };
        let context = start(route).await;
        work.reached_by(1).await;
        set_mode(&folder, mode);
        work.open();
        until_unready(&context, problem).await;
        until_unready(&context, "Permission denied").await;
        if mode != 0o300 {
            until_unready(&context, "cannot acknowledge").await;
        }
        set_mode(&folder, 0o700);
        eventually("it was moved", async || folder.path().join(".done/a").exists()).await;
        until_ready(&context).await;
        assert_eq!(bodies(&context.mock("out")), ["a"], "{mode:o}");
    }
}

#[tokio::test]
async fn one_file_or_subfolder_that_may_not_be_read_holds_up_no_other_and_shows_as_a_backlog() {
    if !child::is_ordinary_user() {
        return;
    }
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("lost+found")).unwrap();
    fs::write(path("a"), "a").unwrap();
    fs::write(path("b"), "b").unwrap();
    set_mode(path("lost+found"), 0);
    set_mode(path("a"), 0);
    fs::create_dir(path("partner")).unwrap();
    set_mode(path("partner"), 0);
    let source = quick_source(&folder).recursive(true);
    let context = start(route! { from(source.clone()).to("mock:out") }).await;
    let error = source.drained().await.unwrap_err().to_string();
    assert!(error.ends_with("3 files could not be read or moved"), "{error}");
    eventually("its age showed", async || {
        let health = context.health().await;
        let backlog = health.checks[0].backlog.as_ref().unwrap();
        assert!(health.is_ready(), "{health:?}");
        backlog.depth == Some(2) && backlog.oldest_unsettled > Duration::from_millis(100)
    })
    .await;

    set_mode(path("lost+found"), 0o700);
    set_mode(path("partner"), 0o700);
    set_mode(path("a"), 0o400);
    eventually("it was drained", async || source.drained().await.is_ok() && !path("a").exists())
        .await;
    assert_eq!(bodies(&context.mock("out")), ["b", "a"]);
}

#[tokio::test]
async fn a_sink_that_lacks_any_right_to_its_folder_has_an_outage_and_writes_nothing() {
    if !child::is_ordinary_user() {
        return;
    }
    let folder = TempDir::new().unwrap();
    let running = Running::route(route! { from("direct:in").to(File::new(folder.path())) }).await;
    for mode in [0o300, 0o500, 0o600] {
        set_mode(&folder, mode);
        let error = running.send(Message::new("a")).await.unwrap_err();
        set_mode(&folder, 0o700);
        assert_eq!(error.class(), ErrorClass::Outage, "{error:?}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "{mode:o}");
    }
}
