//! The process that is measured. It answers each line of its standard input with one line.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::Admin;
use camel_runtime::endpoint::Replay;
use camel_runtime::prelude::*;
use support::servers::{Kind, RabbitmqKind, Reading};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::order::{Order, Outcome};
use crate::usage::Usage;

pub fn queue(name: &str) -> endpoint::Rabbitmq {
    let redelivery_delay = Duration::from_millis(500);
    RabbitmqKind::endpoint(name, Reading { redelivery_delay, ..Reading::USUAL })
}

/// Any id but `work` and `replay` gives one more reader of `in`.
fn route_for(id: &str) -> Route {
    match id {
        "work" => route! {
            from(queue("work")).route_id("work").threads(8)
                .redelivery(max = 1, delay = "10ms").dead_letter(queue("dead"))
                .remove_headers("trace*")
                .idempotent_consumer(header("id"), namespace = "work", repository = "redis", lease = "5s") {
                    .claim_check(Get, body(), repository = "redis", remove_on_success = true)
                    .step(Misbehave)
                    .to(queue("out"))
                }
        },
        "replay" => route! {
            from(queue("dead")).route_id("replay").dead_letter(queue("parked"))
                .set_header("replayed", "yes").to(Replay::new())
        },
        _ => route! {
            from(queue("in")).route_id(id.to_owned()).threads(8).dead_letter(queue("parked"))
                .remove_headers("trace*")
                .idempotent_consumer(header("id"), namespace = "in", repository = "redis", lease = "5s") {
                    .claim_check(Set, "${exchangeId}", repository = "redis")
                    .to(queue("work"))
                }
        },
    }
}

struct Misbehave;

impl Processor for Misbehave {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let is_first_try = exchange.property("CamelRedeliveryCounter").is_none();
        let is_replayed = exchange.input.headers.get("replayed").is_some();
        match Order::of(&exchange.input)?.outcome() {
            Outcome::FailsOnce if is_first_try => Err("a planned failure".into()),
            Outcome::PanicsOnce if is_first_try => panic!("a planned panic"),
            Outcome::FailsUntilReplayed if !is_replayed => Err("a planned failure".into()),
            Outcome::AlwaysPanics => panic!("a planned panic"),
            _ => Ok(()),
        }
    }
}

pub async fn run(broker: &str, redis: &str, admin_port: u16, log: &str) -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(Arc::new(File::create(log)?)).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    serve(broker, redis, admin_port).await.inspect_err(|error| tracing::error!("{error}"))
}

async fn serve(broker: &str, redis: &str, admin_port: u16) -> Result<(), BoxError> {
    let context = CamelContext::new();
    RabbitmqKind::connect(&context, broker, None, Duration::from_secs(10));
    let keys = RedisIdempotentRepository::connect(redis, "soak").await?;
    let payloads = RedisClaimCheckRepository::connect(redis, "soak").await?;
    context.register_idempotent_repository("redis", Arc::new(keys))?;
    context.register_claim_check_repository("redis", Arc::new(payloads))?;
    for id in ["in", "work", "replay"] {
        context.add_route(route_for(id))?;
    }
    let admin = axum::Router::new().fallback_service(Admin::new(&context));
    let listener = TcpListener::bind(("127.0.0.1", admin_port)).await?;
    tokio::spawn(axum::serve(listener, admin).into_future());
    tokio::spawn(obey(context.clone()));
    Ok(context.run().await?)
}

async fn obey(context: CamelContext) {
    let (told, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(|line| drop(told.send(line)));
        // So that it does not outlive the soak.
        std::process::exit(1);
    });
    while let Some(line) = lines.recv().await {
        match timeout(Duration::from_mins(1), answer(&context, &line)).await {
            Ok(Ok(answer)) => println!("{answer}"),
            Ok(Err(error)) => println!("{:?}", error.to_string()),
            Err(_) => println!("it took more than a minute"),
        }
    }
}

async fn answer(context: &CamelContext, line: &str) -> Result<String, BoxError> {
    match line.split_once(' ') {
        Some(("suspend", id)) => context.suspend_route(id).await?,
        Some(("resume", id)) => context.resume_route(id).await?,
        Some(("remove", id)) => context.remove_route(id).await?,
        Some(("start", id)) => context.start_route(route_for(id)).await?,
        _ => return Ok(Usage::of_this_process()?.to_string()),
    }
    Ok("done".into())
}
