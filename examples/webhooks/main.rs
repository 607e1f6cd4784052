//! A service that takes GitHub's webhooks and queues each delivery once, and a worker that writes
//! them to `FOLDER/deliveries`. With the argument `service` or `worker` it runs only that.
//!
//! ```sh
//! body='{"zen":"hello"}'
//! signature=$(printf %s "$body" | openssl dgst -sha256 -hmac development -r | cut -d' ' -f1)
//! curl -i localhost:8080/hooks/github -d "$body" -H 'X-GitHub-Delivery: 1' -H 'X-GitHub-Event: ping' \
//!     -H "X-Hub-Signature-256: sha256=$signature"
//! ```
//!
//! | Variable | Default | Meaning |
//! |---|---|---|
//! | `FOLDER` | `webhooks-data` | Where it keeps everything that has no other place |
//! | `WEBHOOK_SECRET` | `development` | What GitHub signs with |
//! | `LISTEN` | `127.0.0.1:8080` | It needs a `WEBHOOK_SECRET` |
//! | `AMQP_URL` | | Queues in `RabbitMQ` |
//! | `AWS_BUCKET` | | Keeps large payloads in S3, by the other `AWS_..` variables |

mod queues;
mod routes;
#[cfg(all(test, feature = "servers"))]
mod tests;

use std::env::var;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camel_runtime::object_store::aws::AmazonS3Builder;
use camel_runtime::prelude::*;

async fn payloads(folder: &Path) -> Result<ObjectStoreClaimCheckRepository, BoxError> {
    Ok(match var("AWS_BUCKET") {
        Ok(_) => {
            ObjectStoreClaimCheckRepository::connect(
                AmazonS3Builder::from_env().build()?,
                "webhooks",
            )
            .await?
        }
        Err(_) => {
            ObjectStoreClaimCheckRepository::in_folder(folder.join("payloads"), "webhooks")?
                .connect()
                .await?
        }
    })
}

async fn run(roles: &[&str]) -> Result<(), BoxError> {
    let secret =
        match (var("WEBHOOK_SECRET").ok().filter(|secret| !secret.is_empty()), var("LISTEN")) {
            (Some(secret), _) => secret,
            (None, Err(_)) => "development".to_owned(),
            (None, Ok(_)) => return Err("`LISTEN` needs a `WEBHOOK_SECRET`".into()),
        };
    let (context, folder) =
        (CamelContext::new(), PathBuf::from(var("FOLDER").unwrap_or("webhooks-data".into())));
    std::fs::create_dir_all(&folder)?;
    context.set_property("folder", folder.display());
    context.register_claim_check_repository("payloads", Arc::new(payloads(&folder).await?))?;
    let [sending, receiving] = match var("AMQP_URL") {
        Ok(url) => {
            context.register_connection("rabbitmq", RabbitmqConnection::new(&url)?)?;
            queues::on_a_broker()
        }
        Err(_) => queues::in_a_folder(),
    };
    // Each role has its own file, since a file has one process.
    for role in roles {
        let keys = RedbStore::open(folder.join(format!("{role}.redb"))).await?;
        context.register_idempotent_repository(*role, keys.idempotent_repository(role)?)?;
    }
    if roles.contains(&"service") {
        let address = var("LISTEN").unwrap_or("127.0.0.1:8080".into());
        eprintln!("POST to http://{address}/hooks/github");
        context.register_connection("http", HttpServer::bind(address))?;
        context.add_route(routes::service(secret))?;
        context.add_route(sending)?;
    }
    if roles.contains(&"worker") {
        context.add_route(receiving)?;
        context.add_route(routes::worker())?;
    }
    Ok(context.run().await?)
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let ended = match std::env::args().nth(1).as_deref() {
        None => run(&["service", "worker"]).await,
        Some(role @ ("service" | "worker")) => run(&[role]).await,
        Some(_) => Err("usage: webhooks [service | worker]".into()),
    };
    u8::from(ended.inspect_err(|error| eprintln!("{error}")).is_err()).into()
}
