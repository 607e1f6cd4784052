//! What the compiler says of each mistake. After a change, run with `TRYBUILD=overwrite`, and read
//! each new `.stderr` as a user would.

#[test]
fn each_mistake_is_explained() {
    let cases = trybuild::TestCases::new();
    for topic in [
        "checks",
        "endpoint",
        "failure",
        "filter",
        "flow",
        "hazard",
        "java",
        "key",
        "option",
        "predicate",
        "slip",
        "step",
        "template",
    ] {
        cases.compile_fail(format!("{topic}/*.rs"));
    }
    let with_features: &[&str] = if cfg!(feature = "backends") {
        &["jms", "stores", "transports"]
    } else {
        &["no_features"]
    };
    for topic in with_features {
        cases.compile_fail(format!("{topic}/*.rs"));
    }
}

/// The compiler words these, so they are kept apart: another version of it may differ.
#[test]
fn each_wrong_type_is_reported_at_the_argument() {
    if rustversion::cfg!(stable(1.95)) {
        let cases = trybuild::TestCases::new();
        cases.compile_fail("types/*.rs");
        cases.compile_fail("typed/*.rs");
    } else {
        assert!(
            std::env::var("CI").as_deref() != Ok("true"),
            "CI must use the Rust that `ui/types` was written for"
        );
        _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            b"SKIPPED ui/types: its output is that of Rust 1.95\n",
        );
    }
}

#[test]
fn what_is_right_compiles_with_no_warning() {
    trybuild::TestCases::new().pass("pass/*.rs");
}
