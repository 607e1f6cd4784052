use camel_runtime::Fragment;
use camel_runtime::endpoint::Direct;
use support::Running;

use super::*;

const BILLING: Direct<Order, Invoice> = Direct::typed("billing");
const DISCOUNTS: Direct<Order, u64> = Direct::typed("discounts");

fn billing() -> Route {
    route! { from(BILLING).validate("${body.customer_id} != 'banned'").map(invoice) }
}

fn renumbering() -> Fragment<Order, Order> {
    steps! { .body_as(Order).map(|order| Order { id: order.id + 1, ..order }) }
}

#[tokio::test]
async fn the_value_passes_through_typed_fragments_and_endpoints_with_no_json() {
    let caller = route! {
        from("direct:in").body_as(Order).step(renumbering()).to(BILLING).map(|invoice| invoice.order)
    };
    let running = Running::routes([caller, billing()]).await;
    assert_eq!(running.reply(order()).await, "8");
    assert_eq!(counts(), Counts { parsed: 1, written: 0, cloned: 0 });
}

#[tokio::test]
async fn either_side_of_a_typed_call_may_have_no_types() {
    const LEGACY: Direct<Invoice, u64> = Direct::typed("legacy");
    let running = Running::routes([
        route! { from("direct:in").to(BILLING).to(LEGACY).map(|total| total + 1) },
        route! {
            from("direct:legacy")
                .validate(|exchange| matches!(exchange.input.body, Body::Json(_)))
                .set_body("${body.total}")
        },
        billing(),
    ])
    .await;
    assert_eq!(running.reply(order()).await, "351");
    let error = running.send(Message::new("{}")).await.unwrap_err();
    assert!(error.to_string().contains("missing field `id`"), "{error}");
}

#[tokio::test]
async fn a_stub_of_a_typed_endpoint_gets_json_and_its_reply_is_decoded() {
    let context = CamelContext::new();
    let stub = context.stub("direct:billing").unwrap();
    stub.reply_with(|exchange| {
        exchange.input.body = INVOICE.into();
        Ok(())
    });
    let route =
        route! { from("direct:in").body_as(Order).to(BILLING).map(|invoice| invoice.total) };
    assert_eq!(Running::on(context, [route]).await.reply(order()).await, "350");
    assert!(matches!(stub.received()[0].body, Body::Json(_)));
}

#[tokio::test]
async fn a_typed_producer_gives_the_answer_and_never_the_value_that_failed() {
    const SAME: Direct<Order, Order> = Direct::typed("same");
    let context = CamelContext::new();
    context.add_route(billing()).unwrap();
    context.add_route(route! { from(SAME).dead_letter("mock:dead").map(|order| order).validate("${header.ok}") }).unwrap();
    let billing = context.typed_producer(BILLING).unwrap();
    let same = context.typed_producer(SAME).unwrap();
    context.start().await.unwrap();

    let value = order_value();
    counts();
    assert_eq!(billing.call(value).await.unwrap(), Invoice { order: 7, total: 350 });
    assert_eq!(counts(), Counts::default());
    let sent = billing.send(order_value(), Headers::new()).await.unwrap();
    assert_eq!(support::text(&sent.input), INVOICE);

    let headers = Message::default().with_header("ok", true).headers;
    assert_eq!(same.call_with_headers(order_value(), headers).await.unwrap(), order_value());
    assert!(same.call(order_value()).await.is_err());
    assert_eq!(support::bodies(&context.mock("dead")), [ORDER]);
}

#[allow(clippy::needless_pass_by_value)]
fn discounted(order: Order, cents: u64) -> Result<Invoice, BoxError> {
    let full = invoice(order);
    Ok(Invoice { total: full.total.checked_sub(cents).ok_or("too generous")?, ..full })
}

#[tokio::test]
async fn enrich_combines_the_body_with_a_typed_reply_and_keeps_the_headers() {
    let running = Running::routes([
        route! {
            from("direct:in")
                .body_as(Order)
                .enrich(DISCOUNTS, reply = u64, combine = discounted)
                .enrich("direct:rate", reply = u64, combine = |invoice, rate| invoice.total * rate)
                .enrich("direct:rate", reply = String, combine = async |total, rate| format!("{total}/{rate}"))
        },
        route! { from(DISCOUNTS).map(|order| order.id * 10) },
        route! { from("direct:rate").set_header("scratch", true).set_body(header("rate")).stop() },
    ])
    .await;
    let enriched = running.send(order().with_header("rate", "2")).await.unwrap().input;
    assert_eq!(support::text(&enriched), "560/2");
    assert!(enriched.headers.get("scratch").is_none());
    let error = running.send(order().with_header("rate", "high")).await.unwrap_err();
    assert!(error.to_string().contains("in the reply: the body cannot be read as u64"), "{error}");
}

#[tokio::test]
async fn a_typed_producer_is_answered_by_a_handler_only_if_that_replaces_the_body() {
    const DOUBLE: Direct<u64, u64> = Direct::typed("double");
    let fail = |_: &mut Exchange| Err::<(), BoxError>("refused".into());
    let routes = [
        (route! { from(DOUBLE).dead_letter("mock:dead").process(fail) }, None),
        (
            route! { from(DOUBLE).on_exception(CamelError, handled = true) { .log(Debug, "x") }.process(fail) },
            None,
        ),
        (
            route! { from(DOUBLE).on_exception(CamelError, handled = true) { .set_body("0").body_as(u64) }.process(fail) },
            Some(0),
        ),
    ];
    for (route, answer) in routes {
        let context = CamelContext::new();
        context.add_route(route).unwrap();
        let double = context.typed_producer(DOUBLE).unwrap();
        context.start().await.unwrap();
        assert_eq!(double.call(7).await.ok(), answer);
    }
}

#[tokio::test]
async fn the_stretch_goes_on_after_a_built_in_sink_that_is_a_rust_value() {
    let running = Running::route(route! {
        from("direct:in")
            .body_as(Order)
            .to(camel_runtime::endpoint::Mock::new("out"))
            .to(endpoint!("mock:out"))
            .set_body("${body.customer_id}")
    })
    .await;
    assert_eq!(running.reply(order()).await, "c1");
    assert_eq!(running.bodies("out"), [ORDER; 2]);
}

#[tokio::test]
async fn a_processor_that_goes_on_after_its_fragment_has_failed_still_has_the_body() {
    struct BestEffort<P>(P);
    impl<P: Processor> Processor for BestEffort<P> {
        async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
            _ = self.0.process(exchange).await;
            Ok(())
        }
    }
    let failing = steps! { .body_as(Order).map(|_| Err::<Order, _>("refused")) };
    let running = Running::route(route! { from("direct:in").step(BestEffort(failing)) }).await;
    assert_eq!(running.reply(order()).await, ORDER);
}
