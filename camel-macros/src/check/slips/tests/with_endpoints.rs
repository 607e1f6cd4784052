//! The slips whose cases need the schemes of several features.

use super::assert_finds;

#[test]
fn an_option_after_the_wrong_separator() {
    assert_finds(
        "plain_text",
        r#"
        from("kafka:a?group=risk?start_at=latest") => `?start_at=` is part of the value of `group`
        from("kafka:a?group={{group}};prefetch=5")
        .to("file:out?file_name=${header.id}.txt,if_exists=append")
        .to("https://host/a?query.a=1?query.b=2")
        .to("https://host/a&method=PUT") => `?` before the first
        "#,
        r#"
        from("kafka:a?group=risk%3Fstart_at=latest")
        from("kafka:a?group={{group:a?start_at=b}}")
        from("jms:queue:a?selector=link = 'a?ack=1'")
        .to("https://host/a?query.next=/b?method=card")
        .to("https://host/a;method=card?header.Keep-Alive=max=1,timeout=5")
        .to("s3:a?key=b,key=c")
        .to("kafka:a?key=why?because=so")
        "#,
    );
}

#[test]
fn a_wrong_letter_in_a_date_pattern() {
    assert_finds(
        "date_pattern",
        r#"
        .to("s3:a?key=${date:now:yyyy/mm/dd}/${exchangeId}") => Write `MM`
        .log("${date:now:m/d/yy HH:mm}") => Write `MM`
        .log("${date:now:HH:MM dd.MM.yyyy}") => Write `mm`
        .log("${date:now:yyyyMMddHHMMss}") => Write `mm`
        .set_header("at", "${date:now:yyyy-MM-dd hh:mm}") => Write `HH`
        "#,
        r#"
        .log("${date:now:yyyyMMddHHmmssSSS} ${date:now:HH:mm dd/MM/yyyy} ${date:now:HH:mm:ss MM/dd}")
        .log("${date:now:yyyy:MM:dd:HH:mm} ${date:now:dd HH:mm} ${date:now:HH MM/dd} ${date:now:yyyy-MM HH}")
        .log("${date:now:mm} ${date:now:MM} ${date:now:mm:ss} ${date:now:ss:mm:HH} ${date:now:h:mm}")
        .log("${date:now:hh:mm} ${date:now:a}").log("${date:now:HH:mm hh}")
        .log("${date:now:yyyy'%M'dd}")
        "#,
    );
}

#[test]
fn a_read_of_a_body_that_is_empty() {
    assert_finds(
        "empty_body",
        r#"
        from("cron:a?schedule=@daily").body_as(Vec<Order>).to("https://host/a").split(body()) { .to("mock:a") } => schedule
        from("timer:a").log("tick").filter("${header.CamelTimerCounter} > 1") { .log("${body.id}") }.log("${body.id}")
        from("timer:a").to("seda:a").split(lines()) { .to("mock:a") }
        from("timer:a").body_as(Order).log("${body.id}")
        from("timer:a").strict().map_body(|order: Order| order.id)
        .set_body("").unmarshal(json()) => `set_body`
        "#,
        r#"
        from("timer:a").to("https://host/a").body_as(Vec<Order>)
        from("timer:a").strict().body_as(()).map(fetch).log("${body.id}")
        from("timer:a").strict().map_body(|_: String| 1)
        from("timer:a").body_as(Tick).map(fetch)
        from("timer:a").body_as(Option<Vec<Order>>)
        from("timer:a").filter("${header.a}") { .process(fetch) }.log("${body.id}")
        from("timer:a").loop_while("${body.next} != 'end'") { .log("${body.next}").to("direct:page") }
        from("timer:a").split(|_| [1, 2]) { .log("${body.id}") }
        from("timer:a").on_exception(CamelError, continued = true) { .set_body("{}") }.to("seda:a").log("${body.id}")
        "#,
    );
}

