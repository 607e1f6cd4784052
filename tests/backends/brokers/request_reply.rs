//! Request and reply between our own routes, on every broker that has reply addresses. The `jms` suite
//! includes this file too.

use std::time::Duration;

use camel_runtime::backend::TakesRequests;
use camel_runtime::prelude::*;
use camel_runtime::{AckMode, ErrorClass};
use support::servers::{Broker, Kind, Proxy, Reading, eventually};
use support::{Latch, Logs, arrived, join_all, or_skip, text};

macro_rules! suite {
    ($kind:ty) => {
        $crate::request_reply::suite!($kind;
            concurrent_requests_share_a_reply_queue_and_each_gets_its_own_reply
            a_responder_answers_to_a_named_queue_with_the_right_correlation
            a_request_times_out_and_a_reply_that_nobody_waits_for_is_dropped
            a_requester_that_has_gone_makes_no_poison_message
            a_lost_connection_fails_a_waiting_request_as_an_outage
            a_request_with_an_address_that_is_not_listed_runs_no_step
            only_a_route_that_cannot_reply_passes_on_the_reply_address_and_the_expiry
            a_reply_sets_no_header_of_this_library_or_of_jms_but_a_ticket
            connections_are_made_again_though_that_takes_longer_than_a_request_waits
        );
    };
    ($kind:ty; $($test:ident)+) => {$(
        #[tokio::test]
        async fn $test() {
            $crate::request_reply::$test::<$kind>().await;
        }
    )+};
}
pub(crate) use suite;

/// What the tests need of an endpoint, beyond what `Kind` gives.
pub trait Requested: TakesRequests {
    /// How `reply_addresses` lists the reply queues of our own requests.
    const TEMPORARY: &str;

    fn listing(self, addresses: &str) -> Self;
}

impl Requested for endpoint::Jms {
    const TEMPORARY: &str = "temp-queue:*";

    fn listing(self, addresses: &str) -> Self {
        self.reply_addresses(addresses)
    }
}

impl Requested for endpoint::Rabbitmq {
    const TEMPORARY: &str = "amq.gen-*";

    fn listing(self, addresses: &str) -> Self {
        self.reply_addresses(addresses)
    }
}

const PATIENT: Duration = Duration::from_mins(1);

fn header(message: &Message, name: &str) -> Option<String> {
    message.headers.get(name).map(Value::to_string)
}

/// Starts `context` with a route that sends requests to `endpoint`.
async fn requester(
    context: &CamelContext,
    endpoint: impl Requested,
    timeout: Duration,
) -> Producer {
    context.add_route(route! { from("direct:ask").request(endpoint, timeout = timeout) }).unwrap();
    let producer = context.producer(endpoint!("direct:ask")).unwrap();
    context.start().await.unwrap();
    producer
}

/// It holds up each request whose body is `slow`.
fn responder(source: impl camel_runtime::Source, latch: &Latch) -> Route {
    let latch = latch.clone();
    route! {
        from(source).threads(4).dead_letter("mock:dead")
            .to("mock:requests")
            .filter("${body} == 'slow'") { .step(latch) }
            .reply("re: ${body}")
    }
}

pub async fn concurrent_requests_share_a_reply_queue_and_each_gets_its_own_reply<K>()
where
    K: Kind<Endpoint: Requested>,
{
    // This is more than the credit that a reply queue starts with.
    const COUNT: usize = 250;
    let broker = or_skip!(Broker::<K>::shared());
    let names = K::Endpoint::HEADERS;
    let server = broker
        .run([route! {
            from(broker.queue("rr.many")).threads(32).dead_letter("mock:dead")
                .to("mock:requests")
                .body_as(usize)
                .map(|number| [number, number * 2])
                .set_header("x-priced", "yes")
                .set_header("private", "yes")
                .reply(body(), headers = ["x-*"], content_type = "application/vnd.quote+json")
        }])
        .await;
    let client = broker.context();
    let ask = requester(&client, broker.queue("rr.many"), PATIENT).await;
    let own = |number| Message::new(number).with_header(names.correlation_id, "order-7");
    let answers = join_all((0..COUNT).map(|number| {
        let ask = ask.clone();
        async move { ask.send(own(number)).await }
    }));
    for (number, answer) in answers.await.into_iter().enumerate() {
        let answer = answer.unwrap().input;
        assert_eq!(text(&answer), format!("[{number},{}]", number * 2));
        let headers = ["x-priced", "private", names.correlation_id, names.address, names.expiry];
        let [priced, private, correlation, address, expiry] = headers.map(|it| header(&answer, it));
        assert_eq!((priced.as_deref(), private), (Some("yes"), None));
        assert_eq!((correlation.as_deref(), address, expiry), (Some("order-7"), None, None));
        let media_type = header(&answer, names.content.media_type);
        assert_eq!(media_type.as_deref(), Some("application/vnd.quote+json"));
    }
    let requests = server.mock("requests").received();
    let address = header(&requests[0], names.address);
    assert!(requests.iter().all(|request| header(request, names.address) == address));
    assert!(requests.iter().all(|request| header(request, names.expiry).is_some()));
    broker.until_holding("rr.many", 0).await;
}

