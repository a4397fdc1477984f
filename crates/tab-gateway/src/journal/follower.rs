//! Reading our own topics back from the mirror, which alone knows consensus times.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join_all;
use tab_core::TopicId;
use tab_hedera::Mirror;
use tab_hedera::mirror::TopicMessage;
use tab_ledger::{MessageError, Posted, Topic, Topics};

use super::Journal;
use super::sighter::Sighter;
use crate::store::Store;
use crate::{Alerts, Code, Event, Fault, Host, Leases, Pause};
use tab_core::host::lock;

/// How often the topics are read when this instance expects nothing on them.
const IDLE: Duration = Duration::from_secs(2);
/// The pause after a read that found less than was expected.
const LAGGING: Duration = Duration::from_millis(150);
/// The same for a mirror that is always behind, where these reads would take much of the rate limit.
const FAR_BEHIND: Duration = Duration::from_secs(1);

/// The setting that has the number of the last message that was read.
pub(crate) fn topic_cursor(topic: Topic) -> String {
    format!("{topic} read to")
}

pub(crate) struct Follower {
    pub(crate) host: Host,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) mirror: Mirror,
    pub(crate) topics: Topics<TopicId>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) leases: Arc<Leases>,
    pub(crate) pause: Arc<Pause>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) shown: Mutex<Topics<u64>>,
}

impl Follower {
    /// Waits until there may be something new, and reads it.
    pub(crate) async fn follow_topics(self: Arc<Self>) -> Result<(), Fault> {
        let is_behind = || {
            let (reached, shown) = (*lock(&self.journal.reached), *lock(&self.shown));
            Topic::ALL.into_iter().any(|topic| reached.get(topic) > shown.get(topic))
        };
        let expected = async {
            while !is_behind() {
                self.host.sleep(Duration::from_millis(50)).await;
            }
        };
        self.host.within(IDLE, expected).await;
        self.catch_up().await?;
        if is_behind() {
            self.host.sleep(if self.journal.clock.mirror_lags() { FAR_BEHIND } else { LAGGING }).await;
        }
        Ok(())
    }

    /// Reads all three topics to their ends. Returns how many messages the store does not have.
    pub(crate) async fn catch_up(&self) -> Result<u64, Fault> {
        Ok(try_join_all(Topic::ALL.map(|topic| self.follow(topic))).await?.into_iter().sum())
    }

    /// Only the holder of our key can have sent it. The operator can resume past junk, but never past a later format.
    async fn stop_at(&self, topic: Topic, seq: u64, error: &MessageError) -> Result<(), Fault> {
        self.pause.set(true).await?;
        self.alerts.raise(Event::unreadable_message(topic, seq, error)).await?;
        match error {
            MessageError::Version(_) => {
                Err(Code::Internal.because(format!("message {seq} of the {topic} topic: {error}")))
            }
            MessageError::TooLarge(_) | MessageError::Malformed(_) | MessageError::Frame(_) => Ok(()),
        }
    }

    /// Notes where the store's messages are on a page. Returns how many others it has.
    async fn confirm(&self, topic: Topic, page: Vec<TopicMessage>) -> Result<u64, Fault> {
        let mut sighter = Sighter::new(&*self.store).await?;
        for row in page {
            match Posted::decode(&row.message) {
                Ok(posted) => sighter.take(posted, &row).await?,
                Err(error) => self.stop_at(topic, row.sequence, &error).await?,
            }
        }
        Ok(sighter.confirm().await?)
    }

    async fn follow(&self, topic: Topic) -> Result<u64, Fault> {
        let (store, cursor) = (&self.store, topic_cursor(topic));
        let after = store.setting(&cursor).await?.and_then(|seq| seq.parse().ok()).unwrap_or_default();
        *lock(&self.shown).get_mut(topic) = after;
        let mut pages = self.mirror.messages(*self.topics.get(topic), after, None);
        while let Some(page) = pages.next_page().await? {
            let last = page.last().map_or(after, |row| row.sequence);
            let unknown = self.confirm(topic, page).await?;
            // A database that is behind the topics would fork every book that it wrote to, so it must not start.
            if unknown > 0 && !self.leases.leads() {
                return Ok(unknown);
            }
            if unknown > 0 {
                // The books have forked, or another has the key. Either way no rule can be trusted to hold.
                self.pause.set(true).await?;
                self.alerts.raise(Event::unexplained_messages(topic, unknown, last)).await?;
            }
            store.set_setting(&cursor, &last.to_string()).await?;
            *lock(&self.shown).get_mut(topic) = last;
            if unknown > 0 {
                return Ok(unknown);
            }
        }
        Ok(0)
    }
}
