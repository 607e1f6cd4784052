use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::sync::Arc;

use camel_runtime::BodyStream;
use camel_runtime::prelude::*;
use support::servers::S3;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::mpsc::UnboundedReceiver;

async fn connect(port: &str) -> Result<Arc<ObjectStoreClaimCheckRepository>, BoxError> {
    Ok(Arc::new(
        ObjectStoreClaimCheckRepository::connect(S3::bucket(port.parse()?), "processes").await?,
    ))
}

/// For each key that it is told, prints how many of 25 readers took the payload and how many found none.
pub async fn race(port: &str, mut keys: UnboundedReceiver<String>) -> Result<(), BoxError> {
    // The readers of one repository take turns, so there are several.
    let all = [connect(port).await?, connect(port).await?, connect(port).await?];
    println!("ready");
    while let Some(key) = keys.recv().await {
        let take = |reader: usize| {
            let (payloads, key) = (Arc::clone(&all[reader % all.len()]), key.clone());
            async move { payloads.get_and_remove(&key).await }
        };
        let taken = (0..25).map(take).collect::<tokio::task::JoinSet<_>>().join_all().await;
        let missed =
            taken.iter().filter(|taken| matches!(taken, Err(CamelError::RouteError(_)))).count();
        println!("{} {missed}", taken.iter().flatten().count());
    }
    Ok(())
}

async fn digest(mut reader: impl AsyncRead + Unpin) -> std::io::Result<(usize, u64)> {
    let (mut hasher, mut length, mut buffer) = (DefaultHasher::new(), 0, vec![0; 1 << 16]);
    while let read @ 1.. = reader.read(&mut buffer).await? {
        hasher.write(&buffer[..read]);
        length += read;
    }
    Ok((length, hasher.finish()))
}

/// Checks a file in and out, and prints whether it came back whole and the peak memory in KiB.
pub async fn round_trip(port: &str, mebibytes: &str) -> Result<(), BoxError> {
    let (mut file, mut block) = (tempfile::NamedTempFile::new()?, vec![0; 1 << 20]);
    fastrand::Rng::with_seed(1).fill(&mut block);
    for number in 0..mebibytes.parse::<u64>()? {
        block[..8].copy_from_slice(&number.to_be_bytes());
        file.write_all(&block)?;
    }
    let (context, path) = (CamelContext::new(), file.path().to_owned());
    context.register_claim_check_repository("s3", connect(port).await?)?;
    context.add_route(route! {
        from("direct:in")
            .claim_check(Set, "${exchangeId}", repository = "s3", min_size = "256KiB")
            .validate("${header.CamelClaimCheckTicket} == ${body}")
            .claim_check(GetAndRemove, ticket(), repository = "s3")
    })?;
    let producer = context.producer(endpoint!("direct:in"))?;
    context.start().await?;
    let sent = BodyStream::reopening(move || tokio::fs::File::open(path.clone()), 0);
    let Body::Stream(back) = producer.send(Message::new(sent.clone())).await?.input.body else {
        return Err("not a stream".into());
    };
    println!(
        "{}",
        back != sent && digest(back.open().await?).await? == digest(sent.open().await?).await?
    );
    let status = std::fs::read_to_string("/proc/self/status")?;
    drop(file);
    println!(
        "{}",
        status
            .split("VmHWM:")
            .nth(1)
            .and_then(|rest| rest.split_whitespace().next())
            .ok_or("no peak")?
    );
    Ok(())
}
