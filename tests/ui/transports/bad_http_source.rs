use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("http://localhost:8080/hooks")
    };
    let _: Route = route! {
        from("http:/hooks/:name")
    };
    let _: Route = route! {
        from("http:/hooks?method=PUSH&max_body=25MB")
    };
    let _: Route = route! {
        from("http:/pay?idempotency_keys=redis")
    };
    let _: Route = route! {
        from("https:/hooks")
    };
    let _: Route = route! {
        from("direct:in").reply(99, "a")
    };
    let _: Route = route! {
        from("direct:in").split(lines()) { .filter("${body} == 1") { .reply(400, "no") } }
    };
}
