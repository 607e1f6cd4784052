//! A service that takes a job over HTTP, has a partner do it, and publishes the result.
//!
//! ```sh
//! curl -i localhost:8080/jobs -d '{"id":"a1","text":"two pallets"}'
//! curl localhost:8080/jobs/a1
//! ```
//!
//! | Variable | Default | Meaning |
//! |---|---|---|
//! | `DATABASE_URL` | | A `PostgreSQL` database, in which it makes the table `jobs` |
//! | `PARTNER` | a pretended one, at `/partner` of this service | The base URL of the partner's API |
//! | `LISTEN` | `127.0.0.1:8080` | |
//! | `WORKERS` | 4 | How many calls to the partner each route makes at once |

mod partner;
mod routes;
#[cfg(test)]
mod tests;

use std::env::var;

use camel_runtime::prelude::*;

/// Returns a context that has all but the property `partner`.
async fn service(database: &str, server: HttpServer) -> Result<CamelContext, BoxError> {
    let store = PostgresStore::connect(database).await?;
    make_table(&store).await?;
    let context = CamelContext::new();
    context.register_idempotent_repository("postgres", store.idempotent_repository("jobs")?)?;
    context.register_connection("postgres", store)?;
    context.register_connection("http", server)?;
    for route in routes::all() {
        context.add_route(route)?;
    }
    Ok(context)
}

/// It has a context of its own, since `start()` checks the service's statements against the table.
async fn make_table(store: &PostgresStore) -> Result<(), BoxError> {
    let context = CamelContext::new();
    context.register_connection("postgres", store.clone())?;
    context.add_route(route! {
        from("direct:migrate").sql(
            "CREATE TABLE IF NOT EXISTS jobs (
                 id text PRIMARY KEY,
                 text text NOT NULL,
                 state text NOT NULL DEFAULT 'accepted',
                 url text,
                 result text
             )"
        )
    })?;
    let migrate = context.producer(endpoint!("direct:migrate"))?;
    context.start().await?;
    migrate.send(Message::new("")).await?;
    Ok(context.stop().await?)
}

async fn run() -> Result<(), BoxError> {
    let database =
        var("DATABASE_URL").map_err(|_| "set `DATABASE_URL` to a PostgreSQL database")?;
    let address = var("LISTEN").unwrap_or("127.0.0.1:8080".into());
    let context = service(&database, HttpServer::bind(&address)).await?;
    if var("PARTNER").is_err() {
        context.set_property("partner", format!("http://{address}/partner"));
        for route in partner::routes() {
            context.add_route(route)?;
        }
    }
    eprintln!("POST to http://{address}/jobs");
    Ok(context.run().await?)
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    u8::from(run().await.inspect_err(|error| eprintln!("{error}")).is_err()).into()
}
