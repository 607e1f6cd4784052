use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .proces(|exchange| Ok(exchange.input.body.to_text().map(drop)?))
            .teleport(async |exchange| exchange.input.headers.len())
    };
}
