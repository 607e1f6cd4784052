//! `DELIVERIES=FILE` gives these other input, in the form that `inbox` reads.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use support::servers::{Rabbitmq, S3, eventually, free_port, request};
use support::{Worker, or_skip};

const CLIENTS: usize = 32;
const SECRET: &str = "a test's secret";

#[derive(Clone, serde::Deserialize)]
struct Delivery {
    #[serde(rename = "delivery")]
    id: String,
    event: String,
    payload: Box<RawValue>,
}

fn deliveries() -> VecDeque<Delivery> {
    let line = |id: usize| {
        format!(
            r#"{{"delivery":"d-{id}","event":"push","payload":{{ "text": "{}" }}}}{}"#,
            "é".repeat(id * 60),
            '\n'
        )
    };
    let own = || support::ids_with_duplicates(200).0.into_iter().map(line).collect();
    let lines: String = std::env::var("DELIVERIES")
        .map_or_else(|_| own(), |path| std::fs::read_to_string(path).unwrap());
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Sends it until it gets an answer that is not "later".
async fn post(port: u16, Delivery { id, event, payload }: &Delivery, secret: &str) -> u16 {
    let signature = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())
        .unwrap()
        .chain_update(payload.get())
        .finalize();
    let signature = format!("X-Hub-Signature-256: sha256={}", hex::encode(signature.into_bytes()));
    let headers: [&str; 3] =
        [&format!("X-GitHub-Delivery: {id}"), &format!("X-GitHub-Event: {event}"), &signature];
    for _ in 0..2000 {
        match request(port, "POST /hooks/github", &headers, payload.get().as_bytes()).await {
            Ok(answer) if answer.status != 503 => return answer.status,
            _ => tokio::time::sleep(Duration::from_millis(30)).await,
        }
    }
    panic!("{id} was never answered");
}

fn written(folder: &Path) -> BTreeMap<String, String> {
    let names = folder
        .join("deliveries")
        .read_dir()
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let read = |path: &Path| {
        Some((
            path.file_name()?.to_str()?.strip_suffix(".json")?.to_owned(),
            std::fs::read_to_string(path).ok()?,
        ))
    };
    names.filter_map(|path| read(&path)).collect()
}

/// A test runs itself again to have a process that it can kill. There, this is the example.
async fn play_the_role_given() {
    if let Ok(role) = std::env::var("ROLE") {
        std::thread::spawn(|| {
            std::process::exit(std::io::stdin().lines().count().try_into().unwrap())
        });
        panic!("the {role} ended: {:?}", crate::run(&[&role]).await);
    }
}

fn start(role: &str, folder: &Path, port: u16, settings: &[(&str, &str)]) -> Worker {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", std::thread::current().name().unwrap()])
        .env_clear()
        .envs(settings.iter().copied())
        .env("FOLDER", folder);
    Worker::start(command.envs([
        ("ROLE", role),
        ("WEBHOOK_SECRET", SECRET),
        ("LISTEN", &format!("127.0.0.1:{port}")),
    ]))
}

#[tokio::test]
async fn a_large_delivery_that_comes_twice_is_queued_once_as_a_ticket() {
    play_the_role_given().await;
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let _service = start("service", folder.path(), port, &[]);
    let payload = RawValue::from_string(format!("{:?}", "x".repeat(100_000))).unwrap();
    let delivery = Delivery { id: "large".into(), event: "push".into(), payload };
    for _ in 0..2 {
        assert_eq!(post(port, &delivery, SECRET).await, 204);
    }
    let queued = folder.path().join("queue").read_dir().unwrap();
    let sizes: Vec<u64> = queued.map(|entry| entry.unwrap().metadata().unwrap().len()).collect();
    assert!(matches!(sizes[..], [1..1000]), "{sizes:?}");
}

async fn survives_two_kills(settings: &[(&str, &str)]) {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let start = |role: &str| start(role, folder.path(), port, settings);
    let (mut processes, all) = (["service", "worker"].map(start), deliveries());
    let forged = Delivery { id: "forged".into(), ..all[0].clone() };
    assert_eq!(post(port, &forged, "another secret").await, 401);
    assert_eq!(post(port, &Delivery { id: "../up".into(), ..forged }, SECRET).await, 400);

    let (unsent, mut clients) = (Arc::new(Mutex::new(all.clone())), tokio::task::JoinSet::new());
    for unsent in std::iter::repeat_n(Arc::clone(&unsent), CLIENTS) {
        let next = move || unsent.lock().pop_front();
        clients.spawn(async move {
            while let Some(delivery) = next() {
                assert_eq!(post(port, &delivery, SECRET).await, 204);
            }
        });
    }
    for left in [all.len() * 2 / 3, all.len() / 3] {
        while unsent.lock().len() > left {
            assert!(clients.try_join_next().is_none(), "a client ended early");
            tokio::task::yield_now().await;
        }
        drop(processes);
        processes = ["service", "worker"].map(start);
    }
    clients.join_all().await;

    let expected: BTreeMap<String, String> = all
        .iter()
        .map(|delivery| (delivery.id.clone(), delivery.payload.get().to_owned()))
        .collect();
    eventually("the worker had every delivery", async || {
        written(folder.path()).len() >= expected.len()
    })
    .await;
    assert!(written(folder.path()) == expected);
    println!("{} lines, {} deliveries", all.len(), expected.len());
}

#[tokio::test]
async fn in_a_folder_every_delivery_arrives_through_two_kills() {
    play_the_role_given().await;
    survives_two_kills(&[]).await;
}

#[tokio::test]
async fn on_a_broker_and_s3_every_delivery_arrives_through_two_kills() {
    play_the_role_given().await;
    let (broker, s3) = (or_skip!(Rabbitmq::start()), or_skip!(S3::shared()));
    survives_two_kills(&[
        ("AMQP_URL", &broker.url()),
        ("AWS_BUCKET", "camel"),
        ("AWS_ENDPOINT", &format!("http://127.0.0.1:{}", s3.port)),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", "camel"),
        ("AWS_SECRET_ACCESS_KEY", "s3cret-key"),
    ])
    .await;
    assert_eq!(broker.ask("count", "webhooks.dead"), 0);
}
