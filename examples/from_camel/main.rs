//! Loads the keys of an Apache Camel idempotent repository as done keys. `docs/apache-camel.md`
//! has the steps.

mod java;
mod sources;
#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::sync::Arc;

use camel_runtime::prelude::*;

const USAGE: &str = "usage: from_camel FROM CAMEL_NAME TO STORE_NAMESPACE [CONSUMER_NAMESPACE]
  FROM  redis://.., postgres://.., or a file with the processor's name, a tab and a key on each line
  TO    redis://.., postgres://.., or the file of an embedded store";

/// Through a consumer, so that each key is stored as the service's own consumer will look for it.
fn loading(keys: &Arc<dyn IdempotentRepository>, namespace: Option<&str>) -> Route {
    match namespace {
        None => {
            route! { from("direct:load").strict().idempotent_consumer(body(), repository = keys) {} }
        }
        Some(name) => {
            route! { from("direct:load").strict().idempotent_consumer(body(), repository = keys, namespace = name) {} }
        }
    }
}

async fn open(to: &str, namespace: &str) -> Result<Arc<dyn IdempotentRepository>, CamelError> {
    Ok(match to.split_once("://") {
        Some(("postgres" | "postgresql", _)) => {
            PostgresStore::connect(to).await?.idempotent_repository(namespace)?
        }
        Some(_) => Arc::new(RedisIdempotentRepository::connect(to, namespace).await?),
        None => RedbStore::open(to).await?.idempotent_repository(namespace)?,
    })
}

/// How many keys were read, and how many of them were new.
async fn load(arguments: &[&str]) -> Result<(usize, usize), BoxError> {
    const AT_ONCE: usize = 64;
    let ([from, name, to, store_namespace] | [from, name, to, store_namespace, _]) = *arguments
    else {
        return Err(USAGE.into());
    };
    let keys = sources::read(from, name).await?;
    if keys.is_empty() {
        return Err(format!("found no keys under the name `{name}`").into());
    }
    let context = CamelContext::new();
    context.add_route(loading(&open(to, store_namespace).await?, arguments.get(4).copied()))?;
    let (producer, mut new) = (context.producer(endpoint!("direct:load"))?, 0);
    context.start().await?;
    for some in keys.chunks(AT_ONCE) {
        let send = |key: &String| {
            let (producer, key) = (producer.clone(), Message::new(key));
            async move { producer.send(key).await }
        };
        for sent in some.iter().map(send).collect::<tokio::task::JoinSet<_>>().join_all().await {
            new += usize::from(sent?.property("CamelDuplicateMessage").is_none());
        }
    }
    context.stop().await?;
    if context.incidents() != camel_runtime::Incidents::default() {
        return Err("some keys could not be confirmed; run it again".into());
    }
    Ok((keys.len(), new))
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match load(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).await {
        Ok((read, new)) => {
            println!("{read} keys are done; {new} of them were new");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("from_camel: {error}");
            ExitCode::FAILURE
        }
    }
}
