//! Takes the files of a folder that another process takes too, and notes each in a journal.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::endpoint::File;
use camel_runtime::prelude::*;

const LEASE: Duration = Duration::from_secs(2);

struct Journal {
    file: std::fs::File,
    /// The process's name, and what has happened to the file.
    start_of_line: String,
}

/// A `file:` sink would lock the journal, and a process that is frozen would keep that lock.
fn note(exchange: &mut Exchange, journal: &Journal) -> Result<(), BoxError> {
    let name: String = exchange.input.headers.parse("CamelFileName")?;
    Ok((&journal.file).write_all(format!("{} {name}\n", journal.start_of_line).as_bytes())?)
}

/// `way` is `exclusive` or `keep`.
pub async fn load(way: &str, url: &str, home: &str, name: &str) -> Result<(), BoxError> {
    let journal = |event: &str| -> std::io::Result<Journal> {
        let file = std::fs::File::options().append(true).open(Path::new(home).join("journal"))?;
        Ok(Journal { file, start_of_line: format!("{name} {event}") })
    };
    let keys = RedisIdempotentRepository::builder(url, "loader").retention(Duration::MAX);
    let context = CamelContext::new();
    context.register_idempotent_repository("redis", Arc::new(keys.connect().await?))?;
    let folder = File::new(Path::new(home).join("in"));
    let folder = folder.poll(Duration::from_millis(20)).stable_for(Duration::ZERO);
    let work = steps! {
        .process(note, state = journal("begins")?).delay("5ms").process(note, state = journal("ends")?)
    };
    context.add_route(if way == "exclusive" {
        route! { from(folder).route_id("loader").strict().exclusive(repository = "redis", lease = LEASE).step(work) }
    } else {
        route! { from(folder.keep(true).repository("redis").lease(LEASE)).strict().step(work) }
    })?;
    let mut terminated = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    let running = async {
        println!("started");
        terminated.recv().await;
    };
    Ok(context.run_until(running).await?)
}
