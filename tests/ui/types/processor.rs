use camel_runtime::prelude::*;

async fn wrong_argument(_: String) -> Result<(), BoxError> {
    Ok(())
}

fn returns_nothing(_: &mut Exchange) {}

fn main() {
    let _: Route = route! {
        from("direct:in")
            .process(wrong_argument)
            .process(returns_nothing)
            .process(42)
    };
}
