use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! { from("timer:report").exclusive(repository = "redis").log("due") };
    let _: Route = route! { from("timer:report").route_id("report").exclusive().log("due") };
    let _: Route = route! { from("direct:in").route_id("in").exclusive(repository = "redis").log("due") };
    let _: Route = route! { from("timer:report").route_id("report").strict().exclusive(repository = "memory").log("due") };
}
