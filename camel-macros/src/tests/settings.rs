//! Placeholders in arguments, the forms of `delay`, and `log_fields`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::check::placeholder::reader_of;
use crate::diagnostics::Diagnostics;
use crate::table::steps::{Place, STEPS};
use crate::{check, syntax};

/// The errors of a route with these options and steps, and the words of its warnings.
fn findings(steps: &TokenStream) -> (Vec<String>, Vec<&'static str>) {
    let mut diagnostics = Diagnostics::default();
    let calls = syntax::parse_chain(quote!(from("seda:in") #steps), &mut diagnostics);
    let words = check::route(calls, &mut diagnostics).fragment.warnings.reported;
    (diagnostics.into_messages().collect(), words)
}

fn assert_refused(steps: &TokenStream, expected: &str) {
    let (errors, _) = findings(steps);
    assert!(errors.len() == 1 && errors[0].contains(expected), "{steps}: {errors:?}");
}

#[test]
fn a_default_is_checked_as_a_literal_is() {
    for (steps, expected) in [
        (
            quote!(.threads("{{n:0}}")),
            "count of `threads`; in the default: expected a whole number",
        ),
        (quote!(.threads("{{n:1_0}}")), "expected a whole number from 1"),
        (quote!(.threads("{{n:}}")), "expected a whole number from 1"),
        (quote!(.threads("{{n")), "is never closed"),
        (quote!(.window("{{n:60000}}")), "a window is at most 50000"),
        (quote!(.threads("{{n:8}}").window(4)), "at least the 8 of `threads`"),
        (quote!(.redelivery(max = "{{n:-1}}")), "expected a whole number from 0"),
        (quote!(.redelivery(backoff = "{{n:0.5}}")), "a number of at least 1"),
        (quote!(.redelivery(backoff = "{{n:-0}}")), "a number of at least 1"),
        (quote!(.redelivery(backoff = "{{n:inf}}")), "a number of at least 1"),
        (quote!(.suspended("{{off:yes}}")), "expected `true` or `false`"),
        (quote!(.delay("{{wait:5}}")), "a duration needs a unit"),
        (quote!(.throttle(1, per = "{{seconds:0}}s")), "expected at least \"1ms\""),
        (quote!(.split(lines(max_length = "{{n:1MB}}")).log("a")), "expected a size"),
        (quote!(.reply("{{status:99}}", "a")), "from 200 to 599"),
        (quote!(.route_id("{{id}}")), "cannot hold a `{{placeholder}}`"),
    ] {
        assert_refused(&steps, expected);
    }
    let right = quote!(.threads("{{n}}").redelivery(backoff = "{{b:1e20}}").delay("{{s:5}}s"));
    assert_eq!(findings(&right), (vec![], vec![]));
}

#[test]
fn no_argument_mixes_a_placeholder_with_a_value_from_the_message() {
    for steps in [
        quote!(.reply("{{ok:200}}${header.x}", "a")),
        quote!(.reply("${header.x}{{ok}}", "a")),
        quote!(.threads("{{n:2}}${header.x}")),
        quote!(.suspended("{{off:true}}${header.x}")),
        quote!(.throttle(1, per = "{{n:2}}${header.x}")),
        quote!(.split(lines(max_length = "{{n:2}}${header.x}")).log("a")),
    ] {
        assert_refused(&steps, "cannot hold `${..}`");
    }
    let wait = quote!(.delay("{{n:2}}${header.x}", max = "1m"));
    assert_refused(&wait, "is for URIs, numbers, durations, sizes and flags");
}

/// A clause is a method of its step, so the expander has no value to fill placeholders in.
#[test]
fn no_clause_has_an_argument_that_takes_placeholders() {
    for spec in STEPS.iter().filter(|it| matches!(it.place, Place::ClauseOf(_) | Place::Branch)) {
        let options = spec.options.iter().map(|(_, kind)| *kind);
        let mut kinds = spec.parameters.iter().map(|it| it.kind).chain(options);
        assert!(kinds.all(|kind| reader_of(kind).is_none()), "{}", spec.name);
    }
}

#[test]
fn a_delay_has_a_max_exactly_if_it_comes_from_the_message() {
    for (steps, expected) in [
        (quote!(.delay("${header.wait}")), "needs a limit"),
        (quote!(.delay(|_| SECOND)), "needs a limit"),
        (quote!(.delay("5s", max = "1m")), "this one is fixed"),
        (quote!(.delay("{{wait}}", max = "1m")), "this one is fixed"),
        (quote!(.delay(500, max = "1m")), "this one is fixed"),
        (quote!(.delay("5s", max_waiting = 5)), "only with `release_thread = true`"),
    ] {
        assert_refused(&steps, expected);
    }
}

#[test]
fn log_fields_are_named_once_and_are_few() {
    let names = (0..17).map(|index| format_ident!("field_{index}"));
    assert_refused(&quote!(.log_fields(#(#names = body()),*)), "from 1 to 16 fields");
    assert_refused(&quote!(.log_fields()), "from 1 to 16 fields");
    assert_refused(&quote!(.log_fields(header("id"))), "write it as in `.log_fields(order =");
    assert_refused(&quote!(.log_fields(id = body(), id = body())), "`id` is given twice");
}

#[test]
fn the_flow_checks_see_what_a_delay_and_log_fields_read() {
    for reader in [quote!(.log_fields(id = header("id"))), quote!(.delay(header("id"), max = "1m"))]
    {
        let (errors, words) = findings(&quote!(.strict() #reader));
        assert_eq!((errors.len(), words), (1, vec!["undeclared_name"]), "{reader}");
        let declared = quote!(.strict().headers(optional = ["id"]) #reader);
        assert_eq!(findings(&declared), (vec![], vec![]), "{reader}");
    }
}
