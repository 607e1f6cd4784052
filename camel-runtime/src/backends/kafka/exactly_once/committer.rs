//! The thread that turns the backlog into transactions. The client's calls for those block.

use std::collections::{BTreeMap, VecDeque};
use std::thread;
use std::time::Duration;

use parking_lot::MutexGuard;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::super::events::Client;
use super::super::offsets;
use super::super::producers::refusal_of;
use super::backlog::{Backlog, Finished, Origin};
use super::outputs::{Output, Refusal};
use super::pacing::Pacing;
use super::writer::{Blame, Failure, Writer};
use crate::BoxError;
use crate::backend::broker::SendFailure;
use crate::backend::catch_panic;

/// The wait before a transaction that was aborted is written again.
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Runs `member`, with the committer beside it if the source has a `writer`.
pub(in super::super) fn beside(
    client: &Client,
    writer: Option<Writer>,
    member: impl FnOnce() -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let Some((writer, backlog)) = writer.zip(client.context().shared.backlog.as_ref()) else {
        return member();
    };
    let commit = move || {
        let committer = Committer {
            client,
            backlog,
            writer,
            limit: usize::MAX,
            pacing: Pacing::default(),
            may_have_gap: false,
        };
        if let Err(error) = catch_panic(|| committer.run()).unwrap_or_else(|it| Err(it.into())) {
            backlog.note_failure(error.to_string());
        }
    };
    thread::scope(|scope| {
        thread::Builder::new().name("camel-kafka-commit".into()).spawn_scoped(scope, commit)?;
        let result = catch_panic(member);
        backlog.close();
        result?
    })
}

/// For the member's thread: takes each partition back to a record whose output was refused.
///
/// # Errors
/// If the member must end, so that another starts at the group's offsets.
pub(in super::super) fn tend(client: &Client) -> Result<(), BoxError> {
    let events = client.context();
    let Some(backlog) = &events.shared.backlog else { return Ok(()) };
    for (origin, offset) in backlog.take_rewinds()? {
        let mut assignment = events.assignment.lock();
        assignment.read_again(client, origin.id, offset)?;
        let mut only = TopicPartitionList::new();
        only.add_partition(&origin.topic, origin.number);
        offsets::note_stale(client, &mut assignment, &only);
    }
    Ok(())
}

struct Committer<'a> {
    client: &'a Client,
    backlog: &'a Backlog,
    writer: Writer,
    /// The most records in the next transaction. A failure lowers it, and each success doubles it.
    limit: usize,
    /// For the first record that is ready, once the broker has refused a batch of its outputs.
    pacing: Pacing,
    /// Whether a refused batch has used up sequence numbers. The client finds that out only when it next
    /// writes to that partition, and mends it by aborting.
    may_have_gap: bool,
}

impl Committer<'_> {
    fn run(mut self) -> Result<(), BoxError> {
        let Self { client, backlog, .. } = self;
        let mut ready = VecDeque::new();
        while backlog.fill(&client.context().shared, &mut ready) {
            let in_transaction = backlog.in_transaction.lock();
            let must_wait = self.commit_some(&mut ready)?;
            MutexGuard::unlock_fair(in_transaction);
            if must_wait {
                thread::sleep(RETRY_DELAY);
            }
        }
        Ok(())
    }

    /// Tries one transaction, and takes what it has committed out of `ready`. It returns whether the
    /// next should wait.
    fn commit_some(&mut self, ready: &mut VecDeque<Finished>) -> Result<bool, BoxError> {
        let events = self.client.context();
        // A member that has lost its place may have no generation, and the broker does not check
        // offsets that come with none.
        let generation = self.client.group_metadata().filter(|_| !self.client.assignment_lost());
        ready.retain(|finished| !finished.origin.is_given_up());
        let count = ready.len().min(self.limit);
        let records = &ready.make_contiguous()[..count];
        if records.is_empty() {
            return Ok(false);
        }
        let Some(generation) = generation else {
            self.backlog.note_abort(&KafkaError::ConsumerCommit(RDKafkaErrorCode::AssignmentLost));
            return Ok(true);
        };
        let positions = positions(records);
        let mut offsets = TopicPartitionList::new();
        for (origin, position) in &positions {
            offsets.add_partition_offset(
                &origin.topic,
                origin.number,
                Offset::Offset(*position),
            )?;
        }
        let outputs: Vec<&Output> = records.iter().flat_map(|it| &it.outputs).collect();
        let is_still_ours = || positions.iter().all(|(origin, _)| !origin.is_given_up());
        let Err(Failure { error, blame }) =
            self.writer.commit(&outputs, &self.pacing, is_still_ours, &offsets, &generation)?
        else {
            self.backlog.note_commit(&events.shared, &positions);
            events.note_commit_result(&Ok(()));
            ready.drain(..count);
            self.limit = self.limit.saturating_mul(2);
            self.pacing = Pacing::default();
            return Ok(false);
        };
        let Some((refusal, blame)) = refusal_of(&error).zip(blame) else {
            let is_gap =
                error.rdkafka_error_code() == Some(RDKafkaErrorCode::OutOfOrderSequenceNumber);
            if is_gap && std::mem::take(&mut self.may_have_gap) {
                return Ok(false);
            }
            self.backlog.note_abort(&error);
            if offsets::is_rebalance(&error) {
                return Ok(true);
            }
            events.count_refusal(&error);
            // It may have been too large to be written in time.
            self.limit = (count / 2).max(1);
            return Ok(true);
        };
        self.may_have_gap = true;
        let (Blame::Output(index) | Blame::Batch(index)) = blame;
        if count > 1 {
            self.limit = records_before(records, index).max(1);
            return Ok(false);
        }
        self.limit = 1;
        let may_be_anothers =
            matches!((blame, &refusal), (Blame::Batch(_), SendFailure::Message(_)));
        if !(may_be_anothers && self.pacing.narrow(&outputs, index, is_for_size(&error))) {
            self.pacing = Pacing::default();
            self.backlog.note_refusal(&records[0], Refusal::new(outputs[index], refusal));
        }
        Ok(false)
    }
}

fn is_for_size(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{MessageBatchTooLarge, MessageSizeTooLarge};
    matches!(error.rdkafka_error_code(), Some(MessageSizeTooLarge | MessageBatchTooLarge))
}

/// The offset that each partition reaches with these records.
fn positions(records: &[Finished]) -> Vec<(&Origin, i64)> {
    let runs = records.chunk_by(|first, next| first.origin.id == next.origin.id);
    let ends = runs.filter_map(<[Finished]>::last);
    let by_id: BTreeMap<_, _> =
        ends.map(|last| (last.origin.id, (&*last.origin, last.next_offset))).collect();
    by_id.into_values().collect()
}

/// How many of the records come before the one that has this output.
fn records_before(records: &[Finished], output: usize) -> usize {
    let mut outputs = 0;
    let is_before = |finished: &&Finished| {
        outputs += finished.outputs.len();
        outputs <= output
    };
    records.iter().take_while(is_before).count()
}
