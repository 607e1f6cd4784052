use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("platform-http:/orders")
            .on_exception(Exception.class) { .stop() }
            .on_exception(java.io.IOException.class, maximumRedeliveries = 3) { .stop() }
            .transacted()
            .poll("file:prices")
            .set_header(Exchange.HTTP_METHOD, "PUT")
            .log("${file:parent} of ${bodyAs(String)} at ${$.id}")
            .toD("direct:${header.next}")
            .to("amqp:queue:orders")
            .to("sftp://host/out")
            .to("file:out?fileName=${header.id}")
    };
}
