use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use serde_json::json;
use support::or_skip;
use support::servers::{Pooler, Postgres};

use super::super::{Shop, running};
use super::assert_says;

#[tokio::test]
async fn a_value_of_each_type_comes_back_as_it_went_in() {
    let shop =
        or_skip!(Shop::with("CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN doc AS jsonb").await);
    let running = shop.run(route! {
        from("direct:in").sql(
            "SELECT ${body.a}::int2 a, ${body.b}::int8 b, ${body.c}::numeric c, ${body.d}::float8 d, ${body.e}::bool e,
                ${body.f}::varchar f, ${body.g}::uuid g, ${body.h}::timestamptz h, ${body.i}::timestamp i, ${body.j}::date j,
                ${body.k}::time k, ${body.l}::jsonb l, ${body.m}::json m, ${body.n}::bytea n, ${body.o}::int4[] o,
                ${body.p}::text[] p, ${body.q}::jsonb[] q, ${body.r}::bytea[] r, ${body.s}::mood s, ${body.t}::doc t,
                ${body.u}::numeric[] u, ${body.v}::float4 v, ${body.w}::int4 w, ${body.x}::uuid[] x"
        )
    }).await;
    let row = concat!(
        r#"{"a":-7,"b":9223372036854775807,"c":123456789012345678901234567890.000012300,"d":0.1,"e":true,"#,
        r#""f":"Köln \"'\\","g":"0a1b2c3d-0000-4000-8000-00000000000f","h":"2027-01-02T03:04:05.000678Z","#,
        r#""i":"1969-12-31T23:59:59.5","j":"1999-02-28","k":"24:00:00","l":{"a": [1.50]},"m":"12","n":[0,255],"#,
        r#""o":[[1,null],[3,4]],"p":["NULL",null,"{\",\\}",""],"q":[[1],"a"],"r":[[92,0]],"s":"calm","t":"x","#,
        r#""u":[0,-0.00000001,10000,0.00,"NaN",100000000.5],"v":"-Infinity","w":null,"x":[]}"#
    );
    assert_eq!(running.reply(Message::new(row)).await, format!("[{row}]"));
}

#[tokio::test]
async fn a_whole_body_or_header_is_read_as_the_type_needs() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").sql(
            "SELECT ${body}::jsonb a, ${body}::text b, length(${body}::bytea) c, ${body}::int[] d,
                ${header.n}::int e, ${header.at}::timestamptz f, ${header.absent}::text g"
        )
    }).await;
    let expected = json!([{"a": [1], "b": "[1]", "c": 3, "d": [1], "e": 12, "f": "2027-01-01T10:00:00Z", "g": null}]);
    for body in [Body::from("[1]"), Body::from(b"[1]"), Body::from(json!([1]))] {
        let message = Message::new(body)
            .with_header("n", "12")
            .with_header("at", "2027-01-01T12:00:00+02:00");
        let answer: serde_json::Value =
            running.send(message).await.unwrap().input.body.json().unwrap();
        assert_eq!(answer, expected);
    }
    let running = shop.run(route! { from("direct:in").sql("SELECT ${body}::jsonb a") }).await;
    assert_eq!(running.reply(Message::new(json!("12"))).await, r#"[{"a":"12"}]"#);
}

#[tokio::test]
async fn a_value_that_does_not_fit_is_the_fault_of_the_message_and_is_named() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").sql("SELECT ${body.a}::int2 a, ${body.b}::int[] b, ${body.c}::text c, ${body.d}::bytea d, ${body.e}::date e")
    }).await;
    for (body, said) in [
        (
            json!({"a": "x"}),
            "`${body.a}` does not fit the SQL type int2: db error: invalid input syntax",
        ),
        (json!({"a": 1.5}), "`${body.a}`"),
        (json!({"a": 70_000}), "out of range"),
        (json!({"b": "[1]"}), "`${body.b}` does not fit the SQL type _int4: expected a JSON array"),
        (json!({"b": [[1], 2]}), "`${body.b}`"),
        (json!({"b": [[[[[[[1]]]]]]]}), "at most 6 dimensions"),
        (json!({"c": "a\0"}), "`${body.c}`"),
        (json!({"d": [256]}), "numbers from 0 to 255"),
        (json!({"e": "99999-01-01"}), "`e::text`"),
    ] {
        let error = running.send(Message::new(body)).await.unwrap_err();
        assert_eq!(error.class(), ErrorClass::MessageFault, "{error}");
        assert_says(&error, said);
    }
    running.send(Message::new("{}")).await.unwrap();
}

/// Text made of all that has a meaning in SQL, in an array or in a template.
fn text_with_syntax(random: &mut fastrand::Rng) -> String {
    const PIECES: [&str; 26] = [
        "'",
        "''",
        "\"",
        "\\",
        "\\'",
        ";",
        "--",
        "/*",
        "*/",
        "$1",
        "$$",
        "${body}",
        "{{a}}",
        "{",
        "}",
        ",",
        "NULL",
        " OR true",
        "); DELETE FROM notes; --",
        "E'",
        "%",
        "\n",
        " ",
        "ʼ",
        "💥",
        "\\x00",
    ];
    (0..random.usize(..8)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

#[tokio::test]
async fn no_text_of_a_message_changes_a_statement() {
    const STATEMENT: &str = "INSERT INTO notes VALUES ($1, $2, $3, $4, current_query())";
    const CASES: usize = 150;
    let shop = or_skip!(
        Shop::with("CREATE TABLE notes (a text, b text, list text[], doc jsonb, statement text)")
            .await
    );
    let pooler = or_skip!(Pooler::before(&shop.url));
    let client = Postgres::client(&shop.url).await;
    let mut random = fastrand::Rng::with_seed(2026);
    for url in [&shop.url, &pooler.url] {
        let store = PostgresStore::connect(url).await.unwrap();
        let route = route! {
            from("direct:in").sql("INSERT INTO notes VALUES (${body.a}, ${header.b}, ${body.list}, ${body.a}, current_query())")
        };
        let running = running(&store, [route]).await;
        let mut sent = Vec::new();
        for _ in 0..CASES {
            let [a, b, c] = [(); 3].map(|()| text_with_syntax(&mut random));
            let list = vec![c, a.clone()];
            let message = Message::new(json!({"a": a, "list": list})).with_header("b", &b);
            running.send(message).await.unwrap();
            sent.push((a.clone(), b, list, a, STATEMENT.to_owned()));
        }
        let rows = client
            .query("DELETE FROM notes RETURNING a, b, list, doc #>> '{}', statement", &[])
            .await
            .unwrap();
        let mut stored: Vec<(String, String, Vec<String>, String, String)> = rows
            .iter()
            .map(|row| (row.get(0), row.get(1), row.get(2), row.get(3), row.get(4)))
            .collect();
        stored.sort();
        sent.sort();
        assert_eq!(stored, sent);
    }
}
