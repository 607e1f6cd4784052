use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("rabbitmq:exchange:events")
            .to("rabbitmq:orders")
            .to("rabbitmq:queue:orders?routing_key=a")
            .to("rabbitmq:queue:${header.to}?declare=quorum")
            .to("rabbitmq:exchange:events?declare=classic")
    };
    let _: Route = route! {
        from("rabbitmq:queue:orders?binding_keys=a")
    };
    let _: Route = route! {
        from("rabbitmq:queue:orders?declare=qorum")
    };
    let _: Route = route! {
        from("rabbitmq:queue:orders?argument.x-max-length=5")
    };
}
