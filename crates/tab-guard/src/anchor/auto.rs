//! Anchoring on a schedule.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tab_core::host::Clock;
use tab_core::text::excerpt;
use tab_x402::system::System;

use super::AnchorSink;
use crate::error::contained;
use crate::{Error, Head, Kind, Record, Recorder, Result};

const LONGEST_POLL: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

type Observer = dyn Fn(Result<&Record, &Error>) + Send + Sync;

/// Commits a log's head every so many decisions or so much time, whichever comes first.
///
/// It only reads the recorder's head and adds a note of each anchor, so a slow or failing sink holds up no payment.
pub struct AutoAnchor {
    recorder: Arc<dyn Recorder>,
    sink: Arc<dyn AnchorSink>,
    every_decisions: u64,
    every: Duration,
    clock: Arc<dyn Clock>,
    observer: Box<Observer>,
}

/// An [`AutoAnchor`] at work. Dropping it stops the work.
#[must_use = "anchoring stops when this is dropped"]
pub struct Running(tokio::task::JoinHandle<Infallible>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl AutoAnchor {
    /// The default of [`every_decisions`](Self::every_decisions).
    pub const EVERY_DECISIONS: u64 = 50;
    /// The default of [`every`](Self::every).
    pub const EVERY: Duration = Duration::from_secs(300);

    /// Anchors `recorder` in `sink`, every 50 decisions or 5 minutes.
    pub fn new(recorder: Arc<dyn Recorder>, sink: Arc<dyn AnchorSink>) -> Self {
        let (every_decisions, every) = (Self::EVERY_DECISIONS, Self::EVERY);
        Self { recorder, sink, every_decisions, every, clock: Arc::new(System), observer: Box::new(|_| {}) }
    }

    /// Anchors once this many decisions are waiting.
    #[must_use]
    pub fn every_decisions(self, every_decisions: u64) -> Self {
        Self { every_decisions, ..self }
    }

    /// Anchors this long after the last anchor, if a decision is waiting.
    #[must_use]
    pub fn every(self, every: Duration) -> Self {
        Self { every, ..self }
    }

    /// Waits on `clock`. The default one needs a Tokio runtime.
    #[must_use]
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Tells `observer` of each anchor's record, and of each failure.
    #[must_use]
    pub fn observe(self, observer: impl Fn(Result<&Record, &Error>) + Send + Sync + 'static) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Commits the head now and returns the log's note of it, or `None` if the log is empty.
    pub async fn anchor_now(&self) -> Result<Option<Record>> {
        let head = contained(|| self.recorder.head()).await?;
        if head.count == 0 { Ok(None) } else { self.commit(head).await.map(Some) }
    }

    /// Runs on the current Tokio runtime, until the result is dropped.
    pub fn start(self) -> Running {
        Running(tokio::spawn(self.run()))
    }

    /// Runs until the future is dropped. A failed anchor is tried again, after pauses that grow to a minute.
    pub async fn run(self) -> Infallible {
        let poll = self.every.clamp(Duration::from_millis(10), LONGEST_POLL);
        let (mut covered, mut waited, mut retry) = (Head::default(), Duration::ZERO, poll);
        loop {
            let pause = match self.tick(&mut covered, &mut waited).await {
                Ok(()) => {
                    retry = poll;
                    poll
                }
                Err(error) => {
                    (self.observer)(Err(&error));
                    retry = (retry * 2).min(LONGEST_RETRY);
                    retry
                }
            };
            self.clock.sleep(pause).await;
            waited += pause;
        }
    }

    async fn tick(&self, covered: &mut Head, waited: &mut Duration) -> Result<()> {
        let head = contained(|| self.recorder.head()).await?;
        if head.decided <= head.anchored.max(covered.count) {
            *covered = head;
            return Ok(());
        }
        // The log may have been anchored before this process began, or by another one.
        let waiting = head.decisions.saturating_sub(covered.decisions).min(head.decided - head.anchored);
        if waiting >= self.every_decisions || *waited >= self.every {
            (self.observer)(Ok(&self.commit(head).await?));
            (*covered, *waited) = (head, Duration::ZERO);
        }
        Ok(())
    }

    async fn commit(&self, head: Head) -> Result<Record> {
        let transaction = contained(|| self.sink.anchor(head.hash, head.count)).await?;
        let note = Record {
            kind: Kind::Anchor,
            head: Some(head.hash),
            count: Some(head.count),
            sink: self.sink.place(),
            tx_hash: Some(excerpt(&transaction)),
            ..Record::default()
        };
        contained(|| self.recorder.record(note.into())).await
    }
}
