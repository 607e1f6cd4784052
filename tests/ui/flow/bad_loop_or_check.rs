use camel_runtime::prelude::*;

fn main() {
    let _ = route! {
        from("direct:in")
            .loop(-1) {}
            .loop_while("${header.more} &&", max = 0) {}
            .loopDoWhile("${header.more}")
            .validate("${header.total} >")
            .map_body(|order| order)
            .map_body("total")
    };
}
