use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("outbox:paid?key=a&poll=0s")
            .to("outbox:paid?prefetch=1")
            .to("s3:invoices?key=../${header.id}")
            .to("s3:${header.bucket}")
    };
    let _: Route = route! { from("s3:invoices") };
}
