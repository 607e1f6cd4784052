use camel_runtime::prelude::*;

fn main() {
    let _ = route! {
        from("direct:in")
            .split(csv_records(columns = ["id", "id"])) {}
            .split(csv_records(columns = ["id"], numbers = ["total"])) {}
            .split(csv_records(delimiter = ";;", encoding = "ansi")) {}
            .unmarshal(csv(decimal = Komma))
            .unmarshal(yaml())
            .marshal(csv(numbers = ["total"]))
            .marshal("json")
    };
}
