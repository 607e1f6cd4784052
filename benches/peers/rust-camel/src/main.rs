//! Usage: rust-camel-peer WORKLOAD PAYLOADS. It does what `benches/side.rs` does, and prints the same lines.

#[path = "../../../workloads/countdown.rs"]
mod countdown;
#[path = "../../../workloads/figures.rs"]
mod figures;
mod routes;

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use camel_api::{BoxProcessor, Exchange, IdempotentRepository, Message};
use camel_component_api::NoOpComponentContext;
use camel_core::CamelContext;
use camel_core::idempotent::MemoryIdempotentRepository;
use countdown::Countdown;
use figures::Plan;
use tower::{Service, ServiceExt};

type Failure = Box<dyn std::error::Error + Send + Sync>;

const SEDA: &str = "seda:in?size=1000&blockWhenFull=true&waitForTaskToComplete=Never";

fn exchange(number: usize, payloads: &[&str]) -> Exchange {
    let mut message =
        Message::new(figures::envelope(number, payloads).unwrap_or_else(|| "x".repeat(1024)));
    for (name, value) in figures::text_headers(number) {
        message.set_header(name, value);
    }
    message.set_header("attempt", 1);
    Exchange::new(message)
}

async fn start(
    workload: &str,
    countdown: Arc<Countdown>,
) -> Result<(CamelContext, BoxProcessor), Failure> {
    let mut context = CamelContext::builder().build().await?;
    context.register_component(camel_component_direct::DirectComponent::new());
    context.register_component(camel_component_seda::SedaComponent::new());
    context.register_idempotent_repository(
        "keys",
        Arc::new(MemoryIdempotentRepository::new_with_max_entries("keys", 1_000_000)),
    )?;
    context.add_route_definition(routes::of(workload, countdown).build()?).await?;
    context.start().await?;
    let (scheme, uri) = if workload == "seda" { ("seda", SEDA) } else { ("direct", "direct:in") };
    let component = context.registry().get(scheme).ok_or("no such component")?;
    let producer = component
        .create_endpoint(uri, &context)?
        .create_producer(Arc::new(NoOpComponentContext), &context.producer_context())?;
    Ok((context, producer))
}

async fn hold_a_million_keys() -> Result<(), Failure> {
    let (before, keys) = (
        figures::memory("VmRSS"),
        MemoryIdempotentRepository::new_with_max_entries("keys", 1_000_000),
    );
    for number in 0..1_000_000 {
        keys.add(&format!("{number:036}")).await?;
    }
    println!("@kib {}", figures::memory("VmRSS") - before);
    Ok(())
}

async fn run(workload: String, payloads: String) -> Result<(), Failure> {
    if workload == "keys" {
        return hold_a_million_keys().await;
    }
    let (countdown, plan) = (Arc::new(Countdown::default()), Plan::of(&workload));
    let (_context, mut producer) = start(&workload, Arc::clone(&countdown)).await?;
    let is_webhook = workload.starts_with("webhook");
    let payloads = if is_webhook { std::fs::read_to_string(payloads)? } else { String::new() };
    let payloads: Vec<&str> = payloads.lines().collect();
    let mut made = (0..).map(|number| exchange(number, &payloads));
    let is_queued = workload == "seda";

    for exchange in made.by_ref().take(plan.checked) {
        countdown.expect(is_queued.into());
        let message = producer.ready().await?.call(exchange).await?.input;
        countdown.reached().await;
        let headers = message.headers.iter().map(|(name, value)| {
            (name.as_str(), value.as_str().map_or_else(|| value.to_string(), Into::into))
        });
        figures::print_result(message.body.as_text().unwrap_or_default(), headers);
    }
    let mut timed = [Vec::new(), Vec::new()];
    for (size, is_single) in plan.batches() {
        let batch: Vec<Exchange> = made.by_ref().take(size).collect();
        let mut results = Vec::with_capacity(size);
        countdown.expect(if is_queued { size } else { 0 });
        let began = Instant::now();
        for exchange in batch {
            results.push(producer.ready().await?.call(exchange).await?);
        }
        countdown.reached().await;
        timed[usize::from(is_single)].push(began.elapsed());
        black_box(results);
    }
    plan.print(timed);
    Ok(())
}

fn main() -> Result<(), Failure> {
    let [_, workload, payloads] =
        std::env::args().collect::<Vec<_>>().try_into().map_err(|_| "usage: WORKLOAD PAYLOADS")?;
    let runtime = figures::runtime(&workload)?;
    runtime.block_on(runtime.spawn(run(workload, payloads)))?
}
