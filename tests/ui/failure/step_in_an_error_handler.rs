use camel_runtime::prelude::*;

fn main() {
    let _: ErrorHandler = error_handler! { .deadLetterChannel("log:dead").threads(2).redelivery() };
}
