use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .delay("${header.wait}")
            .delay("5s", max = "1m")
            .delay("5s", max_waiting = 10)
            .delay(|_| std::time::Instant::now(), max = "1m")
    };
}