pub async fn a_responder_answers_to_a_named_queue_with_the_right_correlation<K>()
where
    K: Kind<Endpoint: Requested>,
{
    let broker = or_skip!(Broker::<K>::shared());
    let names = K::Endpoint::HEADERS;
    let on_receipt = broker.reading("rr.auto", Reading { ack: AckMode::Auto, ..Reading::USUAL });
    let context = broker
        .run([
            route! { from(broker.queue("quotes.reply")).allow(poison_message).to("mock:replies") },
            route! {
                from(broker.queue("rr.named")).dead_letter("mock:dead")
                    .filter("${body} == 'for HTTP'") { .to("direct:http").stop() }
                    .set_header(names.address, "rr.elsewhere")
                    .reply("re: ${body}", headers = ["*"])
            },
            route! { from("direct:http").reply(200, "never sent") },
            route! { from(on_receipt).allow(ack_on_receipt).reply("re: ${body}") },
        ])
        .await;
    let request = |body: &str| {
        Message::new(body)
            .with_header(names.address, "quotes.reply")
            .with_header(names.message_id, "ID:message")
    };
    let correlated = request("a").with_header(names.correlation_id, "order-7");
    let one_way = Message::new("no address");
    broker.send("rr.named", [correlated, one_way, request("for HTTP"), request("b")]).await;
    broker.until_holding("rr.named", 0).await;
    arrived(&context, "replies", 2).await;
    broker.send("rr.auto", [request("c")]).await;

    assert_eq!(arrived(&context, "replies", 3).await, ["re: a", "re: b", "re: c"]);
    let replies = context.mock("replies").received();
    for (reply, id) in replies.iter().zip(["order-7", "ID:message", "ID:message"]) {
        assert_eq!(header(reply, names.correlation_id).as_deref(), Some(id));
        assert_eq!(header(reply, names.address), None);
    }
    assert_eq!(context.mock("dead").received(), []);
}

pub async fn a_request_times_out_and_a_reply_that_nobody_waits_for_is_dropped<K>()
where
    K: Kind<Endpoint: Requested>,
{
    let (broker, logs) = (or_skip!(Broker::<K>::shared()), Logs::capture());
    let names = K::Endpoint::HEADERS;
    let latch = Latch::closed();
    let server = broker.run([responder(broker.queue("rr.late"), &latch)]).await;
    let client = broker.context();
    let hasty = broker.queue("rr.late");
    client.add_route(route! { from("direct:hasty").request(hasty, timeout = "300ms") }).unwrap();
    let hasty = client.producer(endpoint!("direct:hasty")).unwrap();
    let ask = requester(&client, broker.queue("rr.late"), PATIENT).await;
    // On a busy machine a request may expire, or not be confirmed, before the responder has it.
    eventually("a request timed out in the responder", async || {
        let error = hasty.send(Message::new("slow")).await.unwrap_err();
        matches!(error, CamelError::TimedOut(_)) && latch.arrivals() > 0
    })
    .await;
    latch.open();
    let is_dropped =
        |id: &str| logs.lines_with("a reply is dropped").iter().any(|it| it.contains(id));
    let late = server.mock("requests").received().remove(0);
    let late_id = header(&late, names.correlation_id).unwrap();
    eventually("the late reply was dropped", async || is_dropped(&late_id)).await;

    let unknown = Message::new("stray")
        .with_header(names.address, header(&late, names.address))
        .with_header(names.correlation_id, "nobody");
    broker.send("rr.late", [unknown]).await;
    eventually("the unknown reply was dropped", async || is_dropped("nobody")).await;
    assert_eq!(text(&ask.send(Message::new("next")).await.unwrap().input), "re: next");
}

