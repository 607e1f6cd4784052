//! Messages are published in order, and one acknowledgement covers all that have been confirmed.

use std::sync::Arc;

use camel_runtime::BoxError;
use futures_util::StreamExt;
use lapin::message::Delivery;
use lapin::options::{
    BasicAckOptions, BasicConsumeOptions, BasicPublishOptions, BasicQosOptions,
    ConfirmSelectOptions,
};
use lapin::types::FieldTable;
use lapin::{Acker, Channel, Confirmation, Connection, ConnectionProperties};

use crate::brokers::{Job, PREFETCH, WINDOW};

async fn send_copy(
    delivery: lapin::Result<Delivery>,
    channel: &Channel,
    job: &Job,
) -> Result<Acker, BoxError> {
    let delivery = delivery?;
    let options = BasicPublishOptions { mandatory: true, immediate: false };
    let sent = channel
        .basic_publish(
            "".into(),
            job.output.as_str().into(),
            options,
            &delivery.data,
            delivery.properties,
        )
        .await?;
    if !matches!(sent.await?, Confirmation::Ack(None)) {
        return Err("the broker did not take a message".into());
    }
    job.note_forwarded();
    Ok(delivery.acker)
}

pub async fn forward(job: Arc<Job>) -> Result<(), BoxError> {
    let connect = || Connection::connect(&job.url, ConnectionProperties::default());
    let (reading, writing) = (connect().await?, connect().await?);
    let (input, output) = (reading.create_channel().await?, writing.create_channel().await?);
    output.confirm_select(ConfirmSelectOptions::default()).await?;
    input.basic_qos(PREFETCH.try_into()?, BasicQosOptions::default()).await?;
    let deliveries = input
        .basic_consume(
            job.input.as_str().into(),
            "bare".into(),
            BasicConsumeOptions::default(),
            FieldTable::default(),
        )
        .await?;
    let (confirmed, mut to_acknowledge) = tokio::sync::mpsc::unbounded_channel();
    let mut copies = deliveries
        .take(job.count.try_into()?)
        .map(|delivery| send_copy(delivery, &output, &job))
        .buffered(WINDOW);
    let sending = async move {
        while let Some(acker) = copies.next().await {
            confirmed.send(acker?)?;
        }
        Ok::<(), BoxError>(())
    };
    let acknowledging = async {
        let mut ackers: Vec<Acker> = Vec::new();
        while to_acknowledge.recv_many(&mut ackers, PREFETCH).await > 0 {
            ackers[ackers.len() - 1].ack(BasicAckOptions { multiple: true }).await?;
            ackers.clear();
        }
        Ok(())
    };
    tokio::try_join!(sending, acknowledging)?;
    // A quorum queue can drop the last acknowledgements of a channel that closes at once.
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    Ok(input.close(200, "".into()).await?)
}
