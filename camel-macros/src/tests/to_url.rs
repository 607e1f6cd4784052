//! What the macro says of `to_url`, and of a `reply` whose status comes from the message.

use crate::diagnostics::Diagnostics;
use crate::{check, syntax};

/// The errors in a route with these steps, but for the one that asks for the feature.
fn errors(steps: &str) -> Vec<String> {
    let mut diagnostics = Diagnostics::default();
    let route = format!(r#"from("direct:in"){steps}"#).parse().unwrap();
    check::route(syntax::parse_chain(route, &mut diagnostics), &mut diagnostics);
    diagnostics.into_messages().filter(|error| !error.contains("cargo feature")).collect()
}

#[test]
fn each_mistake_gets_one_error() {
    let cases = r#"
        .to_url("${body.next}") => under = [
        .enrich(to_url("${body.next}")) => under = [
        .to_url("${body.next}", under = []) => at least one base
        .to_url("${body.next}", under = "{{api}}") => expected a list
        .to_url("${body.next}", under = ["${header.base}"]) => no `${..}`
        .to_url("${body.next}", under = ["api.example"]) => starts with its base
        .to_url("${*body.next}", under = ["{{api}}"]) => leave out the `*`
        .to_url("{{api}}${*header.path}") => cannot choose the host
        .to_url("https://${header.host}/a") => cannot choose the host
        .to_url("https://api.example:${header.port}/a") => cannot choose the host
        .to_url("{{scheme}}://${header.host}/a") => cannot choose the host
        .to_url("https://user:secret@api.example/a") => `request_headers`
        .to_url("/orders") => starts with its base
        .to_url(url) => string literal
        .to_url("{{api}}/a/../b") => `..`
        .to_url("{{api}}/{id}") => a value `${header.name}`
        .to_url("{{api}}/a?q=${*header.q}") => segments of the path
        .to_url("{{api}}/a?${header.q}") => `query = ".."`
        .to_url("{{api}}/a?method=PUT") => `method = Put`
        .to_url("{{api}}/a?header.Authorization=a") => `request_headers
        .to_url("{{api}}/a?page=1", optional = ["page"]) => no `page=${..}`
        .to_url("{{api}}/a", query = "q=${header.q}") => not escaped
        .to_url("{{api}}/a", method = GET) => `Get`
        .to_url("{{api}}/a", method = "any") => invalid `method`
        .to_url("{{api}}/a", timeout = "${header.wait}") => fixed when the route starts
        .to_url("{{api}}/a", timeout = wait) => must be a literal
        .to_url("{{api}}/a", accept_status = 99) => from 200 to 599
        .to_url("{{api}}/a", headers = ["*-id"]) => may only end
        .to_url("{{api}}/a", request_headers = [("a b", "c")]) => name of an HTTP header
        .to_url("{{api}}/a", request_headers = [("a", "b"), ("A", "c")]) => given twice
        .to_url("{{api}}/a", metod = Get) => `method`
        .enrich(to_url("{{api}}/a", sets = ["a"])) => on the step around
        .reply("201", body()) => from 200 to 599
    "#;
    for case in cases.trim().lines() {
        let (steps, said) = case.split_once(" => ").unwrap();
        let found = errors(steps);
        assert!(matches!(found.as_slice(), [only] if only.contains(said)), "{case}\n{found:#?}");
    }
}

#[test]
fn what_is_right_gets_none() {
    let cases = r#"
        .to_url("{{api}}")
        .to_url("{{api:http://localhost:8080/v1}}/a/${header.id}.json?method=search&q=a+b%26")
        .to_url("{{scheme}}://{{host}}:8080/${*header.path.trim()}", method = "{{method}}")
        .to_url("${header.Location}/result", under = ["{{api}}/jobs", "https://files.example"])
        .enrich(to_url(base, 7))
        .reply("${header.status}", body())
        .reply(|exchange| 200, body())
    "#;
    for steps in cases.trim().lines() {
        assert_eq!(errors(steps), [""; 0], "{steps}");
    }
}

#[test]
#[cfg(feature = "http")]
fn a_strict_route_may_read_the_status_and_location_and_must_declare_the_rest() {
    let after =
        |name| errors(&format!(r#".strict().to_url("{{{{api}}}}").log("${{header.{name}}}")"#));
    assert_eq!([after("Location"), after("CamelHttpResponseCode")].concat(), [""; 0]);
    assert_eq!(after("ETag").len(), 1);
    for option in ["method", "query"] {
        let steps = format!(r#".strict().to_url("{{{{api}}}}", {option} = "${{header.typo}}")"#);
        assert_eq!(errors(&steps).len(), 1, "{option}");
    }
}
