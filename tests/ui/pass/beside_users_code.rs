//! What the user has in scope, or forbids, does not reach into the macro's output.
#![deny(warnings)]
#![forbid(unused_imports, non_snake_case)]

use camel_runtime::endpoint::Seda;
use camel_runtime::prelude::*;

trait Convert: Sized {
    fn to<T: From<Self>>(self) -> T {
        self.into()
    }

    fn step(self) {}
}

impl<T> Convert for T {}

fn main() {
    1_u8.to::<u32>().step();
    let unit = String::new();
    let _ = route! {
        from(Seda::new("in"))
            .log("${body.orderId}")
            .set_header("later", |_| unimplemented!() as String)
            .to(Seda::new("out"))
            .step(steps! { .log("sent") })
            .body_as(u32)
            .map(move |count| { let unit = unit.clone(); async move { format!("{count} {unit}") } })
    };
}
