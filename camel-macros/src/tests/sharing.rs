//! The errors of `exclusive`, `poll_enrich` and polled sources.

use crate::diagnostics::Diagnostics;
use crate::{check, syntax};

/// Each line is a route, ` => `, and a part of its only error. With no ` => ` it has none.
#[track_caller]
fn assert_errors(cases: &str) {
    for line in cases.trim().lines().map(str::trim) {
        let (route, said) = line.split_once(" => ").map_or((line, None), |(a, b)| (a, Some(b)));
        let mut diagnostics = Diagnostics::default();
        let calls = syntax::parse_chain(route.parse().unwrap(), &mut diagnostics);
        check::route(calls, &mut diagnostics);
        let errors: Vec<String> = diagnostics.into_messages().collect();
        assert_eq!(errors.len(), usize::from(said.is_some()), "{line}\n{errors:#?}");
        assert!(said.is_none_or(|said| errors[0].contains(said)), "{line}\n{errors:#?}");
    }
}

#[test]
fn an_exclusive_route_needs_an_id_a_shared_repository_and_a_source_that_others_can_read() {
    assert_errors(
        r#"
        from("timer:a").strict().exclusive(repository = "redis").route_id("a").stop()
        from("timer:a").exclusive(repository = "redis").stop() => `.route_id("nightly")`
        from("timer:a").route_id("a").exclusive(lease = "5s").stop() => needs the idempotent repository
        from("direct:a").route_id("a").exclusive(repository = "redis").stop() => sent to this process
        from("seda:a").route_id("a").exclusive(repository = "redis").stop() => sent to this process
        from("timer:a").route_id("a").strict().exclusive(repository = "memory").stop() => `.allow(local_lease)`
        "#,
    );
}

#[test]
#[cfg(all(feature = "file", feature = "object-store"))]
fn a_polled_source_says_what_becomes_of_what_it_has_read() {
    assert_errors(
        r#"
        from("file:a?keep={{keep}}&repository=b").stop()
        from("file:a?keep=true").stop() => `repository=redis`
        from("file:a?repository=b").stop() => are for `keep=true`
        from("file:a?keep=true&repository=b&move_failed=c").stop() => leaves everything where it is
        from("s3:a?delete=true").stop() => needs a `repository`
        from("s3:a?repository=b&delete=false").stop() => say what becomes of an object
        from("s3:a?repository=b&delete=true&prefix=/in").stop() => expected a folder
        from("s3:a?repository=b&delete=true&prefix=in").strict().to("s3:a?key=out/${header.CamelAwsS3Key}")
        from("s3:a?repository=b&delete=true").strict().to("s3:a") => the route's own source reads this
        "#,
    );
}

#[test]
#[cfg(all(feature = "file", feature = "object-store"))]
fn poll_enrich_names_one_file_or_object_and_is_followed_by_the_flow_checks() {
    assert_errors(
        r#"
        from("timer:a").strict().poll_enrich("file:b?file_name=c.json").log("${body.id}")
        from("timer:a").poll_enrich("seda:b") => reads a `file:` or `s3:` endpoint
        from("timer:a").poll_enrich("file:b") => needs a `file_name`
        from("timer:a").poll_enrich("file:b?file_name=../c") => a path within the folder
        from("timer:a").poll_enrich("file:b?file_name=c&delete=true") => `poll_enrich` has no `delete`
        from("timer:a").poll_enrich("s3:b?key=c&path=d") => either a `key` or a `path`
        from("timer:a").to("s3:b?path=d") => is for `poll_enrich`
        from("timer:a").strict().poll_enrich("s3:b?key=${header.typo}") => typo
        from("timer:a").strict().poll_enrich("s3:b?key=c").log("${exchangeProperty.CamelPollEnrichFound}") => CamelPollEnrichFound
        from("direct:a").body_as(A).poll_enrich("s3:b?key=c", reply = B, combine = f, optional = true) => cannot be `optional`
        "#,
    );
}
