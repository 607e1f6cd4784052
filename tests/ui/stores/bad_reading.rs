use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! { from("file:in?keep=true").log("read") };
    let _: Route = route! { from("file:in?keep=true&repository=redis&move_to=done").log("read") };
    let _: Route = route! { from("s3:invoices?repository=redis").log("read") };
    let _: Route = route! {
        from("direct:in")
            .poll_enrich("seda:prices")
            .poll_enrich("file:prices")
            .poll_enrich("file:prices?file_name=a.json&delete=true")
            .poll_enrich("s3:prices?key=a&path=b")
            .to("s3:prices?path=b")
    };
}
