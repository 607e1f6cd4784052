//! Each kind of slip, beside the routes that are most like it and are right.

use crate::diagnostics::Diagnostics;
use crate::{check, syntax};

/// The name and message of each slip in `route`, which starts at `direct:in` unless it says `from`.
fn slips(route: &str) -> Vec<String> {
    let source = if route.starts_with("from") { "" } else { r#"from("direct:in")"# };
    let mut diagnostics = Diagnostics::default();
    let calls = syntax::parse_chain(format!("{source}{route}").parse().unwrap(), &mut diagnostics);
    let checked = check::route(calls, &mut diagnostics);
    // In a strict route each finding is an error too.
    let errors = diagnostics.into_messages().filter(|error| !error.contains("`.allow("));
    assert_eq!(errors.collect::<Vec<_>>(), [""; 0], "{route}");
    let found = super::find(Some(&checked.source), &checked.options, &checked.fragment.steps);
    found.iter().map(|finding| format!("{}: {}", finding.name, finding.message)).collect()
}

/// Each line of `wrong` is a route with one slip, called `name`, and may end in ` => ` and a part of
/// its message. Each line of `right` is a route with none.
#[track_caller]
fn assert_finds(name: &str, wrong: &str, right: &str) {
    for line in wrong.trim().lines().map(str::trim) {
        let (route, said) = line.split_once(" => ").unwrap_or((line, ""));
        let found = slips(route);
        let is_it = |slip: &String| slip.starts_with(name) && slip.contains(said);
        assert!(matches!(found.as_slice(), [only] if is_it(only)), "{line}\n{found:#?}");
    }
    for route in right.trim().lines().map(str::trim) {
        assert_eq!(slips(route), [""; 0], "{route}");
    }
}

#[test]
fn text_that_was_meant_as_an_expression() {
    assert_finds(
        "plain_text",
        r##"
        .log("order {header.id} of ${body}") => `${header.id}`
        .fail("no stock for $header.sku") => `${header.sku}`
        .validate("${body}", message = "#{header.id} is empty")
        .filter("${header.a} == '{header.b}'") { .stop() }
        .idempotent_consumer("${header.shop}-{header.id}") { .stop() }
        .set_body("${header.name} ~> ${body.trim()}") => chain methods
        .set_body("${header.name} ?~> ${body}") => chain methods
        .set_header("id", "$.id") => `json_path("$.id")`
        .set_header("ids", "$.items[*].id") => `json_path("$.items[*].id")`
        .set_property("id", "/order/@id") => `xpath("/order/@id")`
        .aggregate("header.account") { .stop() } => `"${header.account}"`
        .aggregate("/order/account") { .stop() }
        .claim_check(Set, constant("order-${header.id}")) => `"order-${header.id}"` alone
        .claim_check(Get, body(), filter = "body,header:a;header:b") => `,`
        "##,
        r#"
        .set_body(constant("${header.id} and {header.id}"))
        .log("${header.from} ~> ${header.to.trim()} ~> ${body}")
        .set_header("jsonPath", "$.id")
        .set_header("Location", "/users/@me")
        .set_header("folder", "/data/in")
        .set_header("field", "body.total")
        .set_body("$.50")
        .fail("$.id is missing")
        .claim_check(Get, body(), filter = "header:(a|body)")
        "#,
    );
}

#[test]
#[cfg(all(feature = "file", feature = "http", feature = "jms", feature = "kafka"))]
fn text_in_a_uri_that_was_meant_as_an_expression() {
    assert_finds(
        "plain_text",
        r#"
        .to("file:out?file_name={header.id}.txt")
        .to("jms:queue:orders.$header.region")
        .to("kafka:orders?key=$.id") => `${body.id}`
        .to("https://host/orders/$header.id")
        .to("https://host/orders?query.id={header.id}")
        "#,
        r#"
        from("http:/notes/{body}")
        .to("https://host/search?query.select=$.id")
        .to("file:out?file_name=header.csv")
        "#,
    );
}

#[test]
#[cfg(all(feature = "file", feature = "http", feature = "jms", feature = "kafka"))]
#[cfg(all(feature = "rabbitmq", feature = "object-store"))]
fn a_header_that_steers_in_camel() {
    assert_finds(
        "camel_header",
        r#"
        .set_header("CamelHttpMethod", "PUT").to("https://host/a") => `?method=PUT`
        .filter("${body}") { .set_header("camelhttppath", "/b") }.enrich("http://host/a")
        from("http:/a").set_header("CamelHttpResponseCode", 201) => .reply(
        from("http:/a").on_exception(E, handled = true) { .set_header("CamelHttpResponseCode", 400) }
        .set_header("CamelFileName", "a.txt").to("file:out") => file_name
        .set_header("kafka.KEY", body()).to("kafka:orders")
        .set_header("CamelJmsDestinationName", "b").to("jms:queue:a")
        .set_header("CamelRabbitmqRoutingKey", "b").to("rabbitmq:exchange:a")
        .set_header("CamelAwsS3Key", "b").to("s3:a")
        "#,
        r#"
        .set_header("CamelFileName", "a.txt").to("file:out?file_name=${header.CamelFileName}")
        .set_header("CamelFileName", "a.txt").to("jms:queue:for-camel")
        .set_header("CamelFileName", "a.txt").to("direct:index").to("file:out")
        .set_header("CamelHttpMethod", "PUT").process(sign).to("https://host/a")
        .to("https://host/a").set_header("CamelHttpMethod", "PUT")
        .choice() { .when("${body}") { .set_header("CamelHttpMethod", "PUT") } .otherwise() { .to("https://host/a") } }
        .set_header("CamelHttpResponseCode", 200)
        .set_header("JMSPriority", 9).to("jms:queue:a")
        .set_header("CamelRabbitmqExpiration", 9).to("rabbitmq:queue:a")
        "#,
    );
}

/// Turns each line, which has predicates with ` ; ` between, into a `choice`.
fn choices(lines: &str) -> String {
    let choice = |line: &str| {
        let (predicates, said) =
            line.trim().split_at(line.trim().find(" => ").unwrap_or(line.trim().len()));
        let branches: Vec<String> =
            predicates.split(" ; ").map(|it| format!(".when({it:?}) {{ .stop() }}")).collect();
        format!(".choice() {{ {} }}{said}", branches.concat())
    };
    lines.trim().lines().map(choice).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_branch_that_earlier_ones_leave_nothing_for() {
    let wrong = "
        ${header.a} == 'x' ; ${headers.A} == 'x' => the same predicate
        ${body.n} == 5 ; ${body.n} == '5.0' => the same predicate
        ${body.n} > 100 ; ${body.n} > 1000 => narrower branch first
        100 <= ${body.n} ; ${body.n} range '100..200'
        ${header.a} in 'x,y' ; ${header.a} == 'y'
        ${header.a} == 'x' ; ${header.a} == 'y' ; ${header.a} in 'y,x'
        ${header.a} regex 'x+' ; ${header.a} regex 'x+' && ${header.b}
        ${header.a} != null ; ${header.a} == 'x'
        ${header.a} startsWith 'EU' ; ${header.a} startsWith 'EU-DE'
        ${header.a} =~ 'gold' ; ${header.a} == 'Gold'";
    let right = "
        ${body.n} > 1000 ; ${body.n} > 100
        ${body.n} > 100 ; ${body.n} >= 100
        ${body.n} > 100 ; ${body.n} <= 100 ; ${body.n} != null
        ${body.n} > '100' ; ${body.n} > '20'
        ${body.a} == 'x' ; ${body.A} == 'x'
        ${body.tags} contains 'a' ; ${body.tags} contains 'ab'
        ${header.a} ; ${header.a} == 'false'";
    assert_finds("unreachable_branch", &choices(wrong), &choices(right));
    assert_finds(
        "unreachable_branch",
        r#".choice() { .when(xpath("/a")) { .stop() } .when(xpath("/a")) { .stop() } }"#,
        ".choice() { .when(coin) { .stop() } .when(coin) { .stop() } }",
    );
}

#[test]
fn a_handler_that_an_earlier_one_leaves_nothing_for() {
    assert_finds(
        "unreachable_branch",
        r#"
        .do_try() { .stop() } .do_catch(CamelError) {} .do_catch(io::Error) {} => Put this one first
        .do_try() { .stop() } .do_catch(io::Error) {} .do_catch(io::Error) {} => Join the two
        .do_try() { .stop() } .do_catch(E) {} .do_catch(E, matches = E::A, when = "${body}") {}
        .on_exception(CamelError, max = 1) {} .on_exception(E, handled = true) {}
        .on_exception(CamelError, handled = true) {} .on_exception(CamelError, handled = true) {}
        .on_exception(CamelError, handled = true) {} .on_exception(CamelError, matches = CamelError::Failed(_), max = 1) {}
        from("seda:in").on_exception(CamelError, handled = true) {} .on_exception(E, max = 9) {}
        "#,
        r#"
        .do_try() { .stop() } .do_catch(io::Error) {} .do_catch(CamelError) {}
        .do_try() { .stop() } .do_catch(E, matches = E::A) {} .do_catch(E, matches = E::B) {} .do_catch(E) {}
        .do_try() { .stop() } .do_catch(CamelError, when = "${body}") {} .do_catch(E) {}
        .do_try() { .stop() } .do_catch(E, when = "${body.a} || ${header.b}") {} .do_catch(E, when = "${header.b}") {}
        .on_exception(CamelError, handled = true) {} .on_exception(CamelError) { .log("an outage") }
        .on_exception(CamelError, handled = flag) {} .on_exception(E, max = 9) {}
        "#,
    );
}

#[test]
fn a_predicate_with_one_answer() {
    let wrong = "
        ${header.a} == 'x' && ${header.a} == 'y' => never holds
        ${body.n} > 100 && ${body.n} < 10
        ${body.n} > 100 && ${body.n} == 'many'
        ${header.a} == null && ${header.a} contains 'x'
        ${header.b} && (${header.a} in 'x,y' && ${header.a} in 'z')
        ${header.a} != ${header.a}
        ${header.a} != 'x' || ${header.a} != 'y' ; ${header.b} => always holds";
    let right = "
        ${header.a} == 5 && ${header.a} == '5.0'
        ${body.n} == 1000 && ${body.n} == '1e3'
        ${body.n} > 1 && ${body.n} < 2
        ${body.n} > '9' && ${body.n} < '10a'
        ${body.n} > 5 || ${body.n} <= 5
        ${body.tags} contains 'x' && ${body.tags} contains 'y'
        ${header.a} == 'x' && ${exchangeProperty.a} == 'y'
        false ; true";
    assert_finds("never_true", &choices(wrong), &choices(right));
    assert_finds(
        "never_true",
        r#"
        .validate("${body} == 1 && ${body} == 2")
        .on_exception(E, when = "${body} == 1 && ${body} == 2", handled = true) {}
        .filter("${body} == 1").to("seda:one").filter("${body} == 2").to("seda:two") => contradicts
        "#,
        r#"
        .filter("${body} == 1") { .to("seda:one") }.filter("${body} == 2") { .to("seda:two") }
        .filter("${body} == 1").to("direct:next").filter("${body} == 2").stop()
        .filter("${body} == 1").set_body(2).filter("${body} == 2").stop()
        .filter("${body} == 1").loop(2) { .filter("${body} == 2") { .stop() }.set_body(2) }
        "#,
    );
}

#[test]
fn a_search_that_is_too_long_ends_with_no_warning() {
    let terms: Vec<_> =
        (0..60).map(|n| format!("(${{header.a{n}}} || ${{header.b{n}}})")).collect();
    let hard = "(${body} == 1 || ${body} == 2) && (${body} == 3 || ${body} == 4)";
    let count = |predicate: [&str; 2]| {
        slips(&format!(".filter({:?}) {{ .stop() }}", predicate.join(" && "))).len()
    };
    // The search starts with the first term, so it gives up if the contradiction comes last.
    let terms = terms.join(" && ");
    assert_eq!([count([hard, &terms]), count([&terms, hard])], [1, 0]);
}

#[test]
fn a_block_that_is_pointless_when_empty() {
    assert_finds(
        "empty_block",
        r#"
        .filter("${body}") {}.to("mock:out")
        .choice() { .when("${header.a}") { .stop() } .when("${header.b}") {} .otherwise() {} }
        .split(lines()) {}.to("mock:out")
        .aggregate("all") {}.to("mock:out")
        .timeout("1s") {}.to("mock:out")
        .loop(3) {}.to("mock:out")
        .idempotent_consumer(body()) {}.to("mock:out")
        .on_exception(E) {}
        "#,
        r#"
        .choice() { .when("${header.a}") {} .otherwise() { .stop() } }
        .choice() { .when("${header.a}") { .stop() } .otherwise() {} }
        .split(lines(), collect = true) {}
        .multicast() { .to("mock:a").pipeline() {} }
        .idempotent_consumer(body()) {}
        .idempotent_consumer(body()) {}.on_duplicate() { .stop() }.to("mock:out")
        .idempotent_consumer(body()) {}.filter("${exchangeProperty.CamelDuplicateMessage}").to("mock:out")
        .do_try() { .stop() } .do_catch(E) {}
        .circuit_breaker() { .stop() } .on_fallback() {}
        .on_exception(E, handled = true) {}
        .on_exception(E) {} .on_exception(CamelError, handled = true) {}
        "#,
    );
}

#[test]
fn json_that_is_made_of_text() {
    assert_finds(
        "unescaped_json",
        r##"
        .set_body(r#"{"who": "${body.name}"}"#) => `${body.name}`
        .reply(400, r#"[{"a": "\"", "error": "no: ${exception.message}"}]"#) => `${exception.message}`
        .set_header("who", json_path("$.name")).set_body(r#"{"n": ${body.n}, "who": "${header.who}"}"#) => `${header.who}`
        .set_body(r#"{"who": "${header.who.trim()}"}"#) => `json_template(..)`
        .split(lines()).choice() { .when("${body.a}") { .log("a") } }.aggregate("all") { .stop() }
        .split(lines()).aggregate("all") { .log("from ${body[0].id}") }
        .split(lines()).do_try() { .aggregate("${body.id.trim()}") { .stop() } }.do_finally() { .log("a") }
        .marshal(json()).set_body(json_template("[${body}]")) => becomes a string in this template
        .set_body(r#"{"n": ${body}}"#).log("a").aggregate("all") { .stop() } => before this step
        .split(lines()).aggregate(json_path("$.account")) { .stop() }
        .split(body_items, collect = true) { .marshal(json()) } => at the end of the block
        .multicast(collect = json_array()) { .set_body(r#"{"a": 1}"#).set_body(2) }
        "##,
        r##"
        .set_body(r#"{"id": "${exchangeId}", "at": "${date:now:yyyy}", "order": ${body}}"#)
        .set_body(r#"{"part": "${exchangeProperty.CamelSplitIndex}"}"#)
        .validate("${body.sku} regex '[A-Z]+'").set_body(r#"{"sku": "${body.sku}"}"#)
        .set_header("state", "new").set_body(r#"{"state": "${header.state}"}"#)
        .process(escape).set_body(r#"{"who": "${header.who}"}"#)
        .set_body(r#"he said "${body}""#)
        .set_body(r#"{"n": ${body}}"#).unmarshal(json()).aggregate("all") { .stop() }
        .set_body(r#"{"n": ${body}}"#).aggregate("all", combine = lines()) { .stop() }
        .split(lines()).aggregate("all") { .stop() }
        .split(lines()).aggregate("${body.length}") { .log("${body[0].length}") }
        .set_body(json_template(r#"{"who": "${body.name}"}"#)).aggregate("all") { .stop() }
        .marshal(json()).set_body(json_template(r#"["${body}"]"#))
        .set_body(r#"{"n": "${body.lines.size()}"}"#)
        .split(csv_records()).aggregate(json_path("$.account")) { .stop() }
        .marshal(json()).filter("${header.a}") { .unmarshal(json()) }.aggregate("all") { .stop() }
        .aggregate(json_path("$.account")) { .stop() }
        "##,
    );
}

#[test]
fn a_closure_that_ends_in_a_semicolon() {
    assert_finds(
        "empty_body",
        r#"
        .map_body(|order: Order| { invoice(order); }).to("mock:out") => later `to`
        .map_body(|mut order: Order| { order.total += 1; }).set_header("a", 1).log("${body}") => later `log`
        .filter("${body}") { .map_body(|order: Order| async move { price(order).await; }) }.marshal(csv())
        .map_body(|order: Order| { json!({ "id": order.id }); }).to("mock:out")
        "#,
        r#"
        .map_body(|order: Order| { let invoice = invoice(order); invoice }).to("mock:out")
        .map_body(|order: Order| { save(order); })
        .map_body(|order: Order| { save(order); }).log("saved ${header.id}")
        .map_body(|order: Order| { save(order); }).set_body("saved").to("mock:out")
        .map_body(|order: Order| -> () { save(order); }).to("mock:out")
        .map_body(|order: Order| { return invoice(order); }).to("mock:out")
        .map_body(|order: Order| { todo!(); }).to("mock:out")
        .split(lines()) { .map_body(|order: Order| { save(order); }) }.to("mock:out")
        .filter("${body}") { .map_body(|order: Order| { save(order); }).stop() }.to("mock:out")
        "#,
    );
}

#[test]
#[cfg(all(feature = "file", feature = "http", feature = "jms", feature = "kafka"))]
fn an_endpoint_that_cannot_serve_its_step() {
    assert_finds(
        "no_reply",
        r#"
        .enrich("seda:prices")
        .enrich("jms:queue:prices", combine = merge) => `.request(..)`
        .enrich("file:prices?file_name=today.csv") => overwrites the file
        .enrich("file:prices") => writes the message
        "#,
        r#".enrich("direct:prices").enrich("https://host/prices").enrich("mock:prices").enrich(own)"#,
    );
    assert_finds(
        "dead_letter_loop",
        r#"
        from("seda:{{in}}?size=5").dead_letter("seda:{{in}}")
        from("jms:queue:a").dead_letter("jms:queue:a")
        from("kafka:a,b?group=g").dead_letter("kafka:b")
        from("file:in").dead_letter("file:in")
        "#,
        r#"
        from("seda:a").dead_letter("direct:a")
        from("jms:queue:a").dead_letter("jms:topic:a")
        from("jms:queue:a").dead_letter("jms:queue:a?connection=other")
        from("jms:queue:a").dead_letter("jms:queue:a?delivery_delay=1h")
        from("file:in?include=*.csv").dead_letter("file:in")
        from("file:in").dead_letter("file:in?file_name=failed/${exchangeId}")
        from("seda:a").dead_letter("seda:a").filter("${header.CamelFailureError} == null").fail("once")
        "#,
    );
}

#[cfg(all(feature = "cron", feature = "file", feature = "http", feature = "jms"))]
#[cfg(all(feature = "kafka", feature = "object-store"))]
mod with_endpoints;
