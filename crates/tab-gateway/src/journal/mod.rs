//! Getting stored messages onto their topics, and saying when one is there.

mod brake;
mod fees;
mod follower;
mod packer;
mod sighter;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use brake::Brake;
pub(crate) use fees::Fees;
pub(crate) use follower::{Follower, topic_cursor};
pub(crate) use packer::Packer;
pub(crate) use sighter::note_lost_places;
use tab_core::words::Publish;
use tab_core::{TabId, Timestamp};
use tab_ledger::machine::Held;
use tab_ledger::{StoredMessage, Topic, Topics};
use tokio::sync::oneshot;

use crate::store::{Store, StoreResult, outbox};
use crate::{Code, Fault, Hedera, Host, LedgerClock, Vitals};
use tab_core::host::lock;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Past this many at once, messages stay in the outbox until the sweeper comes for them.
const MOST_IN_FLIGHT: usize = 20_000;
/// A message that has waited this long is taken to have lost the instance that was sending it.
const ORPHANED_AFTER: Duration = Duration::from_secs(15);
const SWEEP: u32 = 2000;
const MOST_CLEARED: usize = 10_000;

pub(crate) struct Journal {
    pub(crate) host: Host,
    pub(crate) store: Arc<dyn Store>,
    /// Where it publishes. With none, a message that is stored has gone as far as it will.
    pub(crate) hedera: Option<Hedera>,
    pub(crate) publish: Publish,
    pub(crate) clock: Arc<LedgerClock>,
    pub(crate) vitals: Arc<Vitals>,
    pub(crate) started: Timestamp,
    pub(crate) in_flight: Mutex<BTreeMap<(TabId, u64), Progress>>,
    /// The highest sequence number that a node has reported, which the mirror should soon show.
    pub(crate) reached: Mutex<Topics<u64>>,
    /// For each sealed tab that has spent lately, the `register` that is known to be public.
    pub(crate) cleared: Mutex<BTreeMap<TabId, u64>>,
    /// Whether something waits for the receipts that linger.
    pub(crate) is_hurried: AtomicBool,
}

pub(crate) enum Progress {
    Sending(Vec<oneshot::Sender<u64>>),
    /// It has this sequence number, which is being stored.
    Published(u64),
}

impl Journal {
    pub(crate) fn is_idle(&self) -> bool {
        lock(&self.in_flight).is_empty()
    }

    pub(crate) fn awaits(&self, stored: &StoredMessage) -> bool {
        self.hedera.is_some() && stored.seq.is_none()
    }

    /// Waits until a stored hold may be signed for, which must be by `latest`.
    pub(crate) async fn clear_to_sign(&self, held: &Held, latest: Timestamp, limit: Duration) -> Result<(), Fault> {
        let (tab, i, is_sealed) = (held.row.tab, held.awaits, held.seal.is_some());
        if self.hedera.is_some() && lock(&self.cleared).get(&tab) != Some(&i) {
            if self.published(tab, i, latest.since(self.host.now()).min(limit)).await.is_none() {
                let what = if is_sealed { "the tab's terms" } else { "the hold" };
                return Err(too_late(Code::ConsensusUnavailable, format_args!("{what} did not reach consensus")));
            }
            let mut cleared = lock(&self.cleared);
            if cleared.len() >= MOST_CLEARED {
                cleared.pop_first();
            }
            cleared.extend(is_sealed.then_some((tab, i)));
        }
        match self.host.now() <= latest {
            true => Ok(()),
            false if is_sealed => Err(too_late(Code::StoreUnavailable, "the hold was not stored")),
            false => Err(too_late(Code::ConsensusUnavailable, "the hold did not reach consensus")),
        }
    }

    /// Whether the settlement at `i` is public within `limit` and, in sealed books, all that it rests on.
    pub(crate) async fn clear_to_pay_out(&self, tab: TabId, i: u64, limit: Duration) -> bool {
        match self.publish.is_sealed() {
            true => self.hurry(limit, || async { outbox::has_any(&*self.store, tab, i).await }).await,
            false => self.published(tab, i, limit).await.is_some(),
        }
    }

    /// Whether all that has been stamped so far is public within `limit`.
    pub(crate) async fn flush_all(&self, limit: Duration) -> bool {
        let now = self.host.now();
        self.hurry(limit, || async { Ok(outbox::oldest(&*self.store).await?.is_some_and(|ts| ts <= now)) }).await
    }

