//! Where Camel keeps its keys. Nothing there is changed.

use camel_runtime::BoxError;
use camel_runtime::tokio_postgres::{self, NoTls};
use redis::AsyncCommands;

use crate::java;

pub async fn read(from: &str, name: &str) -> Result<Vec<String>, BoxError> {
    match from.split_once("://") {
        Some(("postgres" | "postgresql", _)) => from_jdbc(from, name).await,
        Some(_) => from_redis(from, name).await,
        None => from_export(from, name),
    }
}

async fn from_jdbc(url: &str, name: &str) -> Result<Vec<String>, BoxError> {
    let explain = |error: tokio_postgres::Error| {
        error.as_db_error().map_or(error.to_string(), ToString::to_string)
    };
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.map_err(explain)?;
    camel_runtime::tokio::spawn(connection);
    let rows = client
        .query("SELECT messageId FROM CAMEL_MESSAGEPROCESSED WHERE processorName = $1", &[&name])
        .await
        .map_err(explain)?;
    Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}

/// Camel has one repository that is a set under the name, and one with a string `NAME:KEY` for each key.
async fn from_redis(url: &str, name: &str) -> Result<Vec<String>, BoxError> {
    let mut server = redis::Client::open(url)?.get_multiplexed_async_connection().await?;
    let (mut keys, mut cursor, prefix) = (Vec::new(), 0_u64, format!("{name}:"));
    loop {
        let (next, found): (u64, Vec<Vec<u8>>) =
            redis::cmd("SCAN").arg(cursor).arg("COUNT").arg(1000).query_async(&mut server).await?;
        for (stored, text) in found.iter().filter_map(|stored| Some((stored, java::text(stored)?)))
        {
            keys.extend(text.strip_prefix(&prefix).map(str::to_owned));
            if text == name {
                let mut members = server.sscan::<_, Vec<u8>>(stored).await?;
                while let Some(member) = members.next_item().await {
                    keys.push(
                        java::text(&member?).ok_or("a key is neither UTF-8 nor a Java string")?,
                    );
                }
            }
        }
        if next == 0 {
            return Ok(keys);
        }
        cursor = next;
    }
}

fn from_export(path: &str, name: &str) -> Result<Vec<String>, BoxError> {
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let mut keys = Vec::new();
    for (index, line) in
        text.trim_start_matches('\u{feff}').lines().enumerate().filter(|(_, line)| !line.is_empty())
    {
        let (owner, key) = line
            .split_once('\t')
            .ok_or_else(|| format!("line {} of {path} has no tab", index + 1))?;
        keys.extend((owner == name).then(|| key.to_owned()));
    }
    Ok(keys)
}
