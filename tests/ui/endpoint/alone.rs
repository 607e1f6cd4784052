use camel_runtime::prelude::*;

fn main() {
    let _ = endpoint!("sead:orders");
}
