use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .to("https://${header.host}/orders")
            .to("https://ann:secret@example.com/orders")
            .to("http:/orders")
            .to("https://example.com/orders?page=2")
            .to("https://example.com/orders?timeout=0s")
            .to("https://example.com/orders?throwExceptionOnFailure=false&httpMethod=${header.method}")
    };
}
