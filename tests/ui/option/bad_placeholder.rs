use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .threads("{{workers:0}}")
            .suspended("{{standby:yes}}")
            .log_fields()
            .delay("{{pause:5}}")
            .throttle("{{rate")
    };
}
