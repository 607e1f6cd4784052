//! Templates and predicates. Apache Camel gives the same results, but where a test says not.

use camel_runtime::Json;
use camel_runtime::prelude::*;
use support::{Running, start_faults};

fn sample(body: impl Into<Body>) -> Message {
    Message::new(body).with_header("foo", "abc").with_header("bar", 123)
}

macro_rules! assert_predicates {
    ($message:expr; true: $($holds:literal),*; false: $($fails:literal),*) => {
        let running = Running::route(route! {
            from("direct:in")
                $(.choice() { .when($holds) {} .otherwise() { .fail(constant(concat!("is false: ", $holds))) } })*
                $(.filter($fails) { .fail(constant(concat!("is true: ", $fails))) })*
        })
        .await;
        running.send($message).await.unwrap();
    };
}

macro_rules! value_of {
    ($message:expr, $($expression:tt)+) => {{
        let route = route! { from("direct:in").route_id("here").set_property("value", $($expression)+) };
        let exchange = Running::route(route).await.send($message).await.unwrap();
        exchange.property("value").unwrap().clone()
    }};
}

macro_rules! assert_renders {
    ($message:expr; $($template:literal => $expected:expr),+ $(,)?) => {
        let running = Running::route(route! {
            from("direct:in").route_id("here").set_property("medal", "gold")
                $(.set_property(String::from($template), $template))+
        })
        .await;
        let exchange = running.send($message).await.unwrap();
        $(assert_eq!(exchange.property($template).unwrap().to_string(), $expected, "{}", $template);)+
    };
}

#[tokio::test]
async fn equality_crosses_text_and_numbers() {
    assert_predicates!(sample("").with_header("b", true);
        true: "${header.foo} == 'abc'", "${header.bar} == 123", "${header.bar} == '123'",
            "${header.b} == true", "${header.b} == 'true'", "${header.bar} != 444", "${header.bar} != '-'",
            "${header.foo} =~ 'ABC'", "${header.bar} =~ 123", "${header.foo} !=~ 'Def'";
        false: "${header.foo} == '1'", "${header.bar} == '-'", "${header.bar} != '123'",
            "${header.foo} =~ 'Def'", "${header.foo} !=~ 'Abc'");
}

#[tokio::test]
async fn order_is_numeric_between_numbers_and_otherwise_by_text() {
    let message = sample("0.02")
        .with_header("n", "70")
        .with_header("a", "0099")
        .with_header("b", "555")
        .with_header("low", -123);
    assert_predicates!(message;
        true: "${header.foo} > 'aaa'", "${header.bar} > '100'", "${header.bar} >= '123'",
            "${header.bar} >= '-'", "${header.n} > 8", "${header.a} <= ${header.b}", "${body} > 0",
            "${body} == 0.02", "${header.low} >= -123", "${header.low} < 123";
        false: "${header.foo} > 'def'", "${header.bar} > 123", "${header.bar} >= '200'",
            "${header.n} > 100", "${header.foo} <= 'aaa'", "${body} > 0.02", "${header.low} == 123",
            "${header.foo} > 100", "${header.foo} < 100", "${header.none} < 100");
}

#[tokio::test]
async fn numbers_compare_exactly_at_any_length() {
    let body =
        r#"{"id": 1234567890123456789012341, "price": 0.30000000000000000001, "whole": 1.50e1}"#;
    assert_predicates!(Message::new(body);
        true: "${body.id} == 1234567890123456789012341", "${body.id} < 1234567890123456789012342",
            "${body.price} > 0.3", "${body.whole} == 15";
        false: "${body.id} == 1234567890123456789012342", "${body.price} == 0.3");
}

#[tokio::test]
async fn null_is_not_empty_text() {
    assert_predicates!(sample(Body::Empty);
        true: "${header.none} == null", "${header.foo} != null", "${body} == null", "${body} == ${null}";
        false: "${header.none} != null", "${body} != null");
    assert_predicates!(sample(""); true: "${body} == ''", "${body} == \"\""; false: "${body} == null");
    assert_predicates!(sample(" "); true: ; false: "${body} == ''");
}

#[tokio::test]
async fn text_operators() {
    assert_predicates!(sample("The answer is 42");
        true: "${header.foo} contains 'ab'", "${header.foo} !contains 'def'", "${body} contains 42",
            "${header.foo} ~~ 'Ab'", "${header.foo} !~~ 'defG'";
        false: "${header.foo} contains 'def'", "${body} contains 77", "${header.foo} !~~ 'A'");
    assert_predicates!(sample("Hello there");
        true: "${body} startsWith 'H'", "${body} endsWith ' there'", "${body} !startsWith 'h'";
        false: "${body} startsWith 'ello there'", "${body} endsWith 'Hello ther'", "${body} !endsWith 'e'");
}

#[tokio::test]
async fn a_regex_matches_the_whole_value() {
    assert_predicates!(sample("");
        true: "${header.foo} regex '^a..$'", r"${header.bar} regex '^\d{3}'", "${header.foo} !regex 'a|bc'";
        false: r"${header.bar} regex '^\d{2}'", "${header.none} regex '.*'");
}

#[tokio::test]
async fn lists_and_ranges() {
    assert_predicates!(sample("");
        true: "${header.foo} in 'foo,abc,def'", "${header.bar} in '100,123,200'", "${header.foo} !in 'foo,def'",
            "${header.bar} range '100..200'", "${header.bar} range '123..130'",
            "${header.bar} range '120..123'", "${header.foo} !range '200..300'";
        false: "${header.bar} in '100,200'", "${header.bar} !in '100,123,200'",
            "${header.bar} range '124..130'", "${header.foo} range '200..300'", "${header.bar} !range '100..200'");
}

