use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .log("a")
            .threads(2)
            .route_id("late")
    };
}
