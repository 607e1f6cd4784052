use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in").to_url("${body.next}")
    };
    let _: Route = route! {
        from("direct:in").to_url("{{api}}${*header.path}")
    };
    let _: Route = route! {
        from("direct:in").to_url("{{api}}/orders?method=PUT")
    };
    let _: Route = route! {
        from("direct:in").to_url("{{api}}/orders", query = "page=${header.page}", method = GET)
    };
    let _: Route = route! {
        from("direct:in").enrich(to_url("${body.next}", under = ["${header.base}"]))
    };
}
