use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{ErrorClass, tokio_postgres};
use serde::{Deserialize, Serialize};
use support::servers::{Certificates, Pooler, Postgres, Proxy, eventually};
use support::{or_skip, text};

use super::super::{Shop, impatient, running};
use super::{assert_says, refusal};

const ITEMS: &str = "CREATE TABLE items (id int PRIMARY KEY, name text); INSERT INTO items VALUES (1, 'a'), (2, NULL)";

#[derive(Clone, Serialize, Deserialize)]
struct Item {
    id: u32,
    #[serde(alias = "name")]
    title: Option<String>,
}

#[tokio::test]
async fn a_statement_with_no_rows_keeps_a_typed_body_and_gives_its_count() {
    let shop = or_skip!(Shop::with(ITEMS).await);
    let running = shop
        .run(route! {
            from("direct:in").strict().body_as(Item)
                .sql("UPDATE items SET name = ${body.title} WHERE id <= ${body.id}")
                .set_body("${body.id}: ${header.CamelSqlRowCount}")
        })
        .await;
    assert_eq!(running.reply(Message::new(r#"{"id": 7, "title": "b"}"#)).await, "7: 2");
    assert_eq!(shop.column("SELECT name FROM items").await, ["b", "b"]);
}

#[tokio::test]
async fn the_type_of_into_says_how_many_rows_there_may_be() {
    let shop = or_skip!(Shop::with(ITEMS).await);
    let one = shop.run(route! {
        from("direct:in").sql("SELECT * FROM items WHERE id <= ${body}", into = Item).set_body("${body.title}")
    }).await;
    assert_eq!(one.reply(Message::new(1)).await, "a");
    assert_says(&one.send(Message::new(0)).await.unwrap_err(), "gave 0 rows");
    assert_says(&one.send(Message::new(2)).await.unwrap_err(), "a `Vec`");

    let optional = shop.run(route! {
        from("direct:in").sql("SELECT * FROM items WHERE id = ${body}", into = Option<Item>).map(|item| item.is_some())
    }).await;
    assert_eq!(
        [optional.reply(Message::new(2)).await, optional.reply(Message::new(3)).await],
        ["true", "false"]
    );

    let many = shop
        .run(route! {
            from("direct:in").sql("SELECT * FROM items ORDER BY id", into = Vec<Item>)
                .set_header("last", "${body[1].id}")
                .sql("SELECT id FROM items WHERE id < ${header.last}", into = Vec<u8>)
                .sql("SELECT count(*) FROM items WHERE id <> ALL (${body})", into = i64)
                .map(|count| count + 10)
        })
        .await;
    assert_eq!(many.reply(Message::new("")).await, "11");

    let null = shop.run(route! { from("direct:in").sql("SELECT name FROM items ORDER BY id", into = Vec<String>) }).await;
    assert_says(&null.send(Message::new("")).await.unwrap_err(), "at `[1]`: invalid type: null");
}

#[tokio::test]
async fn start_refuses_what_can_never_work() {
    #[derive(Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct OnlyId {
        id: u32,
    }
    let shop = or_skip!(Shop::with(ITEMS).await);
    for (route, said) in [
        (route! { from("direct:in").sql("SELEC 1") }, "syntax error"),
        (route! { from("direct:in").route_id("r").sql("DELETE FROM item") }, "route `r`"),
        (route! { from("direct:in").sql("SELECT nam FROM items") }, "items.name"),
        (route! { from("direct:in").sql("SELECT ${body} IS NULL") }, "`${body}::text`"),
        (
            route! { from("direct:in").sql("SELECT id, id FROM items") },
            "two columns are called `id`",
        ),
        (route! { from("direct:in").sql("SELECT interval '1s' AS wait") }, "`wait::text`"),
        (
            route! { from("direct:in").sql("SELECT id, name AS titel FROM items", into = Option<Item>) },
            "`AS \"",
        ),
        (
            route! { from("direct:in").sql("SELECT * FROM items", into = Vec<OnlyId>) },
            "refuses the column `name`",
        ),
        (route! { from("direct:in").sql("SELECT * FROM items", into = i64) }, "takes one column"),
        (
            route! { from("direct:in").sql("SELECT * FROM items", into = (i64, String)) },
            "use a struct",
        ),
        (
            route! { from("direct:in").sql("SELECT 1", connection = "other") },
            "no connection is registered",
        ),
    ] {
        assert_says(&refusal(&shop.store, route).await, said);
    }
}

#[tokio::test]
async fn too_many_rows_or_bytes_are_an_error() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in")
            .sql("SELECT repeat('a', ${body.size}) a FROM generate_series(1, ${body.rows}::int)", max_rows = 2, max_size = "100B")
    }).await;
    let ask = async |rows: u32, size: u32| {
        running.send(Message::new(serde_json::json!({"rows": rows, "size": size}))).await
    };
    for (rows, size, said) in
        [(3, 1, "`max_rows`"), (100_000, 1, "`max_rows`"), (1, 91, "`max_size`")]
    {
        let error = ask(rows, size).await.unwrap_err();
        assert!(matches!(error, CamelError::LimitExceeded(_)), "{error}");
        assert_says(&error, said);
    }
    assert_eq!(text(&ask(1, 90).await.unwrap().input).len(), 100);
    assert_eq!(text(&ask(2, 1).await.unwrap().input), r#"[{"a":"a"},{"a":"a"}]"#);
    assert_eq!(text(&ask(0, 1).await.unwrap().input), "[]");
}

