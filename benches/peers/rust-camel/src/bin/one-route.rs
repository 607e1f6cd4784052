//! The smallest service, for `scripts/bench-build`.

use camel_builder::{RouteBuilder, StepAccumulator};

#[tokio::main]
async fn main() -> Result<(), camel_api::CamelError> {
    let mut context = camel_core::CamelContext::builder().build().await?;
    context.register_component(camel_component_direct::DirectComponent::new());
    context
        .add_route_definition(
            RouteBuilder::from("direct:in").route_id("one").set_header("seen", true).build()?,
        )
        .await?;
    context.start().await?;
    context.stop().await
}
