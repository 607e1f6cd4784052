//! Each route that the compiler warns of as a slip really misbehaves, and its cure does not.

use std::time::{Duration, SystemTime};
use std::{fs, io};

use camel_runtime::prelude::*;
use serde::Deserialize;
use serde_json::json;
use support::{Running, bodies};

#[derive(Deserialize)]
struct Order {
    total: u32,
}

/// Sends two orders through `route`. Returns the bodies that reach `mock:out`, and then each file
/// in `{{folder}}` as `name=content`. The folder starts with `prices.txt`, which is left out while
/// it is unchanged.
async fn outcome(route: Route) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("prices.txt"), "9").unwrap();
    let context = CamelContext::new();
    context.set_property("folder", folder.path().to_str().unwrap());
    let prices = [
        route! { from("direct:prices").set_body("9") },
        route! { from("seda:prices").set_body("9") },
    ];
    let running = Running::on(context, [route].into_iter().chain(prices)).await;
    let orders = [(1, "Al", 500), (2, r#"Bo "B""#, 5000)].map(|(id, name, total)| {
        let body = json!({ "name": name, "total": total }).to_string();
        running.spawn(Message::new(body).with_header("id", id))
    });
    for order in orders {
        _ = order.await.unwrap();
    }
    let mut seen = running.bodies("out");
    for file in fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        seen.extend(fs::read_to_string(file.path()).map(|content| format!("{name}={content}")));
    }
    seen.retain(|file| file != "prices.txt=9");
    seen.sort();
    seen
}

/// Makes a test of each mistake, its cure, and the [`outcome`] that was meant. The mistake must get
/// a warning, and the cure must get none.
macro_rules! slips {
    ($($test:ident: { $($mistake:tt)* } { $($cure:tt)* } => $meant:expr;)+) => {$(
        #[tokio::test]
        #[deny(deprecated, unfulfilled_lint_expectations)]
        async fn $test() {
            #[expect(deprecated)]
            let mistake = route! { from("direct:in") $($mistake)* };
            let cure = route! { from("direct:in") $($cure)* };
            assert_eq!(outcome(cure).await, $meant);
            assert_ne!(outcome(mistake).await, $meant);
        }
    )+};
}

