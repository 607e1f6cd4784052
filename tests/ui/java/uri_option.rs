use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("seda:in?concurrentConsumers=5")
            .to("log:a?showBody=true")
    };
}
