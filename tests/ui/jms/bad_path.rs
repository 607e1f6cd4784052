use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("jms:queue:${header.id}")
            .dead_letter("jms:queue:dead.${header.region}")
            .to("jms:orders")
            .to("jms:queue:")
            .to("jms:queue:${heder.id}")
    };
}
