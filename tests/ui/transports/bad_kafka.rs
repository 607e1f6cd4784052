use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("kafka:orders")
            .to("kafka:orders/eu")
            .to("kafka:orders?group=a")
            .to("kafka:orders?key=${heder.id}")
    };
    let _: Route = route! {
        from("kafka:orders?group=a&start_at=first")
    };
    let _: Route = route! {
        from("kafka:orders?groupId=a")
    };
}
