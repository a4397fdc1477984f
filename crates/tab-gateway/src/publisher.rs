//! Getting stored messages onto their topics.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::AccountId;
use tab_ledger::{Topic, Topics};
use tokio::sync::oneshot;

use crate::Gateway;
use crate::store::StoredMessage;
use crate::sync::lock;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Past this many at once, messages stay in the outbox until the sweeper comes for them.
const MOST_IN_FLIGHT: usize = 20_000;

#[derive(Default)]
pub(crate) struct Publisher {
    in_flight: Mutex<BTreeMap<(AccountId, u64), Progress>>,
    /// The highest sequence number that a node has reported, which the mirror should soon show.
    reached: Mutex<Topics<u64>>,
    shown: Mutex<Topics<u64>>,
}

enum Progress {
    Sending(Vec<oneshot::Sender<u64>>),
    /// It has this sequence number, which is being stored.
    Published(u64),
}

impl Publisher {
    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.in_flight).is_empty()
    }

    pub(crate) fn is_ahead_of_mirror(&self, topic: Topic) -> bool {
        let reached = *lock(&self.reached).get(topic);
        reached > *lock(&self.shown).get(topic)
    }

    pub(crate) fn mirror_showed(&self, topic: Topic, seq: u64) {
        *lock(&self.shown).get_mut(topic) = seq;
    }
}

impl Gateway {
    /// Sends a stored message until it reaches consensus, unless this instance is already doing so.
    pub(crate) fn publish(self: &Arc<Self>, stored: StoredMessage) {
        let key = (stored.message.tab, stored.message.i);
        {
            let mut in_flight = lock(&self.publisher.in_flight);
            if in_flight.len() >= MOST_IN_FLIGHT || in_flight.contains_key(&key) {
                return;
            }
            in_flight.insert(key, Progress::Sending(Vec::new()));
        }
        self.spawn(|gateway| async move {
            let seq = gateway.submit(&stored).await;
            let waiting = lock(&gateway.publisher.in_flight).insert(key, Progress::Published(seq));
            if let Some(Progress::Sending(waiting)) = waiting {
                waiting.into_iter().for_each(|waiter| _ = waiter.send(seq));
            }
            // If this is lost the message is sent again, and readers ignore the repeat.
            if let Err(error) = gateway.parts.store.mark_published(key.0, key.1, seq).await {
                tracing::warn!(%error, "cannot note that a message is published");
            }
            lock(&gateway.publisher.in_flight).remove(&key);
        });
    }

    async fn submit(&self, StoredMessage { message, json, .. }: &StoredMessage) -> u64 {
        let (nodes, topic) = (&self.parts.nodes, message.body.topic());
        let mut pause = FIRST_PAUSE;
        loop {
            let id = nodes.new_id();
            let submitted = nodes.submit_message(id, *self.settings.topics.get(topic), json.as_bytes()).await;
            self.vitals.note_submission(submitted.as_ref().err().map(ToString::to_string));
            match submitted {
                // A repeat is the receipt of whatever used the id before, which may be another message.
                Ok(receipt) if !receipt.repeat => {
                    self.ledger_clock.observe(id.valid_start);
                    let mut reached = lock(&self.publisher.reached);
                    *reached.get_mut(topic) = receipt.sequence.max(*reached.get(topic));
                    return receipt.sequence;
                }
                Ok(_) => {}
                Err(error) => tracing::warn!(tab = %message.tab, i = message.i, %error, "cannot publish yet"),
            }
            self.sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// The sequence number of a stored message, if it reaches consensus within `limit`.
    pub(crate) async fn published(&self, tab: AccountId, i: u64, limit: Duration) -> Option<u64> {
        self.poll(limit, || async {
            let (waiter, sent) = oneshot::channel();
            match lock(&self.publisher.in_flight).get_mut(&(tab, i)) {
                Some(Progress::Published(seq)) => return Some(*seq),
                Some(Progress::Sending(waiting)) => {
                    waiting.retain(|waiter| !waiter.is_closed());
                    waiting.push(waiter);
                }
                None => drop(waiter),
            }
            match sent.await {
                Ok(seq) => Some(seq),
                Err(_) => self.parts.store.sequence(tab, i).await.ok()?,
            }
        })
        .await
    }
}