slips! {
    braces_with_no_dollar_are_plain_text:
        { .set_body("order {header.id}").to("mock:out") }
        { .set_body("order ${header.id}").to("mock:out") }
        => ["order 1", "order 2"];
    a_json_path_in_a_string_is_plain_text:
        { .set_body("$.total").to("mock:out") }
        { .set_body(json_path("$.total")).to("mock:out") }
        => ["500", "5000"];
    a_file_name_with_no_braces_is_plain_text:
        { .set_body("a").to("file:{{folder}}?file_name=$header.id") }
        { .set_body("a").to("file:{{folder}}?file_name=${header.id}") }
        => ["1=a", "2=a"];
    a_semicolon_in_a_filter_is_part_of_its_pattern:
        {
            .claim_check(Push, scope = Exchange).remove_header("id")
            .claim_check(Pop, scope = Exchange, filter = "header:id;header:tier").set_body(header("id")).to("mock:out")
        }
        {
            .claim_check(Push, scope = Exchange).remove_header("id")
            .claim_check(Pop, scope = Exchange, filter = "header:id,header:tier").set_body(header("id")).to("mock:out")
        }
        => ["1", "2"];
    a_header_does_not_name_the_file:
        { .set_body("a").set_header("CamelFileName", header("id")).to("file:{{folder}}") }
        { .set_body("a").to("file:{{folder}}?file_name=${header.id}") }
        => ["1=a", "2=a"];
    a_narrower_branch_after_a_wider_one_never_runs:
        { .choice() { .when("${body.total} > 100") { .set_body("big") } .when("${body.total} > 1000") { .set_body("huge") } }.to("mock:out") }
        { .choice() { .when("${body.total} > 1000") { .set_body("huge") } .when("${body.total} > 100") { .set_body("big") } }.to("mock:out") }
        => ["big", "huge"];
    a_catch_after_a_catch_all_never_runs:
        { .do_try() { .process(|_| Err(io::Error::other("no").into())) } .do_catch(CamelError) {} .do_catch(io::Error) { .set_body("io").to("mock:out") } }
        { .do_try() { .process(|_| Err(io::Error::other("no").into())) } .do_catch(io::Error) { .set_body("io").to("mock:out") } .do_catch(CamelError) {} }
        => ["io", "io"];
    a_handler_after_a_catch_all_never_runs:
        { .on_exception(CamelError, handled = true) {} .on_exception(CamelError, matches = CamelError::Failed(_)) { .to("mock:out") }.set_body("a").fail("no") }
        { .on_exception(CamelError, matches = CamelError::Failed(_)) { .to("mock:out") } .on_exception(CamelError, handled = true) {}.set_body("a").fail("no") }
        => ["a", "a"];
    one_value_never_equals_two:
        { .filter("${header.id} == 1 && ${header.id} == 2").set_body("a").to("mock:out") }
        { .filter("${header.id} == 1 || ${header.id} == 2").set_body("a").to("mock:out") }
        => ["a", "a"];
    one_value_always_differs_from_one_of_two:
        { .filter("${header.id} != 1 || ${header.id} != 3").set_body(header("id")).to("mock:out") }
        { .filter("${header.id} != 1 && ${header.id} != 3").set_body(header("id")).to("mock:out") }
        => ["2"];
    a_filter_inside_its_opposite_never_holds:
        { .set_body(header("id")).filter("${body} == 1").log("first").filter("${body} == 2").to("mock:out") }
        { .set_body(header("id")).filter("${body} == 1") { .log("first") }.filter("${body} == 2").to("mock:out") }
        => ["2"];
    an_empty_filter_drops_nothing:
        { .filter("${header.id} == 1") {}.set_body(header("id")).to("mock:out") }
        { .filter("${header.id} == 1") { .set_body(header("id")).to("mock:out") } }
        => ["1"];
    an_empty_last_branch_drops_nothing:
        { .choice() { .when("${header.id} == 1") {} }.set_body(header("id")).to("mock:out") }
        { .choice() { .when("${header.id} == 1") { .stop() } }.set_body(header("id")).to("mock:out") }
        => ["2"];
    an_empty_consumer_lets_duplicates_through:
        { .set_body("a").idempotent_consumer(body()) {}.to("mock:out") }
        { .set_body("a").idempotent_consumer(body()) { .to("mock:out") } }
        => ["a"];
    a_template_does_not_escape_json:
        { .set_body(r#"{"who":"${body.name}"}"#).set_body("${body.who}").to("mock:out") }
        {
            .set_body(|exchange| Body::from_json(&json!({ "who": exchange.input.body.json::<serde_json::Value>()?["name"] })))
            .set_body("${body.who}").to("mock:out")
        }
        => ["Al", r#"Bo "B""#];
    json_text_is_batched_as_strings:
        { .set_body(r#"{"n":1}"#).aggregate("all", completion_size = 2) { .to("mock:out") } }
        { .set_body(r#"{"n":1}"#).unmarshal(json()).aggregate("all", completion_size = 2) { .to("mock:out") } }
        => [r#"[{"n":1},{"n":1}]"#];
    a_stray_semicolon_empties_the_body:
        { .map_body(|order: Order| { _ = order.total.to_string(); }).to("mock:out") }
        { .map_body(|order: Order| { order.total.to_string() }).to("mock:out") }
        => ["500", "5000"];
    a_queue_gives_enrich_its_own_message:
        { .enrich("seda:prices").to("mock:out") }
        { .enrich("direct:prices").to("mock:out") }
        => ["9", "9"];
    a_dead_letter_to_the_source_fails_again:
        { .dead_letter("direct:in").set_body("a").to("mock:out").fail("no") }
        { .dead_letter("mock:dead").set_body("a").to("mock:out").fail("no") }
        => ["a", "a"];
    an_option_after_a_second_question_mark_is_part_of_a_value:
        { .set_body("a").to("file:{{folder}}?file_name=all?if_exists=append") }
        { .set_body("a").to("file:{{folder}}?file_name=all&if_exists=append") }
        => ["all=aa"];
    an_emptied_body_has_no_fields:
        { .set_body("").set_header("total", "${body.total}").set_body(header("total")).to("mock:out") }
        { .set_header("total", "${body.total}").set_body("").set_body(header("total")).to("mock:out") }
        => ["500", "5000"];
    a_consumer_inside_its_like_takes_all_for_duplicates:
        { .idempotent_consumer(header("id"), namespace = "a") { .idempotent_consumer(header("id"), namespace = "a") { .set_body("a").to("mock:out") } } }
        { .idempotent_consumer(header("id"), namespace = "a") { .idempotent_consumer(header("id"), namespace = "b") { .set_body("a").to("mock:out") } } }
        => ["a", "a"];
    a_consumer_after_its_like_takes_all_for_duplicates:
        { .idempotent_consumer(header("id"), namespace = "a") { .set_body("a") }.idempotent_consumer(header("id"), namespace = "a") { .to("mock:out") } }
        { .idempotent_consumer(header("id"), namespace = "a") { .set_body("a") }.idempotent_consumer(header("id"), namespace = "b") { .to("mock:out") } }
        => ["a", "a"];
    a_branch_changes_only_its_own_copy:
        { .multicast() { .set_body("a").to("mock:out") } }
        { .multicast() { .pipeline() { .set_body("a").to("mock:out") } } }
        => ["a", "a"];
    a_changed_part_is_dropped_unless_collected:
        { .set_body("a").split(lines()) { .set_body("b") }.to("mock:out") }
        { .set_body("a").split(lines(), collect = true) { .set_body("b") }.to("mock:out") }
        => [r#"["b"]"#, r#"["b"]"#];
    a_changed_batch_does_not_leave_its_block:
        { .aggregate("all", completion_size = 2) { .set_body("batch") }.to("mock:out") }
        { .aggregate("all", completion_size = 2) { .set_body("batch").to("mock:out") } }
        => ["batch"];
    parts_with_one_name_overwrite_each_other:
        { .set_body("a\nb").split(lines()) { .to("file:{{folder}}?file_name=${header.id}") } }
        { .set_body("a\nb").split(lines()) { .to("file:{{folder}}?file_name=${header.id}${body}") } }
        => ["1a=a", "1b=b", "2a=a", "2b=b"];
    parts_with_one_key_are_duplicates:
        { .set_body("a\nb").split(lines()) { .idempotent_consumer(header("id")) { .to("mock:out") } } }
        { .set_body("a\nb").split(lines()) { .idempotent_consumer("${header.id}${body}") { .to("mock:out") } } }
        => ["a", "a", "b", "b"];
    an_unlisted_recipient_fails_the_exchange:
        { .set_body("a").set_header("to", "mock:output").recipient_list(header("to"), ["mock:out"]) }
        { .set_body("a").set_header("to", "mock:out").recipient_list(header("to"), ["mock:out"]) }
        => ["a", "a"];
}

#[tokio::test]
async fn enrich_from_a_file_overwrites_it() {
    #[expect(deprecated)]
    let mistake = route! { from("direct:in").set_body("a").enrich("file:{{folder}}?file_name=prices.txt").to("mock:out") };
    assert_eq!(outcome(mistake).await, ["a", "a", "prices.txt=a"]);
}

#[tokio::test]
async fn a_small_mm_in_a_date_is_the_minute() {
    #[expect(deprecated)]
    let mistake = route! { from("direct:in").set_body("${date:now:m/d}").to("mock:out") };
    let cure = route! { from("direct:in").set_body("${date:now:M/d}").to("mock:out") };
    let first_field =
        |dates: Vec<String>| dates[0].split('/').next().unwrap().parse::<u64>().unwrap();
    let minute = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 60 % 60;
    let before = minute();
    let written = first_field(outcome(mistake).await);
    assert!([before, minute()].contains(&written));
    assert!((1..=12).contains(&first_field(outcome(cure).await)));
}

#[tokio::test(start_paused = true)]
async fn a_timer_gives_no_body_to_decode() {
    #[expect(deprecated)]
    let mistake = route! {
        from("timer:mistake?repeat_count=1").dead_letter("mock:dead").body_as(Vec<u32>).set_body("[1]")
    };
    let cure = route! { from("timer:cure?repeat_count=1").set_body("[1]").body_as(Vec<u32>).to("mock:out") };
    let running = started(CamelContext::new(), [mistake, cure]).await.unwrap();
    for (name, body) in [("dead", ""), ("out", "[1]")] {
        let mock = running.mock(name);
        mock.expected_bodies_received([body]);
        mock.assert_is_satisfied().await;
    }
}

/// The `Idempotency-Key` that `route` gives to a file.
async fn key_of_one_delivery(route: Route) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("order-7"), "a").unwrap();
    let context = CamelContext::new();
    context.set_property("folder", folder.path().to_str().unwrap());
    let out = context.mock("out");
    out.expected_message_count(1);
    let _running = started(context, [route]).await.unwrap();
    out.assert_is_satisfied().await;
    out.received()[0].headers.parse("Idempotency-Key").unwrap()
}

#[tokio::test]
async fn the_same_file_has_a_new_exchange_id_after_a_restart() {
    #[expect(deprecated)]
    let mistake = || {
        route! {
            from("file:{{folder}}?stable_for=0s").set_header("Idempotency-Key", "${exchangeId}").to("mock:out")
        }
    };
    let cure = || {
        route! {
            from("file:{{folder}}?stable_for=0s").set_header("Idempotency-Key", "${header.CamelFileName}").to("mock:out")
        }
    };
    assert_ne!(key_of_one_delivery(mistake()).await, key_of_one_delivery(mistake()).await);
    assert_eq!(key_of_one_delivery(cure()).await, key_of_one_delivery(cure()).await);
}

#[tokio::test]
async fn a_batch_above_the_default_prefetch_does_not_start() {
    let folder = tempfile::tempdir().unwrap();
    let context = || {
        let context = CamelContext::new();
        context.set_property("folder", folder.path().to_str().unwrap());
        context
    };
    #[expect(deprecated)]
    let mistake = route! { from("file:{{folder}}").aggregate("all", completion_size = 101) { .to("mock:out") } };
    let cure = route! { from("file:{{folder}}").aggregate("all", completion_size = 100) { .to("mock:out") } };
    assert!(started(context(), [mistake]).await.err().unwrap().contains("can never fill"));
    started(context(), [cure]).await.unwrap();
}

#[tokio::test]
async fn a_later_reply_replaces_a_refusal() {
    async fn status(route: Route) -> u16 {
        let context = CamelContext::new();
        let source = context.stub("seda:in").unwrap();
        let _context = started(context, [route]).await.unwrap();
        source.call(Message::new("bad")).await.unwrap().reply().unwrap().status
    }
    #[expect(deprecated)]
    let mistake = route! { from("seda:in").filter("${body} == 'bad'") { .reply(422, "no") }.reply(202, "yes") };
    let cure = route! { from("seda:in").filter("${body} == 'bad'") { .reply(422, "no").stop() }.reply(202, "yes") };
    assert_eq!([status(mistake).await, status(cure).await], [202, 422]);
}

/// Runs `route` on a folder that holds `a-1.csv`, until `mock:out` has had a file called `name`.
/// Returns the names of all that it has had.
async fn files_taken_until(name: &str, route: Route) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a-1.csv"), "").unwrap();
    fs::write(folder.path().join("last"), "").unwrap();
    let context = CamelContext::new();
    context.set_property("folder", folder.path().to_str().unwrap());
    let context = started(context, [route]).await.unwrap();
    let out = context.mock("out");
    let arrival = async {
        while !bodies(&out).iter().any(|taken| taken == name) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), arrival).await.unwrap();
    bodies(&out)
}

#[tokio::test]
async fn a_regex_includes_no_file() {
    #[expect(deprecated)]
    let mistake = route! { from("file:{{folder}}?stable_for=0s&include=a-.*[.]csv,last").set_body(header("CamelFileName")).to("mock:out") };
    let cure = route! { from("file:{{folder}}?stable_for=0s&include=a-*.csv,last").set_body(header("CamelFileName")).to("mock:out") };
    assert_eq!(files_taken_until("last", mistake).await, ["last"]);
    assert_eq!(files_taken_until("last", cure).await, ["a-1.csv", "last"]);
}

#[tokio::test]
async fn a_result_in_the_source_folder_is_taken_again() {
    #[expect(deprecated)]
    let mistake = route! {
        from("file:{{folder}}?stable_for=0s&poll=10ms&include=*.csv")
            .set_body(header("CamelFileName")).to("file:{{folder}}?file_name=x${header.CamelFileName}").to("mock:out")
    };
    let cure = route! {
        from("file:{{folder}}?stable_for=0s&poll=10ms&include=*.csv")
            .set_body(header("CamelFileName")).to("file:{{folder}}/out?file_name=x${header.CamelFileName}").to("mock:out")
    };
    assert_eq!(files_taken_until("xa-1.csv", mistake).await[..2], ["a-1.csv", "xa-1.csv"]);
    assert_eq!(files_taken_until("a-1.csv", cure).await, ["a-1.csv"]);
}

/// The cures of the slips that need Kafka or HTTP, which the `ui` tests build the runtime without.
#[cfg(feature = "backends")]
const _: fn() -> [Route; 2] = || {
    [
        route! {
            from("kafka:shop.*?group=crm")
                .strict()
                .dead_letter("kafka:dead.shop")
                .do_try() { .to("https://crm/customers") }
                .do_catch(HttpError, matches = HttpError { status: 404, .. }) { .log("unknown") }
        },
        route! {
            from("http:/orders/{id}?method=GET").strict().set_body(header("id")).body_as(String).reply(200, body())
        },
    ]
};

async fn started(
    context: CamelContext,
    routes: impl IntoIterator<Item = Route>,
) -> Result<CamelContext, String> {
    for route in routes {
        context.add_route(route).unwrap();
    }
    context.start().await.map_err(|error| error.to_string())?;
    Ok(context)
}