#[tokio::test]
async fn a_row_is_given_up_as_soon_as_it_passes_the_limit() {
    // The first column would be 13 GB as JSON. The second has no JSON form, and is never reached.
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").sql("SELECT ${body}::numeric[], date '10000-01-01'", max_size = "1MiB")
    }).await;
    let numbers = serde_json::json!(vec!["1e131071"; 100_000]);
    assert_says(&running.send(Message::new(numbers)).await.unwrap_err(), "`max_size`");
}

#[tokio::test]
async fn a_value_that_its_type_cannot_read_is_a_fault_of_the_message_in_a_transaction_too() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").transaction("postgres") {
            .sql("SELECT ${body.q}::tsquery::text a, ${body.path}::jsonpath::text b, ${body.table}::regclass::text c")
        }
    }).await;
    let good = serde_json::json!({"q": "a", "path": "$.a", "table": "ledger"});
    for field in ["q", "path", "table"] {
        running.send(Message::new(good.clone())).await.unwrap();
        let mut bad = good.clone();
        bad[field] = if field == "table" { "missing" } else { "a b (" }.into();
        let error = running.send(Message::new(bad)).await.unwrap_err();
        assert_eq!(error.class(), ErrorClass::MessageFault, "{error}");
        assert_says(&error, &format!("`${{body.{field}}}` does not fit"));
    }
}

#[tokio::test]
async fn a_parameter_takes_the_new_type_of_its_column() {
    let shop = or_skip!(Shop::with("CREATE TABLE events (code int, size int)").await);
    let running = shop.run(route! {
        from("direct:in").sql("INSERT INTO events VALUES (${body.code}, ${body.size}) RETURNING code::text", into = String)
    }).await;
    let event = |size: u64| Message::new(serde_json::json!({"code": "007", "size": size}));
    assert_eq!(running.reply(event(1)).await, "7");
    shop.column("ALTER TABLE events ALTER size TYPE bigint").await;
    assert_eq!(running.reply(event(1 << 40)).await, "7");
    // The old type gives no error here, so only the statement's age can end it.
    shop.column("ALTER TABLE events ALTER code TYPE text").await;
    eventually("the zeros were kept", async || running.reply(event(1)).await == "007").await;
}

#[tokio::test]
async fn an_error_has_the_class_of_its_cause() {
    let shop = or_skip!(
        Shop::with(&format!(
            "{ITEMS}; CREATE TABLE parts (id int UNIQUE, item int REFERENCES items)"
        ))
        .await
    );
    let running = shop
        .run(route! {
            from("direct:in")
                .sql("INSERT INTO parts VALUES (${body.id}, ${body.item})")
                .sql("SELECT pg_terminate_backend(pg_backend_pid()) WHERE ${body.id} = 9")
        })
        .await;
    let send = async |id: u8, item: u8| {
        running.send(Message::new(serde_json::json!({"id": id, "item": item}))).await
    };
    send(1, 1).await.unwrap();
    let duplicate = send(1, 1).await.unwrap_err();
    assert_eq!(duplicate.class(), ErrorClass::MessageFault);
    assert_says(&duplicate, "violates unique constraint");
    assert_eq!(duplicate.find::<tokio_postgres::Error>().unwrap().code().unwrap().code(), "23505");
    assert_eq!(send(2, 3).await.unwrap_err().class(), ErrorClass::FailedAttempt);
    assert_eq!(send(9, 1).await.unwrap_err().class(), ErrorClass::Outage);
    send(2, 1).await.unwrap();
}