#[tokio::test]
async fn a_bare_value_of_only_white_space_is_false() {
    assert_predicates!(sample(" \t\n").with_header("padded", " a ").with_header("raw", &b" "[..]).with_header("line", "false\n");
        true: "${header.padded}";
        false: "${body}", "${header.raw}", "${header.line}");
}

#[tokio::test]
async fn text_that_only_resembles_an_operator_stays_text() {
    assert_renders!(sample("");
        "c++" => "c++",
        "${header.foo}--${header.bar}" => "abc--123",
        "${header.foo}++x" => "abc++x",
        "${header.foo} -- x" => "abc -- x",
    );
}

#[tokio::test]
async fn logic_and_bare_values() {
    assert_predicates!(sample("").with_header("no", false);
        true: "${header.foo} == 'abc' && ${header.bar} > 100", "${header.foo} == 'def' || ${header.bar} < 200",
            "${header.foo}", "${header.foo} && ${header.bar}", "(${header.no} && ${header.foo}) || ${header.bar}";
        false: "${header.foo} == 'abc' && ${header.bar} == 444", "${header.foo} == 'def' || ${header.bar} < 100",
            "${header.madeUp}", "${header.no}", "${body}", "${header.no} && (${header.foo} || ${header.bar})");
}

#[tokio::test]
async fn every_spelling_of_a_header_or_property() {
    assert_renders!(sample("").with_header("some key", "spaced").with_header("a.b", "dotted");
        "${header.foo}" => "abc", "${header:foo}" => "abc", "${headers.foo}" => "abc", "${headers:foo}" => "abc",
        "${in.header.foo}" => "abc", "${in.header:foo}" => "abc",
        "${in.headers.foo}" => "abc", "${in.headers:foo}" => "abc",
        "${header[some key]}" => "spaced", "${headers['some key']}" => "spaced", "${header[a.b]}" => "dotted",
        "hey ${in.header:foo}-${in.header.foo}!" => "hey abc-abc!",
        "${exchangeProperty.medal}" => "gold", "${exchangeProperty:medal}" => "gold",
        "${routeId}" => "here", "[${header.none}${exception.message}]" => "[]",
    );
}

#[tokio::test]
async fn a_lone_function_keeps_its_type() {
    assert_eq!(value_of!(sample(""), "${header.bar}"), Value::from(123));
    assert_eq!(value_of!(sample(""), "${header.bar}!"), Value::from("123!"));
    assert_eq!(value_of!(sample(""), "${header.unknown}"), Value::Null);
    assert_eq!(value_of!(sample(""), simple("${null}")), Value::Null);
    assert_eq!(value_of!(sample(r#"[{"code":4321}]"#), "${body[0][code]}"), Value::from(4321));
}

#[tokio::test]
async fn paths_reach_into_json_bodies_and_properties() {
    let order = r#"{"items": [{"sku": "a\"1"}, {"sku": "b"}], "a b": true}"#;
    for body in [Body::from(order), order.as_bytes().into(), order.parse::<Json>().unwrap().into()]
    {
        assert_renders!(Message::new(body);
            "${body.items[0].sku}" => "a\"1", "${body.items[1]}" => r#"{"sku": "b"}"#,
            "${body['a b']}" => "true", "${body.items[2].sku}" => "", "${body.items.sku}" => "",
        );
    }
    assert_eq!(value_of!(Message::new(order), json_path("$.items[1].sku")), Value::from("b"));

    let running = Running::route(route! {
        from("direct:in").set_property("order", json_path("$")).set_body("${exchangeProperty.order.items[1].sku}")
    })
    .await;
    assert_eq!(running.reply(Message::new(order)).await, "b");
}

#[tokio::test]
async fn a_path_into_what_is_not_json_fails_the_exchange() {
    let running = Running::route(route! { from("direct:in").set_body(json_path("$.id")) }).await;
    let deep = format!(r#"{{"id":{}}}"#, "[".repeat(100_000));
    for body in ["not json", r#"{"id": 1"#, r#"{"id": 1} more"#, &deep] {
        let error = running.send(Message::new(body)).await.unwrap_err();
        assert!(matches!(error, CamelError::InvalidMessage(_)), "{error:?}");
    }
}

#[tokio::test]
async fn message_text_and_constants_are_never_evaluated() {
    assert_renders!(sample("${header.foo}"); "<${body}>" => "<${header.foo}>");
    assert_eq!(value_of!(sample(""), constant("${header.foo}")), Value::from("${header.foo}"));
}

#[tokio::test]
async fn the_environment_the_id_and_the_date() {
    let path = std::env::var("PATH").unwrap();
    assert_renders!(sample(""); "${env.PATH}" => path, "${env.path}" => path);
    assert_predicates!(sample("");
        true: "${exchangeId} regex '[0-9a-f]{32}'",
            r"${date:now:yyyy-MM-dd'T'HH:mm:ss.SSS} regex '20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}'";
        false: );
}

#[tokio::test]
async fn properties_are_read_at_start() {
    let route = || route! { from("direct:in").set_body("${properties:shop.name}") };
    let context = CamelContext::new();
    context.set_property("shop.name", "corner");
    assert_eq!(Running::on(context, [route()]).await.reply(Message::default()).await, "corner");
    assert!(start_faults([route()]).await[0].contains("SHOP_NAME"));
}