#[test]
fn a_consumer_that_repeats_an_earlier_one() {
    assert_finds(
        "unreachable_branch",
        r#"
        .idempotent_consumer("${body.id}", namespace = "a") { .to("seda:a").idempotent_consumer(json_path("$.id"), namespace = "a") { .stop() } }
        .idempotent_consumer(header("id"), repository = keys.clone()) { .map_body(mail) }.idempotent_consumer("${header.id}", repository = keys) { .stop() }
        "#,
        r#"
        .idempotent_consumer(body(), namespace = "a").idempotent_consumer(body(), namespace = "b").stop()
        .idempotent_consumer(body(), repository = "a").idempotent_consumer(body(), repository = "b").stop()
        .idempotent_consumer(body(), repository = new()).idempotent_consumer(body(), repository = new()).stop()
        .idempotent_consumer(body(), eager = false).idempotent_consumer(body()).stop()
        .idempotent_consumer(body()).map_body(mail).idempotent_consumer(body()).stop()
        .idempotent_consumer(body()).split(lines()).idempotent_consumer(body()).stop()
        .idempotent_consumer(header("id")).set_header("ID", body()).idempotent_consumer(header("id")).stop()
        .filter("${header.a}") { .idempotent_consumer(body()) { .log("a") } }.idempotent_consumer(body()).stop()
        .multicast() { .idempotent_consumer(body()) { .log("a") }.log("b") }
        "#,
    );
}

#[test]
fn a_result_that_is_dropped() {
    assert_finds(
        "dropped_result",
        r#"
        .multicast() { .set_body("a").to("mock:a") } => branch of its own
        .multicast() { .pipeline() { .to("mock:a").set_header("a", 1) }.to("mock:b") } => last branch
        .split(lines()) { .choice() { .when("${body}") { .log("a") }.otherwise() { .marshal(json()) } } } => `collect = true`
        .aggregate("all") { .marshal(csv()) }.to("mock:a") => batch
        .strict().multicast() { .map_body(invoice).to("mock:a") }
        from("http:/a").strict().split(lines()) { .to("direct:a") }.reply(200, body())
        "#,
        r#"
        .multicast() { .to("mock:a").set_body("a") }
        .multicast(collect = true) { .set_body("a").set_body("b") }
        .multicast() { .map_body(save).to("mock:a") }
        .strict().multicast() { .pipeline() { .map_body(save) }.to("mock:a") }
        .split(lines(), collect = true) { .set_body("a") }
        .split(lines()) { .unmarshal(json()) }
        .split(lines()) { .set_header("last", body()) }.log("${header.last}")
        .split(lines()) { .set_body(|exchange| save(exchange)) }
        from("http:/a").split(lines()) { .to("direct:a") }.reply(200, body())
        from("http:/a").strict().split(lines(), collect = false) { .to("direct:a") }.reply(200, body())
        from("http:/a").strict().split(lines()) { .to("jms:queue:a") }.reply(200, body())
        "#,
    );
}

#[test]
fn a_key_that_is_new_at_each_delivery() {
    assert_finds(
        "unstable_key",
        r#"
        from("kafka:a?group=g").to("https://host/a?header.Idempotency-Key=${exchangeId}") => `${exchangeId}`
        from("file:in").set_header("x-idempotency-key", "${body.id}-${date:now:HHmmss}") => new time
        "#,
        r#"
        from("kafka:a?group=g").to("https://host/a?header.Idempotency-Key=${body.id}&header.Trace=${exchangeId}")
        from("kafka:a?group=g").set_header("Idempotency-Key", "${body.id}-${date:now:yyyyMMdd}")
        from("jms:queue:a?ack=auto").set_header("Idempotency-Key", "${exchangeId}")
        from("http:/a").set_header("Idempotency-Key", "${exchangeId}")
        .set_header("Idempotency-Key", "${exchangeId}")
        "#,
    );
}

