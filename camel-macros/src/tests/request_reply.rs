//! What the compiler says of `request`, and of a `reply` behind a broker.

use proc_macro2::TokenStream;
use quote::quote;

use crate::diagnostics::Diagnostics;
use crate::{check, syntax};

/// The errors of a strict route, in which each warning is one.
fn errors(source: &str, steps: &TokenStream) -> Vec<String> {
    let route = quote!(from(#source).strict().headers("id").dead_letter("log:dead") #steps);
    let mut diagnostics = Diagnostics::default();
    check::route(syntax::parse_chain(route, &mut diagnostics), &mut diagnostics);
    diagnostics.into_messages().collect()
}

/// Each line has a part of the one error that is expected, or `""` for none, and the route's steps.
macro_rules! expect {
    ($source:literal: $($said:literal { $($steps:tt)* })+) => {$(
        let found = errors($source, &quote!($($steps)*));
        let expected = usize::from(!$said.is_empty());
        let is_right = found.len() == expected && found.iter().all(|error| error.contains($said));
        assert!(is_right, "{}\n{found:#?}", stringify!($($steps)*));
    )+};
}

#[test]
fn a_request_needs_an_endpoint_that_can_answer() {
    expect! { "direct:in":
        "" { .request("jms:topic:quotes").request("rabbitmq:queue:quotes", timeout = "5s").request(own) }
        "`kafka:` cannot answer" { .request("kafka:quotes") }
        "`seda:` cannot answer" { .request("seda:quotes") }
        "already waits for the answer of `https:`" { .request("https://host/quotes") }
        "`timeout`" { .request("jms:queue:quotes", timeout = "0s") }
    }
}

#[test]
fn a_reply_replaces_the_body_and_may_bring_headers() {
    expect! { "direct:in":
        "needs a typed body" { .body_as(Order).request("jms:queue:quotes").map(price) }
        "" { .body_as(Order).request("jms:queue:quotes").body_as(Quote).map(price) }
        "undeclared_name" { .request("jms:queue:quotes").log(header("price")) }
        "" { .request("jms:queue:quotes", sets = ["price"]).log("${header.price} ${header.id}") }
        "" { .set_body("plain").request("jms:queue:quotes").log("${body.price}") }
    }
}

#[test]
fn a_reply_must_be_one_that_its_source_sends() {
    expect! { "jms:queue:a":
        "" { .reply(body()) }
        "take the status out" { .reply(200, body()) }
        "`reply` needs a body" { .reply(204) }
        "`reply` needs a body" { .reply() }
        "would not reach the sender" { .split(lines()) { .reply(body()) } }
    }
    expect! { "kafka:a?group=g": "`kafka:` has nobody to answer" { .reply(body()) } }
    expect! { "http:/a": "" { .reply(body()) } }
    expect! { "rabbitmq:queue:a?reply_addresses=*.reply": "may only end a name" { .reply(body()) } }
}

#[test]
fn a_key_that_is_done_before_the_reply_needs_a_reply_for_its_duplicates() {
    expect! { "rabbitmq:queue:a":
        "" { .idempotent_consumer(header("id"), repository = "memory") { .reply("booked") } }
        "never answered" {
            .idempotent_consumer(header("id"), repository = "memory", completion_eager = true) { .reply("booked") }
        }
        "never answered" {
            .idempotent_consumer(header("id"), repository = "postgres", transactional = true) { .reply("booked") }
            .on_duplicate() { .log("again") }
        }
        "" {
            .idempotent_consumer(header("id"), repository = "postgres", transactional = true) { .reply("booked") }
            .on_duplicate() { .reply("booked before") }
        }
    }
}
