use camel_runtime::prelude::*;

fn main() {
    let name = "${header.id}";
    let _ = endpoint::File::new("out").file_name(camel_runtime::template!("${haeder.id}.txt"));
    let _ = endpoint::File::new("out").file_name(camel_runtime::template!(name));
    let _ = endpoint::Seda::new(camel_runtime::template!("{{queue"));
}