    /// Lets no frame linger while `is_waiting` says so. The instance that runs the jobs must call it.
    async fn hurry<F: Future<Output = StoreResult<bool>>>(&self, limit: Duration, is_waiting: impl Fn() -> F) -> bool {
        let is_done = || async {
            let is_waiting = is_waiting().await.unwrap_or(true);
            self.is_hurried.fetch_or(is_waiting, Relaxed);
            (!is_waiting).then_some(())
        };
        self.host.poll(limit, is_done).await.is_some()
    }

    /// Sends what earlier runs and other instances left unpublished.
    pub(crate) async fn sweep(self: Arc<Self>) -> Result<(), Fault> {
        let before = self.started.max(self.host.now() - ORPHANED_AFTER);
        self.store.unpublished(before, SWEEP).await?.into_iter().for_each(|stored| self.publish(stored));
        Ok(())
    }

    /// Sends a stored message until it reaches consensus, unless this instance is already doing so.
    pub(crate) fn publish(self: &Arc<Self>, stored: StoredMessage) {
        let key = (stored.message.tab, stored.message.i);
        {
            let mut in_flight = lock(&self.in_flight);
            if in_flight.len() >= MOST_IN_FLIGHT || in_flight.contains_key(&key) {
                return;
            }
            in_flight.insert(key, Progress::Sending(Vec::new()));
        }
        let journal = Arc::clone(self);
        self.host.spawn(async move {
            let Some(hedera) = &journal.hedera else { return };
            let what = format!("message {} of tab {}", key.1, key.0);
            let seq = journal.submit(hedera, stored.message.body.topic(), stored.json.as_bytes(), &what).await;
            let waiting = lock(&journal.in_flight).insert(key, Progress::Published(seq));
            if let Some(Progress::Sending(waiting)) = waiting {
                waiting.into_iter().for_each(|waiter| _ = waiter.send(seq));
            }
            // If this is lost the message is sent again, and readers ignore the repeat.
            if let Err(error) = journal.store.mark_published(vec![(key.0, key.1..=key.1)], seq).await {
                tracing::warn!(%error, "cannot note that a message is published");
            }
            lock(&journal.in_flight).remove(&key);
        });
    }

    /// Sends bytes until they reach consensus, and gives their sequence number.
    async fn submit(&self, Hedera { publisher, topics, .. }: &Hedera, topic: Topic, bytes: &[u8], what: &str) -> u64 {
        let mut pause = FIRST_PAUSE;
        loop {
            let id = publisher.new_id();
            let submitted = publisher.submit_message(id, *topics.get(topic), bytes).await;
            self.vitals.note_submission(submitted.as_ref().err().map(ToString::to_string));
            match submitted {
                // A repeat is the receipt of whatever used the id before, which may be another message.
                Ok(receipt) if !receipt.repeat => {
                    self.clock.observe(id.valid_start);
                    let mut reached = lock(&self.reached);
                    *reached.get_mut(topic) = receipt.sequence.max(*reached.get(topic));
                    return receipt.sequence;
                }
                Ok(_) => {}
                Err(error) => tracing::warn!(%topic, what, %error, "cannot publish yet"),
            }
            self.host.sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// The sequence number of a stored message, if it reaches consensus within `limit`.
    pub(crate) async fn published(&self, tab: TabId, i: u64, limit: Duration) -> Option<u64> {
        self.hedera.as_ref()?;
        self.host
            .poll(limit, || async {
                let (waiter, sent) = oneshot::channel();
                match lock(&self.in_flight).get_mut(&(tab, i)) {
                    Some(Progress::Published(seq)) => return Some(*seq),
                    Some(Progress::Sending(waiting)) => {
                        waiting.retain(|waiter| !waiter.is_closed());
                        waiting.push(waiter);
                    }
                    None => drop(waiter),
                }
                match sent.await {
                    Ok(seq) => Some(seq),
                    Err(_) => self.store.sequence(tab, i).await.ok()?,
                }
            })
            .await
    }
}

fn too_late(code: Code, missed: impl std::fmt::Display) -> Fault {
    code.because(format!("{missed} in time, so nothing was signed; try again"))
}
