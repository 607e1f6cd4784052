//! Passwords that rotate, and tokens. The listener `expiring` has each client sign in again every
//! two seconds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use camel_runtime::OidcClient;
use camel_runtime::prelude::*;
use support::servers::{Kafka, eventually, request};
use support::{Logs, arrived, or_skip, texts};

use super::{LEAST_RIGHTS, connection_to, context_with, grant, read, until_ready, until_unready};
use crate::refusal;

const CLIENT_SECRET: &str = "s3cr:t+%";

/// A source and a sink of the topic `name`, for the user of that name.
async fn echo(broker: &Kafka, name: &str, connection: KafkaConnection) -> (CamelContext, Producer) {
    let context = context_with(connection);
    let producer = context.producer(broker.queue(name)).unwrap();
    grant(broker, name, &LEAST_RIGHTS);
    (read(context, broker.queue(name)).await, producer)
}

async fn assert_crosses(context: &CamelContext, producer: &Producer, body: &str) {
    eventually("a send went through", async || producer.send(Message::new(body)).await.is_ok())
        .await;
    eventually("it came back", async || {
        texts(&context.mock("out").received()).iter().any(|text| text == body)
    })
    .await;
}

/// Why neither a source nor a sink can start.
async fn refusals(connection: impl Fn() -> KafkaConnection) -> [String; 2] {
    let context = || context_with(connection().timeout(Duration::from_secs(5)));
    let source = route! { from("kafka:any?group=any").allow(poison_message).stop() };
    let sink = route! { from("direct:in").to("kafka:any") };
    tokio::join!(refusal(context(), source), refusal(context(), sink)).into()
}

fn oidc(broker: &Kafka, id: &str, secret: &str) -> OidcClient {
    let url = format!("http://127.0.0.1:{}/token", broker.ask("port", "tokens"));
    OidcClient::new(url, id, secret).scope("kafka events")
}

#[tokio::test]
async fn a_rotated_password_is_picked_up_even_if_it_is_published_late() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let published = Arc::new(AtomicUsize::new(0));
    let generation = Arc::clone(&published);
    let connection = connection_to(broker, "expiring").credentials_from(move || {
        let password = format!("secret-{}", generation.load(SeqCst));
        async { Ok(("rotated".to_owned(), password)) }
    });
    let (context, producer) = echo(broker, "rotated", connection).await;
    assert_crosses(&context, &producer, "before").await;

    broker.ask("password", "rotated 1");
    until_unready(&context, "Invalid username or password").await;
    published.store(1, SeqCst);
    assert_crosses(&context, &producer, "after").await;
    until_ready(&context).await;
}

#[tokio::test]
async fn tokens_from_a_provider_are_renewed_before_they_expire() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let client = oidc(broker, "oidc", CLIENT_SECRET);
    let (context, producer) =
        echo(broker, "oidc", connection_to(broker, "expiring").oidc(client)).await;
    assert_crosses(&context, &producer, "first token").await;
    // Two clients have then each had a third token, so their first ones have expired.
    eventually("tokens were renewed", async || broker.ask("tokens", "oidc") >= 6).await;
    assert_crosses(&context, &producer, "later token").await;
    until_ready(&context).await;
}

#[tokio::test]
async fn a_callback_supplies_tokens() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let port = broker.ask("port", "tokens").try_into().unwrap();
    let connection = connection_to(broker, "expiring").token_from(move || async move {
        // This is `called:s3cr%3At%2B%25`.
        let client = "Authorization: Basic Y2FsbGVkOnMzY3IlM0F0JTJCJTI1";
        let form = b"grant_type=client_credentials&scope=kafka+events";
        let answer = request(port, "POST /token", &[client], form).await?;
        let answer: serde_json::Value = serde_json::from_str(&answer.body)?;
        let token = answer["access_token"].as_str().ok_or("no token")?.to_owned();
        Ok((token, SystemTime::now() + Duration::from_secs(3)))
    });
    let (context, producer) = echo(broker, "called", connection).await;
    producer.send(Message::new("order")).await.unwrap();
    assert_eq!(arrived(&context, "out", 1).await[0], "order");
}

#[tokio::test]
async fn a_failure_to_sign_in_names_its_cause_and_no_secret() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    // Asking the broker blocks this thread, on which the callbacks must run in time.
    let url = format!("kafka://127.0.0.1:{}", broker.ask("port", "expiring"));
    let impostor = oidc(broker, "any", "hunter2");
    let connection = || KafkaConnection::new(&url).unwrap();
    let check = async |cause: &str, connection: &dyn Fn() -> KafkaConnection| {
        for error in refusals(connection).await {
            assert!(error.contains(cause) && !error.contains("hunter2"), "{cause}: {error}");
        }
    };
    let token = |token: &'static str| {
        let expiry = SystemTime::now() + Duration::from_mins(1);
        connection().token_from(move || async move { Ok((token.to_owned(), expiry)) })
    };
    let wrong_secret = || connection().oidc(impostor.clone());
    let bad_url = || connection().oidc(OidcClient::new("hunter2", "any", "hunter2"));
    let no_token = || connection().token_from(async || Err("the vault is sealed".into()));
    let no_password = || connection().credentials_from(async || Err("the vault is sealed".into()));
    let wrong_token = || token("hunter2");

    let both = || token("hunter2").credentials("any", "hunter2");
    tokio::join!(
        check("invalid_client", &wrong_secret),
        check("URL for the token endpoint", &bad_url),
        check("the vault is sealed", &no_token),
        check("the vault is sealed", &no_password),
        check("SASL authentication error", &wrong_token),
        check("not both", &both),
    );
}
