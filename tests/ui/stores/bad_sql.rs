use camel_runtime::prelude::*;

fn main() {
    let statement = "SELECT 1";
    let _: Route = route! {
        from("direct:in")
            .sql("SELECT * FROM orders WHERE name = '${body.name}'")
            .sql("SELECT * FROM orders_${header.year}")
            .sql("SELECT * FROM orders WHERE id = $1")
            .sql("SELECT * FROM orders WHERE id IN (${body.ids})")
            .sql("DELETE FROM lines; DELETE FROM orders")
            .sql("COMMIT")
            .sql("DELETE FROM orders", into = u64)
            .sql(statement)
            .to("sql:DELETE FROM orders")
            .transaction("postgres") { .idempotent_consumer(header("id")) { .log("new") } }
    };
    let _: Route = route! { from("sql:SELECT * FROM jobs") };
    let _: Route = route! { from("sql:jobs?key=id&query=SELECT * FROM jobs") };
    let _: Route = route! {
        from("sql:jobs?key=id&query=SELECT * FROM jobs LIMIT 10&on_consume=DELETE FROM jobs")
    };
}
