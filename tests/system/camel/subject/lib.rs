//! Our side of the differential tests. The generated program is a list of routes and a call of
//! [`serve`], which answers each line of JSON as `tests/java/camel/Peer.java` does.

#![allow(clippy::missing_panics_doc, clippy::missing_errors_doc, clippy::must_use_candidate)]

mod probe;
mod values;

use std::time::Duration;

pub use camel_runtime::prelude::*;
pub use probe::{Probe, join, probe};
use serde_json::{Value as Json, json};

/// Time is paused, so this passes only once nothing else can happen.
const PATIENCE: Duration = Duration::from_mins(1);

pub fn serve(routes: &[fn() -> Route]) {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    let runtime = runtime.expect("a runtime");
    for line in std::io::stdin().lines() {
        let job: Json = serde_json::from_str(&line.expect("a line")).expect("a job");
        let answer = runtime.block_on(run(&job, routes));
        println!("{}", answer.unwrap_or_else(|refusal| json!(refusal.to_string())));
    }
}

/// The events of each input, and then of stopping.
async fn run(job: &Json, routes: &[fn() -> Route]) -> Result<Json, BoxError> {
    let context = CamelContext::new();
    context.set_property("region", "north");
    for index in serde_json::from_value::<Vec<usize>>(job["routes"].clone())? {
        context.add_route(routes[index]())?;
    }
    context.start().await?;
    let producer = context.producer(endpoint!("direct:in"))?;
    let mut outcomes = Vec::new();
    for input in job["inputs"].as_array().ok_or("a job has inputs")? {
        let message = values::message(serde_json::from_value(input.clone())?)?;
        let producer = producer.clone();
        let sending = tokio::spawn(async move { producer.send(message).await.map(drop) });
        let end = match tokio::time::timeout(PATIENCE, sending).await {
            Ok(sent) => sent?
                .map_or_else(|error| format!("failed {}", probe::kind(&error)), |()| "ok".into()),
            Err(_) => "held".into(),
        };
        outcomes.push([probe::drain(), vec![end]].concat());
    }
    context.stop().await?;
    let mut at_stop = probe::drain();
    at_stop.sort();
    outcomes.push(at_stop);
    Ok(json!(outcomes))
}
