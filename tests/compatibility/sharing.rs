//! Exclusive routes, kept files, `poll_enrich` and the `s3:` source.
//!
//! Later releases must compile and run this file unchanged.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::RouteState;
use camel_runtime::prelude::*;

use crate::program::{Program, order, start};

#[tokio::test]
async fn one_context_runs_an_exclusive_route() {
    let shared = Arc::new(MemoryIdempotentRepository::new());
    let lease = Duration::from_secs(10);
    let [first, second] = [CamelContext::new(), CamelContext::new()];
    first.register_idempotent_repository("shared", shared.clone()).unwrap();
    let by_name = route! {
        from("timer:report").route_id("report").allow(local_lease).exclusive(repository = "shared", lease = "10s").log("due")
    };
    let by_value = route! {
        from("timer:report").route_id("report").allow(local_lease).exclusive(repository = shared, lease = lease).log("due")
    };
    start(&first, vec![by_name]).await;
    start(&second, vec![by_value]).await;
    assert_eq!(first.route_state("report"), Some(RouteState::Running));
    assert_eq!(second.route_state("report"), Some(RouteState::StandingBy));
}

#[tokio::test]
async fn a_kept_file_stays() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.txt"), "kept").unwrap();
    let context = CamelContext::new();
    context.set_property("exports", folder.path().display());
    let route = route! {
        from("file:{{exports}}?keep=true&repository=memory&namespace=exports&lease=1m&stable_for=0s")
            .allow(forgotten_file)
            .to("mock:out")
    };
    start(&context, vec![route]).await;
    context.mock("out").expected_bodies_received(["kept"]);
    context.mock("out").assert_is_satisfied().await;
    context.stop().await.unwrap();
    assert!(folder.path().join("a.txt").exists());
}

#[tokio::test]
async fn a_file_is_read_in_mid_route() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("7.json"), "3").unwrap();
    let context = CamelContext::new();
    context.set_property("prices", folder.path().display());
    let is_optional = true;
    let route = route! {
        from("direct:in")
            .poll_enrich("file:{{prices}}?file_name=${header.id}.json&max_body=1KiB", optional = false)
            .poll_enrich("file:{{prices}}?file_name=none", optional = is_optional, combine = |_, _| Err("it is there".into()))
            .body_as(u64)
            .poll_enrich("file:{{prices}}?file_name=7.json", reply = u64, combine = |left, right| left * right)
    };
    assert_eq!(Program::on(context, vec![route]).await.answer(order(7, "")).await, "9");
}

/// The buckets are stubbed, so nothing connects.
#[cfg(feature = "backends")]
#[tokio::test]
async fn objects_are_polled_and_read() {
    let context = CamelContext::new();
    let sources = ["s3:moved", "s3:deleted", "s3:kept"].map(|uri| context.stub(uri).unwrap());
    let prices = context.stub("s3:prices").unwrap();
    prices.reply_with(|read| {
        read.input.body = "3".into();
        Ok(())
    });
    let routes = vec![
        route! {
            from("s3:moved?prefix=in/&suffix=.csv&recursive=true&move_to=done&repository=redis&lease=1m&poll=10s&prefetch=5")
                .allow(replaced_object)
                .poll_enrich("s3:prices?key=list/${body}")
                .to("mock:out")
        },
        route! {
            from("s3:deleted?delete=true&repository=memory&max_body=1MiB&max_unpacked=8MiB&charset=utf-8")
                .allow(replaced_object)
                .poll_enrich("s3:prices?path=list/${body}")
                .to("mock:out")
        },
        route! { from("s3:kept?keep=true&repository=redis&namespace=audit&connection=cold").to("mock:out") },
    ];
    start(&context, routes).await;
    for source in sources {
        assert!(source.send(Message::new("a/b")).await.unwrap().is_acknowledged());
    }
    assert_eq!(crate::program::received(&context.mock("out")).await, ["3", "3", "a/b"]);
    let keys: Vec<_> = prices.targets().into_iter().filter_map(|target| target.key).collect();
    assert_eq!(keys, ["list/a%2Fb", "list/a/b"]);
}
