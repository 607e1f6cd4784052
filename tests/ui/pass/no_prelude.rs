#![no_implicit_prelude]
#![deny(warnings)]

fn work(_: &mut ::camel_runtime::Exchange) -> ::std::io::Result<()> {
    ::std::result::Result::Ok(())
}

fn main() {
    let (held, exchange) = ("names that", "the macro uses");
    let _ = ::camel_runtime::route! {
        from("seda:{{queue:in}}?size=5").route_id(held).threads(2, ordered_by = header(exchange))
            .error_handler(::camel_runtime::error_handler! { .redelivery(max = 1).dead_letter("log:dead") })
            .on_exception(::std::io::Error, matches = _, max = 2) { .do_try() { .stop() }.do_finally() {} }
            .idempotent_consumer("${body.id}-${date:now:yyyy}", lease = "1s") {
                .claim_check(Get, held, filter = "body,header:a+")
                .process(work)
                .process(async |_| ::std::result::Result::Ok(()))
            }
            .choice() { .when("${body} in 'a,b' || (${body} regex 'a' && ${body} range '1..2')") { .stop() } }
            .step(::camel_runtime::steps! { .remove_headers("a*", except = ["ab"]).log("${env.PATH}") })
            .to("log:out?level=warn")
    };
}
