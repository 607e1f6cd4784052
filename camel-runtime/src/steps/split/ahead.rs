//! Reading and parsing a stream in a task of its own, while the parts before it run.

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::CamelError;
use crate::engine::task::{BoxFuture, contain_panic};
use crate::format::{Part, Parts};

/// How many parsed chunks may wait for the route. Each is some 128 KiB, or one long line.
const READS_AHEAD: usize = 4;

pub(super) struct ReadAhead {
    reads: mpsc::Receiver<(Vec<Part>, Result<(), CamelError>)>,
    _reader: JoinSet<()>,
}

impl ReadAhead {
    pub(super) fn of(mut parts: Box<dyn Parts>) -> Self {
        let (sender, reads) = mpsc::channel(READS_AHEAD);
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            loop {
                let mut some = Vec::new();
                let read = contain_panic(parts.read_some(&mut some)).await;
                let is_last = some.is_empty() || read.is_err();
                if sender.send((some, read)).await.is_err() || is_last {
                    return;
                }
            }
        });
        Self { reads, _reader: reader }
    }
}

impl Parts for ReadAhead {
    fn read_some<'a>(
        &'a mut self,
        parts: &'a mut Vec<Part>,
    ) -> BoxFuture<'a, Result<(), CamelError>> {
        Box::pin(async {
            let (some, read) = self.reads.recv().await.ok_or(CamelError::Cancelled)?;
            *parts = some;
            read
        })
    }
}