pub async fn a_requester_that_has_gone_makes_no_poison_message<K>()
where
    K: Kind<Endpoint: Requested>,
{
    let broker = or_skip!(Broker::<K>::shared());
    // The responder meets a missing queue in one way if it has replied there before, and else in another.
    for has_replied in [true, false] {
        let latch = Latch::closed();
        let server = broker.run([responder(broker.queue("rr.gone"), &latch)]).await;
        let client = broker.context();
        let ask = requester(&client, broker.queue("rr.gone"), PATIENT).await;
        if has_replied {
            ask.send(Message::new("first")).await.unwrap();
        }
        tokio::select! {
            answer = ask.send(Message::new("slow")) => panic!("{answer:?}"),
            () = latch.reached_by(1) => {}
        }
        client.stop().await.unwrap();
        // The first reply may still find the queue, which the broker deletes in its own time.
        let mut again = server.mock("requests").received().pop().unwrap();
        again.headers.remove(K::Endpoint::HEADERS.expiry);
        // The responder has the address as a secret, which is sent only once it has been set.
        let address = header(&again, K::Endpoint::HEADERS.address);
        again.headers.insert(K::Endpoint::HEADERS.address, address);
        broker.send("rr.gone", [again]).await;
        latch.open();
        broker.until_holding("rr.gone", 0).await;
        server.stop().await.unwrap();
        assert_eq!(server.mock("dead").received(), []);
    }
}

pub async fn a_lost_connection_fails_a_waiting_request_as_an_outage<K>()
where
    K: Kind<Endpoint: Requested>,
{
    let broker = or_skip!(Broker::<K>::shared());
    let latch = Latch::closed();
    let _server = broker.run([responder(broker.queue("rr.cut"), &latch)]).await;
    let proxy = Proxy::to(broker.port).await;
    let client = CamelContext::new();
    K::connect(&client, &format!("amqp://127.0.0.1:{}", proxy.port), None, PATIENT);
    let ask = requester(&client, broker.queue("rr.cut"), PATIENT).await;
    let cutting = async {
        latch.reached_by(1).await;
        // Once a later request has its reply, the first has been confirmed and is waiting.
        ask.send(Message::new("later")).await.unwrap();
        proxy.cut();
    };
    let (lost, ()) = tokio::join!(ask.send(Message::new("slow")), cutting);
    let lost = lost.unwrap_err();
    assert_eq!(lost.class(), ErrorClass::Outage, "{lost}");
    latch.open();
    eventually("a request had its reply on a new queue", async || {
        ask.send(Message::new("after")).await.is_ok_and(|done| text(&done.input) == "re: after")
    })
    .await;
}

pub async fn a_request_with_an_address_that_is_not_listed_runs_no_step<K>()
where
    K: Kind<Endpoint: Requested>,
{
    let broker = or_skip!(Broker::<K>::shared());
    let list = format!("rr.answers.*, {}", K::Endpoint::TEMPORARY);
    let server = broker
        .run([
            responder(broker.queue("rr.listed").listing(&list), &Latch::closed()),
            route! { from(broker.queue("rr.answers.eu")).allow(poison_message).to("mock:replies") },
        ])
        .await;
    let request = |to: &str| Message::new(to).with_header(K::Endpoint::HEADERS.address, to);
    let refused = ["rr.payments", "rr.answers", "temp-queue:rr.payments", "topic:rr.answers.eu"];
    broker.send("rr.listed", refused.into_iter().chain(["rr.answers.eu"]).map(request)).await;
    assert_eq!(arrived(&server, "replies", 1).await, ["re: rr.answers.eu"]);
    assert_eq!(arrived(&server, "dead", refused.len()).await.len(), refused.len());
    let error = header(&server.mock("dead").received()[0], "CamelFailureError").unwrap();
    assert!(error.contains("is not among the `reply_addresses`"), "{error}");

    let client = broker.context();
    let ask = requester(&client, broker.queue("rr.listed"), PATIENT).await;
    assert_eq!(text(&ask.send(Message::new("ours")).await.unwrap().input), "re: ours");
    assert_eq!(server.mock("requests").received().len(), 2);
}

pub async fn only_a_route_that_cannot_reply_passes_on_the_reply_address_and_the_expiry<K>()
where
    K: Kind<Endpoint: Requested>,
{
    let broker = or_skip!(Broker::<K>::shared());
    let names = K::Endpoint::HEADERS;
    let [front, place, orders] = ["rr.front", "rr.place", "rr.orders"].map(|it| broker.queue(it));
    let [to_place, to_orders] = ["rr.place", "rr.orders"].map(|it| broker.queue(it));
    let server = broker
        .run([
            route! { from(front).dead_letter("mock:dead").to(to_place) },
            route! { from(place).dead_letter("mock:dead").to("mock:placed").to(to_orders).to("direct:accept") },
            route! { from("direct:accept").reply("accepted") },
            route! { from(orders).allow(poison_message).to("mock:orders") },
        ])
        .await;
    let client = broker.context();
    let ask = requester(&client, broker.queue("rr.front"), PATIENT).await;
    assert_eq!(text(&ask.send(Message::new("order")).await.unwrap().input), "accepted");
    assert_eq!(arrived(&server, "orders", 1).await, ["order"]);
    for (mock, has_them) in [("placed", true), ("orders", false)] {
        let message = server.mock(mock).received().remove(0);
        let found = [names.address, names.expiry].map(|name| header(&message, name).is_some());
        assert_eq!(found, [has_them; 2], "{mock}");
    }
}

