//! Telling the client, and the group, how far each partition has got. These calls block.

use std::collections::HashMap;

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use super::member::{Client, Shared};
use super::tracker::OffsetTracker;

fn position_list(
    shared: &Shared,
    partition: i32,
    position: i64,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&shared.config.topic, partition, Offset::Offset(position))
        .map(|()| list)
}

/// Stores each partition's position in the client, which commits it on a timer, at a rebalance and
/// when it closes.
pub(super) fn store_positions(client: &Client, shared: &Shared) {
    for (partition, position, may_have_gone_back) in
        shared.with_tracker(OffsetTracker::new_positions)
    {
        // These fail only if the partition is no longer ours.
        let Ok(list) = position_list(shared, partition, position) else { continue };
        // The client's automatic commit only moves forwards, which is wrong after a log has been
        // truncated.
        if client.store_offsets(&list).is_ok() && may_have_gone_back {
            _ = client.commit(&list, CommitMode::Async);
        }
    }
}

/// Commits, synchronously, the positions that exchanges are waiting for. It is used while the
/// thread is not polling, and so would not hear of automatic commits.
pub(super) fn commit_what_is_awaited(client: &Client, shared: &Shared) {
    // Each partition is committed alone, since a commit that fails for only some partitions returns
    // no error.
    for (partition, position) in shared.with_tracker(|tracker| tracker.awaited_commits()) {
        if position_list(shared, partition, position)
            .and_then(|list| client.commit(&list, CommitMode::Sync))
            .is_ok()
        {
            shared.with_tracker(|tracker| tracker.note_commit(partition, position));
        }
    }
}

pub(super) fn ends(client: &Client, shared: &Shared) -> KafkaResult<HashMap<i32, i64>> {
    let topic = shared.config.topic.as_str();
    let timeout = shared.config.settings.timeout;
    let metadata = client.fetch_metadata(Some(topic), timeout)?;
    let partitions =
        metadata.topics().iter().flat_map(rdkafka::metadata::MetadataTopic::partitions);
    partitions
        .map(|partition| {
            Ok((partition.id(), client.fetch_watermarks(topic, partition.id(), timeout)?.1))
        })
        .collect()
}

/// Commits `ends` as the offsets of a new group. The client's own `latest` commits nothing, so it
/// would skip records again at each restart or rebalance. A group with any offset in the topic is
/// not new: a partition without one was added later, and is read whole.
pub(super) fn start_new_group_at(
    ends: &HashMap<i32, i64>,
    client: &Client,
    shared: &Shared,
) -> KafkaResult<()> {
    let mut all = TopicPartitionList::new();
    for (partition, end) in ends {
        all.add_partition_offset(&shared.config.topic, *partition, Offset::Offset(*end))?;
    }
    let committed = client.committed_offsets(all.clone(), shared.config.settings.timeout)?;
    let is_new = committed
        .elements()
        .iter()
        .all(|entry| entry.error().is_ok() && entry.offset() == Offset::Invalid);
    if is_new { client.commit(&all, CommitMode::Sync) } else { Ok(()) }
}
