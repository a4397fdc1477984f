//! Publishing the receipts of sealed books in frames, and the transfers that were booked as lost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tab_ledger::export::Stray;
use tab_ledger::frame::{self, Frame};
use tab_ledger::machine::Error;
use tab_ledger::{Posted, Topic};

use super::Journal;
use crate::store::outbox;
use crate::{Fault, Hedera};

/// The most receipts in a round. With 3 s of consensus, that keeps up with 5,000 spends a second.
const ROUND: u32 = 32_768;
const FRAMES_AT_ONCE: usize = 1024;
const LOST_AT_ONCE: u32 = 100;

pub(crate) struct Packer {
    pub(crate) journal: Arc<Journal>,
    pub(crate) hedera: Hedera,
    pub(crate) window: u64,
    /// How long a receipt waits for its frame to fill.
    pub(crate) linger: Duration,
}

impl Packer {
    /// Sends every full frame, and the last if it has lingered. A round ends only when all of those are public.
    pub(crate) async fn send_due(self: Arc<Self>) -> Result<(), Fault> {
        let Journal { store, clock, is_hurried, .. } = &*self.journal;
        let (is_hurried, now) = (is_hurried.swap(false, Relaxed), clock.now());
        let mut frames = frame::pack(outbox::unframed(&**store, ROUND).await?, self.window).map_err(Error::from)?;
        frames.pop_if(|last| !is_hurried && now.later() < last.oldest + self.linger);
        let sent: Vec<_> = frames.into_iter().map(|frame| self.send(frame)).collect();
        stream::iter(sent).buffer_unordered(FRAMES_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    /// If the note is lost the receipts are sent again, and readers ignore the repeats.
    async fn send(&self, Frame { bytes, runs, .. }: Frame) -> Result<(), Fault> {
        let seq = self.journal.submit(&self.hedera, Topic::Receipts, &bytes, "a frame").await;
        Ok(self.journal.store.mark_published(runs, seq).await?)
    }

    pub(crate) async fn send_lost(self: Arc<Self>) -> Result<(), Fault> {
        let send = async |stray: Stray| {
            let json = Posted::lost(stray).map_err(Error::from)?;
            self.journal.submit(&self.hedera, Topic::Settlements, json.as_bytes(), "a lost transfer").await;
            Ok(outbox::mark_lost(&*self.journal.store, stray.tx).await.map(drop)?)
        };
        join_all(self.journal.store.strays(true, None, LOST_AT_ONCE).await?.into_iter().map(send))
            .await
            .into_iter()
            .collect()
    }
}