fn counting_prepared() -> Route {
    route! { from("direct:in").sql("SELECT count(*) FROM pg_prepared_statements", into = i64) }
}

#[tokio::test]
async fn a_statement_is_prepared_by_name_unless_a_pooler_is_in_the_way() {
    let shop = or_skip!(
        Shop::with("CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE moods (mood mood)").await
    );
    assert_eq!(shop.run(counting_prepared()).await.reply(Message::new("")).await, "1");

    let pooler = or_skip!(Pooler::before(&shop.url));
    let store = PostgresStore::connect(&pooler.url).await.unwrap();
    let read = route! { from("direct:in").sql("SELECT mood FROM moods") };
    assert_says(&refusal(&store, read).await, "behind a pooler; cast it, as in `mood::text`");
    let write = route! {
        from("direct:in").sql("INSERT INTO moods VALUES (${body})")
            .transaction("postgres") { .sql("INSERT INTO moods VALUES (${body}) RETURNING mood::text") }
    };
    let writing = running(&store, [write]).await;
    for sent in (0..20).map(|_| writing.spawn(Message::new("calm"))).collect::<Vec<_>>() {
        assert_eq!(text(&sent.await.unwrap().unwrap().input), r#"[{"mood":"calm"}]"#);
    }
    assert_eq!(shop.count("moods").await, 40);
    let counting = running(&store, [counting_prepared()]).await;
    for _ in 0..8 {
        assert_eq!(counting.reply(Message::new("")).await, "0");
    }
}

#[tokio::test]
async fn a_statement_is_prepared_by_name_over_tls_too() {
    let certificates = or_skip!(Certificates::make());
    let server = or_skip!(Postgres::secure(&certificates).await);
    let url =
        format!("{}?sslmode=verify-ca&sslrootcert={}", server.url(), certificates.path("ca.pem"));
    let store = PostgresStore::connect(&url).await.unwrap();
    assert_eq!(running(&store, [counting_prepared()]).await.reply(Message::new("")).await, "1");
}

#[tokio::test]
async fn a_statement_outlasts_a_change_of_its_table_and_of_its_connection() {
    let shop = or_skip!(Shop::with(ITEMS).await);
    let alone =
        shop.run(route! { from("direct:in").sql("SELECT * FROM items WHERE id = ${body}") }).await;
    let in_block = shop.run(route! {
        from("direct:in").transaction("postgres") { .sql("SELECT * FROM items WHERE id = ${body}") }
    }).await;
    for running in [&alone, &in_block] {
        assert_eq!(running.reply(Message::new(1)).await, r#"[{"id":1,"name":"a"}]"#);
    }
    shop.column("ALTER TABLE items DROP name, ALTER id TYPE text").await;
    // On a slow machine the statement has expired by now, and there is no error.
    if let Err(error) = in_block.send(Message::new(1)).await {
        assert_eq!(error.class(), ErrorClass::Outage);
    }
    for running in [&alone, &in_block] {
        assert_eq!(running.reply(Message::new(1)).await, r#"[{"id":"1"}]"#);
    }
    shop.column("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()").await;
    eventually("it works again", async || match alone.send(Message::new(1)).await {
        Ok(_) => true,
        Err(error) if error.class() == ErrorClass::Outage => false,
        Err(error) => panic!("{error}"),
    })
    .await;
}

#[tokio::test]
async fn a_slow_statement_is_waited_for_and_a_lost_answer_is_an_outage() {
    let shop = or_skip!(Shop::open().await);
    let (port, database) = shop.url.rsplit(':').next().unwrap().split_once('/').unwrap();
    let proxy = Proxy::to(port.parse().unwrap()).await;
    let store = impatient(&format!("postgres://camel@127.0.0.1:{}/{database}", proxy.port)).await;
    let running =
        running(&store, [route! { from("direct:in").sql("SELECT pg_sleep(${body})") }]).await;
    running.send(Message::new(1.3)).await.unwrap();
    proxy.go_silent();
    let lost = tokio::time::timeout(Duration::from_mins(1), running.send(Message::new(0))).await;
    let error = lost.unwrap().unwrap_err();
    assert_eq!(error.class(), ErrorClass::Outage);
    assert_says(&error, "a statement got no answer");
}
