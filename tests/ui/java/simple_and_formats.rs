use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("master:lock:timer:report")
            .autoStartup(false)
            .unmarshal(jaxb())
            .set_header("name", "${uppercase(${body})}")
            .set_header("size", "${header.total > 100 ? 'large' : 'small'}")
            .filter("${header.name} is 'String'") { .step("pricing") }
            .to("seda:quotes?exchangePattern=InOut")
    };
}
