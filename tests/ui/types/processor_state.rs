use camel_runtime::prelude::*;

async fn needs_state(_: &mut Exchange, _: &u32) -> Result<(), BoxError> {
    Ok(())
}

fn main() {
    let _: Route = route! {
        from("direct:in")
            .process(needs_state)
            .process(needs_state, state = "text")
    };
}
