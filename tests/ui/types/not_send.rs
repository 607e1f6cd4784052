use camel_runtime::prelude::*;

fn main() {
    let _: Route = route! {
        from("direct:in")
            .process(async |_| {
                let shared = std::rc::Rc::new(1);
                tokio::task::yield_now().await;
                drop(shared);
                Ok(())
            })
    };
}
