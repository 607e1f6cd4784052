//! The macros as users call them. Each passes `$crate` to its procedural macro, so that the output
//! works when this dependency is renamed.

/// Makes a [`Route`](crate::Route), checking it at compile time.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let route = route! {
///     from("seda:orders")
///         .route_id("orders")
///         .threads(10)
///         .idempotent_consumer(header("id")) {
///             .log(Info, "new order ${header.id}")
///             .to("log:accepted")
///         }
/// };
/// CamelContext::new().add_route(route)?;
/// # Ok::<(), CamelError>(())
/// ```
///
/// `docs/syntax.md` in the repository lists every step and option.
#[macro_export]
macro_rules! route {
    ($($route:tt)*) => {
        $crate::__private::route_macro! { $crate; $($route)* }
    };
}

/// Makes a fragment of a route: a [`Processor`](crate::Processor) that `.step(..)` places.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// fn stamp(origin: &str) -> impl Processor + use<> {
///     steps! {
///         .set_header("origin", constant(origin))
///         .set_header("seen", "${date:now:yyyy-MM-dd}")
///     }
/// }
///
/// let route = route! { from("direct:in").step(stamp("shop")).to("log:out") };
/// ```
#[macro_export]
macro_rules! steps {
    ($($steps:tt)*) => {
        $crate::__private::steps_macro! { $crate; $($steps)* }
    };
}

/// Makes an [`ErrorHandler`](crate::ErrorHandler) from `redelivery`, `on_exception` and
/// `dead_letter`, for routes to share. It takes the variables that it names by value, and they must
/// be `Clone`.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let policy = error_handler! { .redelivery(max = 5).dead_letter("log:dead") };
/// let orders = route! { from("seda:orders").error_handler(policy).to("log:orders") };
/// let refunds = route! { from("seda:refunds").error_handler(policy).to("log:refunds") };
/// ```
#[macro_export]
macro_rules! error_handler {
    ($($policy:tt)*) => {
        $crate::__private::error_handler_macro! { $crate; $($policy)* }
    };
}

/// Makes an endpoint from a URI, checking it at compile time. The value is `Clone`, and serves
/// `from`, `to` and [`producer`](crate::CamelContext::producer).
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let orders = endpoint!("seda:orders?size=100");
/// let context = CamelContext::new();
/// context.add_route(route! { from(orders.clone()).to("log:orders") })?;
/// let producer = context.producer(orders)?;
/// # Ok::<(), CamelError>(())
/// ```
#[macro_export]
macro_rules! endpoint {
    ($($uri:tt)*) => {
        $crate::__private::endpoint_macro! { $crate; $($uri)* }
    };
}

/// Makes a name or option for an endpoint's builder from text with `${..}` or `{{placeholders}}`,
/// checking it at compile time. A builder takes a plain string as it stands.
///
/// ```
/// use camel_runtime::{endpoint::Seda, prelude::*, template};
///
/// let queue = Seda::new(template!("orders-{{region}}")).size(template!("{{queue.size:100}}"));
/// ```
///
/// With `${..}` it is a [`Template`](crate::endpoint::Template), which fits where a URI may have
/// `${..}`, as in `File::new(folder).file_name(template!("${header.id}.txt"))`. Otherwise it is a
/// [`Setting`](crate::Setting), which fits any name or option.
// It is not in the prelude, because there it would clash with another crate's `template!`.
#[macro_export]
macro_rules! template {
    ($($text:tt)*) => {
        $crate::__private::template_macro! { $crate; $($text)* }
    };
}

/// Runs the steps in a doc example on one body, and checks the body that comes out.
#[doc(hidden)]
#[macro_export]
macro_rules! doc_route {
    ($sent:expr => $expected:expr, $($steps:tt)*) => {
        $crate::tokio::runtime::Runtime::new().unwrap().block_on(async {
            let context = $crate::CamelContext::new();
            context.add_route($crate::route! { from("direct:doc") $($steps)* }).unwrap();
            let producer = context.producer($crate::endpoint!("direct:doc")).unwrap();
            let sent = context.run_until(producer.send($crate::Message::new($sent))).await.unwrap();
            assert_eq!(sent.unwrap().input.body.to_text().unwrap(), $expected);
        });
    };
}
