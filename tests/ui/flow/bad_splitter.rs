use camel_runtime::prelude::*;

fn main() {
    let _ = route! {
        from("direct:in")
            .split(line()) {}
            .split(",") {}
            .split(delimiter("")) {}
            .split(json_path("items")) {}
            .split(lines(max_length = "1 meg"), threads = 0) {}
            .split(lines(), collect = "array") {}
    };
}
