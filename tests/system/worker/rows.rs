use camel_runtime::prelude::*;

/// Notes each row of `jobs` that it is given, with its own `name`.
pub async fn poll(url: &str, name: &str) -> Result<(), BoxError> {
    let context = CamelContext::new();
    context.register_connection("postgres", PostgresStore::connect(url).await?)?;
    context.set_property("worker", name);
    context.add_route(route! {
        from("sql:jobs?key=id&query=SELECT id FROM jobs&on_consume=DELETE FROM jobs WHERE id = ${body.id}\
              &lease=2s&poll=20ms&prefetch=40")
            .threads(support::crash::AT_ONCE)
            .allow(poison_message)
            .sql("INSERT INTO delivered VALUES (${body.id}, ${properties:worker})")
            .delay("20ms")
    })?;
    Ok(context.run().await?)
}