pub async fn a_reply_sets_no_header_of_this_library_or_of_jms_but_a_ticket<K>()
where
    K: Kind<Endpoint: Requested>,
{
    const KEPT: [&str; 4] = ["jmsmessageid", "jmsreplyto", "camelRabbitmqReplyTo", "CamelFileName"];
    let broker = or_skip!(Broker::<K>::shared());
    let _server = broker
        .run([route! {
            from(broker.queue("rr.forging")).dead_letter("mock:dead")
                .process(|exchange| {
                    exchange.input = Message::default().with_header("CamelClaimCheckTicket", "key");
                    for name in KEPT {
                        exchange.input.headers.insert(name, "theirs");
                    }
                    Ok(())
                })
                .reply("key", headers = ["*"])
        }])
        .await;
    let client = broker.context();
    let ask = requester(&client, broker.queue("rr.forging"), PATIENT).await;
    let own = KEPT.iter().fold(Message::new("a"), |all, name| all.with_header(*name, "ours"));
    let answer = ask.send(own).await.unwrap().input;
    assert_eq!(KEPT.map(|name| header(&answer, name).unwrap()), ["ours"; 4]);
    assert_eq!(header(&answer, "CamelClaimCheckTicket").as_deref(), Some("key"));
}

pub async fn connections_are_made_again_though_that_takes_longer_than_a_request_waits<K>()
where
    K: Kind<Endpoint: Requested>,
{
    const TIMEOUT: Duration = Duration::from_millis(500);
    let broker = or_skip!(Broker::<K>::shared());
    let _server = broker.run([responder(broker.queue("rr.far"), &Latch::closed())]).await;
    let proxy = Proxy::to(broker.port).await;
    let client = CamelContext::new();
    K::connect(&client, &format!("amqp://127.0.0.1:{}", proxy.port), None, PATIENT);
    let ask = requester(&client, broker.queue("rr.far"), TIMEOUT).await;
    proxy.delay_connections(TIMEOUT + Duration::from_millis(100));
    proxy.cut();
    let is_answered = async || ask.send(Message::new("a")).await.is_ok();
    eventually("the connections were lost", async || !is_answered().await).await;
    eventually("a request had its reply", is_answered).await;
}

/// It is for RabbitMQ, by either protocol.
pub async fn a_rejected_reply_counts_an_attempt<K>(broker: &Broker<K>)
where
    K: Kind<Endpoint: Requested>,
{
    let _quiet = Logs::capture();
    broker.ask("rejecting", "rr.full");
    let server = broker.run([responder(broker.queue("rr.rejected"), &Latch::closed())]).await;
    let request = Message::new("a").with_header(K::Endpoint::HEADERS.address, "rr.full");
    broker.send("rr.rejected", vec![request; 4]).await;
    broker.until_holding("rr.rejected", 0).await;
    let dead = server.mock("dead").received();
    let error = header(&dead[0], "CamelFailureError").unwrap();
    assert!(error.contains("may be full"), "{error}");
}

/// Runs `java`, which sends requests to the queue `front` and answers those on `back`. Our route
/// between the two is a responder and a requester at once.
pub async fn relay_for_java<K>(broker: &Broker<K>, mut java: std::process::Command, name: &str)
where
    K: Kind<Endpoint: Requested>,
{
    let (front, back) = (format!("rr.{name}.front"), format!("rr.{name}.back"));
    let relay = route! {
        from(broker.queue(&front)).dead_letter("mock:dead")
            .request(broker.queue(&back), timeout = PATIENT)
            .reply("${body}, by ${header.answeredBy}")
    };
    let context = broker.run([relay]).await;
    java.args([&broker.port.to_string(), &front, &back]);
    let report = tokio::task::spawn_blocking(move || java.output().unwrap()).await.unwrap();
    let [said, errors] = [&report.stdout, &report.stderr].map(|it| String::from_utf8_lossy(it));
    assert_eq!(said, "checked\n", "{errors}\n{:?}", context.mock("dead").received());
    context.stop().await.unwrap();
}
