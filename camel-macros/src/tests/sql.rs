//! What the macro says of `sql`, `transaction` and `sql:`, beyond the text of a statement.

use crate::diagnostics::Diagnostics;
use crate::{check, syntax};

/// The errors of a route, but for that of the missing feature.
fn errors(route: &str) -> Vec<String> {
    let mut diagnostics = Diagnostics::default();
    let calls = syntax::parse_chain(route.parse().unwrap(), &mut diagnostics);
    check::route(calls, &mut diagnostics);
    diagnostics.into_messages().filter(|error| !error.contains("cargo feature")).collect()
}

#[track_caller]
fn assert_refused(route: &str, said: &str) {
    let errors = errors(route);
    assert!(matches!(errors.as_slice(), [only] if only.contains(said)), "{route}\n{errors:#?}");
}

#[test]
fn a_misused_step_is_explained() {
    for (steps, said) in [
        (".sql(text)", "must be a string literal"),
        (r#".sql("DELETE FROM a", into = u64)"#, "add `RETURNING`"),
        (r#".to("sql:DELETE FROM a")"#, "a step of its own"),
        (
            r#".transaction("a") { .idempotent_consumer(body()) { .stop() } }"#,
            "inside a `transaction` block",
        ),
        (r#".body_as(A).sql("SELECT 1").map(f)"#, "needs a typed body"),
    ] {
        assert_refused(&format!(r#"from("direct:in"){steps}"#), said);
    }
    assert_refused(r#"from("sql:SELECT * FROM a")"#, "its statements are options");
}

#[cfg(feature = "postgres")]
#[test]
fn a_misused_source_is_explained() {
    assert_refused(r#"from("sql:a?key=id&query=SELECT 1")"#, "needs `on_consume`");
    assert_refused(
        r#"from("sql:a?key=id&query=SELECT 1 LIMIT 1&on_consume=CALL a(${body})")"#,
        "`prefetch`",
    );
    assert_refused(
        r#"from("sql:a?key=id&query=SELECT 1&on_consume=DELETE FROM a WHERE b = ${body.b}")"#,
        "compare `${body.id}` in its `WHERE`",
    );
}

#[cfg(feature = "postgres")]
#[test]
fn the_flow_checks_follow_a_statement() {
    let strict = |steps: &str| format!(r#"from("direct:in").strict(){steps}"#);
    let consumer =
        r#".idempotent_consumer(body(), repository = "a", transactional = true) { .log("a") }"#;
    for steps in [
        r#".sql("DELETE FROM a WHERE body.id = 1").log("${header.CamelSqlRowCount}")"#.to_owned(),
        r#".body_as(A).sql("DELETE FROM a").map(f)"#.to_owned(),
        format!(r#".transaction("a") {{ {consumer}.log("b") }}"#),
    ] {
        assert_eq!(errors(&strict(&steps)), [""; 0], "{steps}");
    }
    assert_refused(&strict(r#".sql("SELECT ${header.id}")"#), "undeclared_name");
    assert_refused(&strict(r#".sql("SELECT 1").log(xpath("/a"))"#), "wrong_format");
    assert_refused(
        &strict(&format!(r#".transaction("a") {{ {consumer} }}.log("b")"#)),
        "early_completion",
    );
}
