//! No refusal here waits for the request to end, and most of these requests never do.

use camel_runtime::prelude::*;
use support::servers::{Answer, begin_request};
use support::{Latch, Logs};

use crate::Served;

const HEAD: &str = "POST /in HTTP/1.1\r\nHost: a\r\n";

async fn refusal(served: &Served, bytes: &str) -> u16 {
    Answer::read(&mut begin_request(served.port, bytes.as_bytes()).await.unwrap())
        .await
        .unwrap()
        .status
}

#[tokio::test]
async fn an_oversized_request_is_refused_before_it_ends() {
    let served =
        Served::route(route! { from("http:/in?max_body=1KiB&read_timeout=1h").to("mock:out") })
            .await;
    let chunk = format!("400\r\n{}\r\n", "x".repeat(1024));
    for (rest, status) in [
        ("Content-Length: 1025\r\n\r\n".to_owned(), 413),
        ("Content-Length: 9999999999999\r\nExpect: 100-continue\r\n\r\n".to_owned(), 413),
        (format!("Transfer-Encoding: chunked\r\n\r\n{chunk}{chunk}"), 413),
        (format!("X: {}", "x".repeat(200_000)), 431),
        ("X: 1\r\n".repeat(200), 431),
    ] {
        assert_eq!(refusal(&served, &format!("{HEAD}{rest}")).await, status, "{rest:.60}");
    }
    // A client that writes all before it reads still gets the answer.
    assert_eq!(served.status("POST /in", &"x".repeat(20 << 20)).await, 413);
    assert_eq!(
        (served.status("POST /in", &"x".repeat(1024)).await, served.received("out").len()),
        (204, 1)
    );
}

#[tokio::test]
async fn a_malformed_request_gets_400() {
    let served = Served::route(route! { from("http:/{name}").to("mock:out") }).await;
    for rest in [
        "Content-Length: -1\r\n\r\n",
        "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        "no colon\r\n\r\n",
    ] {
        assert_eq!(refusal(&served, &format!("{HEAD}{rest}")).await, 400, "{rest}");
    }
    assert_eq!(refusal(&served, "\x16\x03\x01\0\r\n\r\n").await, 400);
    for line in [
        "POST /%ff".to_owned(),
        "POST /in?a=%ff".to_owned(),
        format!("POST /in?{}", "a&".repeat(101)),
    ] {
        assert_eq!(served.status(&line, "").await, 400, "{line}");
    }
    assert!(served.received("out").is_empty());
}

#[tokio::test]
async fn slow_senders_hold_up_nobody() {
    let served =
        Served::route(route! { from("http:/in?read_timeout=1h&max_pending=1").to("mock:out") })
            .await;
    let mut slow = Vec::new();
    for rest in ["", "Content-Length: 9\r\n\r\nhalf"].repeat(50) {
        slow.push(begin_request(served.port, format!("{HEAD}{rest}").as_bytes()).await.unwrap());
    }
    assert_eq!(served.status("POST /in", "prompt").await, 204);
    served.context.stop().await.unwrap();
    assert_eq!(served.received("out").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_slow_body_gets_408_and_a_slow_head_is_cut_off() {
    let served = Served::route(route! { from("http:/in?read_timeout=1s").to("mock:out") }).await;
    let mut silent = begin_request(served.port, HEAD.as_bytes()).await.unwrap();
    let began = tokio::time::Instant::now();
    assert!(Answer::read(&mut silent).await.is_err() && began.elapsed().as_secs() < 60);
    tokio::time::resume();
    assert_eq!(refusal(&served, &format!("{HEAD}Content-Length: 9\r\n\r\nhalf")).await, 408);
}

#[tokio::test]
async fn an_overloaded_route_answers_503_and_recovers() {
    let (work, _quiet) = (Latch::closed(), Logs::capture());
    let routes = [
        route! { from("http:/full?max_pending=1&max_wait=1h").step(work.clone()) },
        route! { from("http:/busy?max_wait=50ms").step(work.clone()) },
    ];
    let served = Served::on(CamelContext::new(), routes).await;
    let lines = ["POST /full", "POST /busy"];
    let running = lines.map(|line| served.ask(line, &[], ""));
    work.reached_by(2).await;
    for line in lines {
        let answer = served.ask(line, &[], "").await;
        assert_eq!((answer.status, answer.header("retry-after")), (503, Some("1")));
    }
    work.open();
    for (line, first) in lines.into_iter().zip(running) {
        assert_eq!([first.await.status, served.status(line, "").await], [204, 204]);
    }
    assert_eq!(work.arrivals(), 4);
}

#[tokio::test]
async fn slow_senders_of_large_bodies_hold_up_only_large_ones() {
    let served =
        Served::route(route! { from("http:/in?max_body=32MiB&read_timeout=1h").stop() }).await;
    let (unfinished, mut slow) = (
        format!("{HEAD}Content-Length: {}\r\n\r\n{}", 32 << 20, "x".repeat((32 << 20) - 1)),
        Vec::new(),
    );
    for _ in 0..8 {
        slow.push(begin_request(served.port, unfinished.as_bytes()).await.unwrap());
    }
    support::servers::eventually("the room was used up", async || {
        served.status("POST /in", &"x".repeat(100_000)).await == 503
    })
    .await;
    assert_eq!(served.status("POST /in", &"x".repeat(60_000)).await, 204);
}

#[tokio::test]
async fn a_connection_may_be_idle_for_longer_than_a_load_balancer_keeps_it() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let served = Served::route(route! { from("http:/in").stop() }).await;
    let mut socket = begin_request(served.port, format!("{HEAD}\r\n").as_bytes()).await.unwrap();
    let mut first = Vec::new();
    while !first.ends_with(b"\r\n\r\n") {
        first.push(socket.read_u8().await.unwrap());
    }
    tokio::time::pause();
    tokio::time::sleep(std::time::Duration::from_secs(65)).await;
    tokio::time::resume();
    socket.write_all(format!("{HEAD}Connection: close\r\n\r\n").as_bytes()).await.unwrap();
    assert_eq!(Answer::read(&mut socket).await.unwrap().status, 204);
}

#[tokio::test]
async fn a_head_just_over_its_limit_gets_431() {
    let served = Served::route(route! { from("http:/in").stop() }).await;
    let header = format!("X: {}", "x".repeat(66_000));
    assert_eq!(served.ask("POST /in", &[&header], "").await.status, 431);
}
