//! The route that the idempotent consumer is best known by: one queue, ten threads, duplicates.

use camel_runtime::prelude::*;
use support::Latch;

const ROUTE_ID: &str = "receiver";

async fn do_work(_: &mut Exchange) -> Result<(), BoxError> {
    tokio::task::yield_now().await;
    Ok(())
}

fn receiver() -> Route {
    let (receiver_queue, destination_queue) = (endpoint!("seda:in"), endpoint!("mock:out"));
    route! {
        from(receiver_queue)
            .route_id(ROUTE_ID)
            .threads(10)
            .log(Info, "Message Received")
            .idempotent_consumer(body(), repository = "memory")
            .process(do_work)
            .log(Info, "Contents: ${body}")
            .to(destination_queue)
            .log(Info, "File delivered.")
    }
}

#[test]
fn four_copies_sent_at_once_arrive_as_one_a_thousand_times_running() {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(4)
        .enable_time()
        .on_thread_start(|| std::mem::forget(support::Logs::capture()))
        .build()
        .unwrap();
    for _ in 0..1000 {
        runtime.block_on(async {
            let context = CamelContext::new();
            context.add_route(receiver()).unwrap();
            let queue = context.producer(endpoint!("seda:in")).unwrap();
            let destination = context.mock("out");
            destination.expected_bodies_received(["file-1"]);
            context.start().await.unwrap();

            let send = |queue: Producer| async move { queue.send(Message::new("file-1")).await };
            for sent in [(); 4].map(|()| tokio::spawn(send(queue.clone()))) {
                sent.await.unwrap().unwrap();
            }

            destination.assert_is_satisfied().await;
            context.stop().await.unwrap();
        });
    }
}

/// How many of two concurrent duplicates get into a block that holds the first.
async fn concurrent_duplicates_inside(eager: bool) -> usize {
    let (context, work) = (CamelContext::new(), Latch::closed());
    let route = route! {
        from("seda:in").threads(10).allow(racing_duplicates)
            .idempotent_consumer(body(), eager = eager) { .step(work.clone()).to("mock:out") }
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    let queue = context.producer(endpoint!("seda:in")).unwrap();
    for _ in 0..2 {
        queue.send(Message::new("file-1")).await.unwrap();
    }
    // Paused time moves only once every task is waiting.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    work.open();
    context.stop().await.unwrap();
    context.mock("out").received().len()
}

#[tokio::test(start_paused = true)]
async fn concurrent_duplicates_both_run_unless_the_consumer_is_eager() {
    assert_eq!(concurrent_duplicates_inside(false).await, 2);
    assert_eq!(concurrent_duplicates_inside(true).await, 1);
}