#[test]
fn a_file_that_is_overwritten() {
    assert_finds(
        "overwritten_file",
        r#"
        from("file:in").split(lines()) { .set_header("a", 1).to("file:out?file_name=${header.CamelFileName}") } => every part
        .strict().split(lines()) { .to("file:out?file_name=a.txt") } => every part
        .split(body()) { .to("s3:a?key=${date:now:yyyy-MM-dd}.json").log("saved") } => this key
        from("file:in").strict().to("file:out?file_name=${date:now:yyyy-MM-dd}.json") => each message
        .strict().dead_letter("file:dead?file_name={{name}}")
        "#,
        r#"
        .split(lines()) { .to("file:out").to("file:out?file_name=${body.id}").to("s3:a?key=${exchangeId}") }
        .split(lines()) { .to("file:out?file_name=${exchangeProperty.CamelSplitIndex}") }
        .split(lines()) { .set_header("id", body()).to("file:out?file_name=${header.id}") }
        .split(lines()) { .process(name).to("file:out?file_name=${header.id}") }
        .split(parts) { .to("file:out?file_name=${header.id}") }
        .split(lines()) { .filter("${body} == 'total'").to("file:out?file_name=total") }
        .split(lines()) { .filter("${body} != 'total'") { .stop() }.to("file:out?file_name=total") }
        .split(lines()) { .to("file:out?file_name=scratch").process(print) }
        .strict().split(lines()) { .to("file:out?file_name=a&if_exists=overwrite") }
        .to("file:out?file_name=a.txt")
        from("timer:a").strict().to("file:out?file_name=${date:now:yyyy-MM-dd}")
        "#,
    );
}

#[test]
fn a_batch_above_the_prefetch() {
    assert_finds(
        "small_prefetch",
        r#"
        from("jms:queue:a").aggregate("all", completion_size = 101) { .stop() } => of 100
        from("kafka:a?group=g").filter("${body}").aggregate("all", completion_size = 501) { .stop() } => of 500
        from("file:in?prefetch=5").aggregate("all", completion_size = 6) { .stop() } => of 5
        "#,
        r#"
        from("kafka:a?group=g").aggregate("all", completion_size = 500) { .stop() }
        from("jms:queue:a?prefetch={{size}}").aggregate("all", completion_size = 500) { .stop() }
        from("jms:queue:a?ack=auto").aggregate("all", completion_size = 500) { .stop() }
        from("jms:queue:a").split(body()).aggregate("all", completion_size = 500) { .stop() }
        from("seda:a").aggregate("all", completion_size = 500) { .stop() }
        "#,
    );
}

#[test]
fn a_choice_that_a_strict_route_must_write_out() {
    assert_finds(
        "plain_text",
        r#".strict().set_header("id", constant("${body.id}")) => `"${body.id}"` alone"#,
        r#".strict().set_body(constant("${HOME} and ${env:HOME}"))"#,
    );
    assert_finds(
        "default_repository",
        r#"
        from("file:in").strict().idempotent_consumer(body()) { .stop() } => a duplicate runs again
        from("http:/a").strict().claim_check(Get, body()) => no payload
        "#,
        r#"
        from("file:in").idempotent_consumer(body()) { .stop() }
        from("seda:in").strict().idempotent_consumer(body()) { .stop() }
        from("file:in").strict().idempotent_consumer(body(), repository = "memory") { .stop() }
        from("http:/a").strict().claim_check(Set, "${exchangeId}").claim_check(Get, body())
        from("http:/a").strict().claim_check(Get, "a", scope = Exchange)
        "#,
    );
    assert_finds(
        "weekday_number",
        r#"from("cron:a?schedule=0 0 6 * * 2-6").strict() => `2-6`"#,
        r#"
        from("cron:a?schedule=0 0 6 * * 2-6")
        from("cron:a?schedule=0 6 * * 1-5").strict()
        from("cron:a?schedule=0 0 6 * * 0,6").strict()
        from("cron:a?schedule=0 0 6 * * FRI#2").strict()
        "#,
    );
}
