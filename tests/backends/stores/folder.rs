//! The object-store repository on a folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{ObjectStoreBuilder, contract};
use support::servers::eventually;
use support::{Running, with_id};
use tempfile::TempDir;

use crate::{RETENTION, assert_has_sample_payloads, fixture, loaded, noise};

const LARGE: usize = 9 << 20;

fn settings(folder: impl AsRef<Path>) -> ObjectStoreBuilder {
    ObjectStoreClaimCheckRepository::in_folder(folder, "shop").unwrap()
}

fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let paths =
        folder.as_ref().read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files(path) } else { vec![path] }).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_keeps_its_contract_inside_its_folder_and_leaves_nothing() {
    let folder = TempDir::new().unwrap();
    contract::claim_check_repository(Arc::new(
        settings(folder.path().join("a/b")).connect().await.unwrap(),
    ))
    .await;
    assert_eq!(files(&folder), [] as [PathBuf; 0]);
    contract::claim_check_retention(
        Arc::new(settings(&folder).retention(RETENTION).connect().await.unwrap()),
        RETENTION,
    )
    .await;
}

#[tokio::test]
async fn a_folder_of_format_1_opens() {
    let folder = TempDir::new().unwrap();
    for file in files(fixture("objects-1")) {
        let copy = folder.path().join(file.strip_prefix(fixture("objects-1")).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        // The large body is 8 MiB of zeros, so only its name is kept.
        let bytes = if file.parent().unwrap().ends_with("bodies") {
            vec![0; 8 << 20]
        } else {
            std::fs::read(file).unwrap()
        };
        std::fs::write(copy, bytes).unwrap();
    }
    let payloads = settings(&folder).connect().await.unwrap();
    assert_has_sample_payloads(&payloads).await;
    assert_eq!(loaded(&payloads.get("large").await.unwrap()).await.unwrap().len(), 8 << 20);
}

#[tokio::test]
async fn damage_is_an_error_and_the_payload_stays() {
    type Damage = fn(&mut Vec<u8>);
    let flip: Damage = |bytes| *bytes.last_mut().unwrap() ^= 1;
    let cases: [(&str, Damage, &str); 4] = [
        ("payloads", flip, "checksum"),
        ("payloads", |bytes| bytes[0] = 2, "format version 2"),
        ("bodies", flip, "checksum"),
        ("bodies", |bytes| bytes.truncate(100), "cut short"),
    ];
    for (part, damage, reason) in cases {
        let folder = TempDir::new().unwrap();
        let payloads = Arc::new(settings(&folder).connect().await.unwrap());
        payloads.set("a", noise(LARGE).1).await.unwrap();
        let file = files(folder.path().join("camel/shop").join(part)).remove(0);
        let mut bytes = std::fs::read(&file).unwrap();
        damage(&mut bytes);
        std::fs::write(&file, bytes).unwrap();
        let running = Running::route(route! { from("direct:in").claim_check(GetAndRemove, body(), repository = payloads).set_body("<${body}>") }).await;
        let error = running.send(Message::new("a")).await.unwrap_err();
        assert!(
            matches!(&error, CamelError::InvalidMessage(text) if text.contains(reason)),
            "{error:?}"
        );
        running.stop().await.unwrap();
        assert_eq!(
            (files(&folder).len(), running.incidents()),
            (2, camel_runtime::Incidents::default()),
            "{reason}"
        );
    }
}

#[tokio::test]
async fn a_large_body_that_was_taken_is_put_back_after_a_failure_and_deleted_after_a_success() {
    let (folder, (bytes, large)) = (TempDir::new().unwrap(), noise(LARGE));
    let payloads = Arc::new(settings(&folder).connect().await.unwrap());
    payloads.set("a", large).await.unwrap();
    let running = Running::route(route! {
        from("direct:in").claim_check(GetAndRemove, body(), repository = payloads).validate("${header.id} == 2")
    }).await;
    running.send(with_id(1, "a")).await.unwrap_err();
    let taken = running.send(with_id(2, "a")).await.unwrap();
    assert!(loaded(&taken.input).await.unwrap() == bytes);
    drop(taken);
    eventually("nothing was left", async || files(&folder).is_empty()).await;
}

#[tokio::test]
async fn what_is_replaced_or_has_expired_is_deleted_and_other_files_are_not() {
    let folder = TempDir::new().unwrap();
    let payloads = settings(&folder).connect().await.unwrap();
    payloads.set("a", noise(LARGE).1).await.unwrap();
    payloads.set("a", Message::new("small")).await.unwrap();
    eventually("one was left", async || files(&folder).len() == 1).await;
    std::fs::write(folder.path().join("camel/shop/1-2-notes"), "ours").unwrap();
    let brief = settings(&folder).retention(Duration::from_secs(2)).connect().await.unwrap();
    brief.push("b", noise(LARGE).1).await.unwrap();
    eventually("two were left", async || files(&folder).len() == 2).await;
    assert_eq!(payloads.get("a").await.unwrap(), Message::new("small"));
}

#[tokio::test(flavor = "multi_thread")]
async fn repositories_that_race_on_one_folder_take_each_payload_once() {
    let (folder, mut all) = (TempDir::new().unwrap(), Vec::new());
    for _ in 0..20 {
        all.push(Arc::new(settings(&folder).connect().await.unwrap()));
    }
    for _ in 0..10 {
        all[0].set("a", Message::new(100)).await.unwrap();
        for number in 0..20 {
            all[0].push("a", Message::new(number)).await.unwrap();
        }
        let take = |payloads: Arc<ObjectStoreClaimCheckRepository>| async move {
            [payloads.get_and_remove("a").await, payloads.pop("a").await]
        };
        let answers = all
            .iter()
            .cloned()
            .map(take)
            .collect::<tokio::task::JoinSet<_>>()
            .join_all()
            .await
            .concat();
        assert!(
            answers.iter().all(|answer| matches!(answer, Ok(_) | Err(CamelError::RouteError(_)))),
            "{answers:?}"
        );
        let mut taken: Vec<u32> =
            answers.iter().flatten().map(|message| message.body.json().unwrap()).collect();
        taken.sort_unstable();
        assert!(taken.iter().copied().eq((0..20).chain([100])), "{taken:?}");
    }
}

#[tokio::test]
async fn what_a_killed_writer_left_is_deleted_once_it_has_expired() {
    let (folder, unique) = (TempDir::new().unwrap(), "a".repeat(32));
    let names = [
        format!("bodies/0-1-{unique}#1"),
        format!("payloads/ab/0-1-{unique}.taken#2"),
        format!("bodies/0-{}-{unique}#1", u64::MAX),
        "bodies/notes#1".to_owned(),
    ];
    let paths = names.map(|name| folder.path().join("camel/shop").join(name));
    for path in &paths {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "half").unwrap();
    }
    let _sweeping = settings(&folder).retention(Duration::from_secs(1)).connect().await.unwrap();
    eventually("two were left", async || files(&folder).len() == 2).await;
    assert!(paths[2].exists() && paths[3].exists());
}
