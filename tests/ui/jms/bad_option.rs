use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("jms:queue:in?ack=client&persistent=false&durable=a&acknowledgementModeName=x")
            .to("jms:queue:out?ack=auto&delivery_delay=5")
            .to("jms:topic:out?connection=${header.id}")
    };
}
