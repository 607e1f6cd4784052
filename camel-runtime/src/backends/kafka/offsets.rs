//! Telling the client, and the group, how far each partition has got. These calls block.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::assignment::{Assignment, Partition};
use super::events::Client;

/// Each partition's offset, by topic and number.
pub(super) type Offsets = BTreeMap<(String, i32), i64>;

/// The entries of an answer that have an offset. It fails if any has an error.
pub(super) fn offsets_in(list: &TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for entry in list.elements() {
        entry.error()?;
        if let Offset::Offset(offset) = entry.offset() {
            offsets.insert((entry.topic().to_owned(), entry.partition()), offset);
        }
    }
    Ok(offsets)
}

/// Asks for the `Beginning` or the `End` of these partitions, with one request to each broker.
pub(super) fn look_up(
    client: &Client,
    partitions: &TopicPartitionList,
    edge: Offset,
    timeout: Duration,
) -> KafkaResult<TopicPartitionList> {
    let mut asked = partitions.clone();
    asked.set_all_offsets(edge)?;
    if asked.count() == 0 { Ok(asked) } else { client.offsets_for_times(asked, timeout) }
}

/// Whether a commit failed only because the group is changing its members.
pub(super) fn is_rebalance(error: &KafkaError) -> bool {
    matches!(
        error.rdkafka_error_code(),
        Some(
            Code::RebalanceInProgress
                | Code::IllegalGeneration
                | Code::UnknownMemberId
                | Code::StaleMemberEpoch
                | Code::AssignmentLost
        )
    )
}

/// Calls `note` with how far the client has read each partition.
fn for_each_read(
    client: &Client,
    assignment: &mut Assignment,
    mut note: impl FnMut(&mut Partition, i64),
) {
    let Ok(read) = client.position().and_then(|list| offsets_in(&list)) else { return };
    for partition in &mut assignment.partitions {
        if let Some(offset) = read.get(&(partition.topic.to_string(), partition.number)) {
            note(partition, *offset);
        }
    }
}

/// Remembers what the client claims to have read of partitions that it has just been given.
pub(super) fn note_stale(client: &Client, assignment: &mut Assignment, new: &TopicPartitionList) {
    for_each_read(client, assignment, |partition, offset| {
        if partition.is_in(new) {
            partition.stale_offset = Some(offset);
        }
    });
}

/// Moves past the markers of transactions and aborted records, which the client reads in silence.
/// Only this thread polls, so every record before the client's position is in the tracker.
pub(super) fn pass_markers(client: &Client, assignment: &mut Assignment) {
    let shared = &client.context().shared;
    for_each_read(client, assignment, |partition, offset| {
        if partition.stale_offset != Some(offset) {
            partition.stale_offset = None;
            shared.with_tracker(|tracker| tracker.skip_to(partition.id, offset));
        }
    });
}

/// Stores each partition's position in the client, which commits it on a timer, at a rebalance and
/// when it closes.
pub(super) fn store_positions(client: &Client, assignment: &mut Assignment) {
    let events = client.context();
    for partition in &mut assignment.partitions {
        let position = events.shared.with_tracker(|tracker| tracker.position(partition.id));
        let Some(position) = position.filter(|_| position != partition.stored) else { continue };
        partition.has_gone_back |= match partition.stored.replace(position) {
            Some(before) => before > position,
            None => events.has_reset.load(SeqCst),
        };
        // This fails only if the partition is no longer ours.
        _ = store(client, partition, position);
    }
}

fn store(client: &Client, partition: &Partition, position: i64) -> KafkaResult<()> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(position))?;
    client.store_offsets(&list)
}

/// Commits at once what cannot be left to the timer: a position that has gone back, since the
/// client's own commits only move forwards, and one that a full partition is waiting for.
pub(super) fn commit_what_is_urgent(client: &Client, assignment: &mut Assignment) {
    let shared = &client.context().shared;
    if shared.backlog.is_some() {
        return;
    }
    for partition in &mut assignment.partitions {
        let is_awaited = shared.with_tracker(|tracker| tracker.awaits_commit(partition.id));
        if let Some(position) = partition.stored.filter(|_| is_awaited || partition.has_gone_back) {
            let committed = commit(client, &[(partition, position)]);
            client.context().note_commit_result(&committed);
            if committed.is_err() {
                return;
            }
            partition.has_gone_back = false;
        }
    }
}

/// Commits every position that the group is not known to have.
pub(super) fn commit_all(client: &Client, assignment: &Assignment) -> KafkaResult<()> {
    let shared = &client.context().shared;
    if let Some(backlog) = &shared.backlog {
        return backlog.await_commit(shared, &assignment.ids(|_| true));
    }
    let mut by_topic = BTreeMap::<&str, Vec<_>>::new();
    for partition in &assignment.partitions {
        if let Some(position) = shared.with_tracker(|tracker| tracker.uncommitted(partition.id)) {
            by_topic.entry(&partition.topic).or_default().push((partition, position));
        }
    }
    by_topic.values().map(|positions| commit(client, positions)).fold(Ok(()), Result::and)
}

/// Sets the offsets of a topic's partitions to zero, in the client and in the group.
pub(super) fn rewind(client: &Client, partitions: &[Partition]) -> KafkaResult<()> {
    let positions: Vec<_> = partitions.iter().map(|partition| (partition, 0)).collect();
    for partition in partitions {
        _ = store(client, partition, 0);
    }
    if positions.is_empty() { Ok(()) } else { commit(client, &positions) }
}

pub(super) fn commit_zero(client: &Client, topic: &str, number: i32) -> KafkaResult<()> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, number, Offset::Offset(0))?;
    client.commit(&list, CommitMode::Sync)
}

/// The partitions must be of one topic, since a commit that fails for only some returns no error.
fn commit(client: &Client, positions: &[(&Partition, i64)]) -> KafkaResult<()> {
    let mut list = TopicPartitionList::new();
    for (partition, position) in positions {
        list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(*position))?;
    }
    client.commit(&list, CommitMode::Sync)?;
    for (partition, position) in positions {
        client
            .context()
            .shared
            .with_tracker(|tracker| tracker.note_commit(partition.id, *position));
    }
    Ok(())
}

/// Commits `ends` as the offsets of a new group. The client's own `latest` commits nothing, so it
/// would skip records again at each restart or rebalance. A group with any offset in these topics is
/// not new: a partition without one was added later, and is read whole.
pub(super) fn start_new_group_at(client: &Client, ends: &TopicPartitionList) -> KafkaResult<()> {
    let timeout = client.context().shared.config.settings.timeout;
    let is_new = offsets_in(&client.committed_offsets(ends.clone(), timeout)?)?.is_empty();
    if is_new { client.commit(ends, CommitMode::Sync) } else { Ok(()) }
}
