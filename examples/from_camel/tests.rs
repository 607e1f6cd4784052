use camel_runtime::prelude::*;
use support::servers::{Postgres, Redis};
use support::{Running, or_skip, with_id};

use crate::{load, open};

/// Which of these ids a service would take as new.
async fn new_of(to: &str, ids: &[&str]) -> Vec<String> {
    let keys = open(to, "shop").await.unwrap();
    let service = Running::route(route! { from("direct:in").idempotent_consumer(header("id"), repository = keys, namespace = "paid").to("mock:new") }).await;
    for id in ids {
        service.send(with_id(*id, id)).await.unwrap();
    }
    service.bodies("new")
}

#[tokio::test]
async fn the_keys_of_one_processor_come_from_the_jdbc_table() {
    let (url, long) = (or_skip!(Postgres::database().await), "k".repeat(300));
    Postgres::column(&url, &format!(
        "CREATE TABLE CAMEL_MESSAGEPROCESSED (processorName varchar(255), messageId varchar(400), createdAt timestamp);
         INSERT INTO CAMEL_MESSAGEPROCESSED VALUES ('orders', '1'), ('orders', '{long}'), ('other', '2')"
    )).await;
    for new in [2, 0] {
        assert_eq!(load(&[&url, "orders", &url, "shop", "paid"]).await.unwrap(), (2, new));
    }
    assert_eq!(new_of(&url, &["1", "2", &long]).await, ["2"]);
    assert!(
        load(&[&url, "ordres", &url, "shop"]).await.unwrap_err().to_string().contains("no keys")
    );
}

#[tokio::test]
async fn both_redis_repositories_are_read_with_either_serializer() {
    let redis = or_skip!(Redis::start());
    redis.ask::<()>("SADD orders a");
    redis.ask::<()>("MSET orders:b b other:c c");
    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let serialized: [&[u8]; 2] = [
        b"\xac\xed\0\x05t\0\x06orders",
        b"\xac\xed\0\x05t\0\x0a\xc3\xa9\xc0\x80\xed\xa0\xbd\xed\xb8\x80",
    ];
    redis::cmd("SADD").arg(&serialized[..]).exec(&mut connection).unwrap();
    assert_eq!(
        load(&[&redis.url(), "orders", &redis.url(), "shop", "paid"]).await.unwrap(),
        (3, 3)
    );
    assert_eq!(new_of(&redis.url(), &["a", "b", "c", "é\0😀"]).await, ["c"]);
}

#[tokio::test]
async fn an_export_from_any_database_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let [export, store] =
        ["keys.tsv", "state.redb"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&export, "\u{feff}orders\ta b\r\n\r\nother\tc\r\n").unwrap();
    assert_eq!(load(&[&export, "orders", &store, "shop", "paid"]).await.unwrap(), (1, 1));
    assert_eq!(new_of(&store, &["a b", "c"]).await, ["c"]);
}
