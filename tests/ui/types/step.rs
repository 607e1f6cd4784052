use camel_runtime::prelude::*;

async fn work(_: &mut Exchange) -> Result<(), BoxError> {
    Ok(())
}

fn main() {
    let _: Route = route! {
        from("direct:in")
            .step(work)
    };
}
