//! One queue of changes for each tab.
//!
//! Whatever queues up during one append is applied to one draft and shares the next, so many spends
//! of a tab are in flight at once. If another instance appended first, the changes run again on the
//! newer state. A change's result is given only once it is stored.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::AccountId;
use tab_ledger::Body;
use tokio::sync::oneshot;

use super::draft::{Draft, Fetched};
use super::snapshot::{Facts, TabState};
use crate::house::House;
use crate::jobs::For;
use crate::store::{Alert, Append, Appended, KeyHash, PaymentKey, Writes};
use crate::sync::lock;
use crate::{Code, Fault, Gateway};

const LARGEST_BATCH: usize = 512;
const MOST_CACHED_TABS: usize = 10_000;
/// After a lost race, the pause is a random part of a span that doubles from 1 ms to this. That is about 8 s in all.
const LONGEST_BACKOFF: Duration = Duration::from_millis(100);
const MOST_CONFLICTS: u32 = 160;

/// What a change needs beside the tab's snapshot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    pub(crate) key: Option<KeyHash>,
    pub(crate) payments: Vec<PaymentKey>,
    pub(crate) span: bool,
    /// It is a background job's work, to be stored only while this instance holds the lease.
    pub(crate) lease: bool,
    /// It may run on a tab that does not exist.
    pub(crate) opens: bool,
}

impl Needs {
    pub(crate) fn payment(key: PaymentKey) -> Self {
        Self { payments: vec![key], ..Self::default() }
    }

    pub(crate) fn span() -> Self {
        Self { span: true, ..Self::default() }
    }

    pub(crate) fn on_behalf(self, whose: For) -> Self {
        Self { lease: whose == For::Job, ..self }
    }
}

trait Change: Send {
    fn needs(&self) -> &Needs;
    /// Returns whether it succeeded, and keeps its result.
    fn run(&mut self, draft: &mut Draft) -> bool;
    fn finish(self: Box<Self>, stored: Result<(), Fault>);
}

struct Queued<F, T> {
    needs: Needs,
    change: F,
    result: Option<Result<T, Fault>>,
    caller: oneshot::Sender<Result<T, Fault>>,
}

impl<F: Fn(&mut Draft) -> Result<T, Fault> + Send, T: Send> Change for Queued<F, T> {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn run(&mut self, draft: &mut Draft) -> bool {
        let known = draft.exists() || self.needs.opens;
        self.result.insert(if known { (self.change)(draft) } else { Err(Fault::no_tab(draft.book().tab())) }).is_ok()
    }

    fn finish(self: Box<Self>, stored: Result<(), Fault>) {
        let Self { change, result, caller, .. } = *self;
        // The caller gets back sole ownership of whatever it shared with the function.
        drop(change);
        if let Some(answer) = stored.map_or_else(|fault| Some(Err(fault)), |()| result) {
            drop(caller.send(answer));
        }
    }
}

type Batch = Vec<Box<dyn Change>>;

#[derive(Default)]
pub(crate) struct Lanes(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    /// A tab is here while a task is working through its queue.
    busy: BTreeMap<AccountId, Batch>,
    idle: BTreeMap<AccountId, TabState>,
}

/// Ends a lane, and with it the callers' waits, if its task is dropped or panics.
struct Running<'a>(&'a Lanes, Option<AccountId>);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let abandoned = self.1.and_then(|tab| lock(&self.0.0).busy.remove(&tab));
        drop(abandoned);
    }
}

/// How one try at a batch ended.
enum Try {
    Stored(Box<TabState>),
    Stale,
    /// This change failed after it had changed the draft.
    Spoiled(usize),
    LeaseLost,
    /// The store said this of the house, and the changes must run again knowing it.
    Barred(House),
}

impl Gateway {
    /// Applies `change` to the tab's latest state, stores the result, and starts publishing its messages.
    ///
    /// `change` may run more than once, so it acts on the draft alone. If it fails, nothing of it is kept.
    pub(crate) async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        tab: AccountId,
        needs: Needs,
        change: impl Fn(&mut Draft) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let (caller, result) = oneshot::channel();
        let was_idle = {
            let mut queues = lock(&self.lanes.0);
            let was_idle = !queues.busy.contains_key(&tab);
            queues.busy.entry(tab).or_default().push(Box::new(Queued { needs, change, result: None, caller }));
            was_idle
        };
        if was_idle {
            self.spawn(|gateway| gateway.run_lane(tab));
        }
        result.await.map_err(|_| Code::StoreUnavailable.because("the gateway is stopping"))?
    }

    async fn run_lane(self: Arc<Self>, tab: AccountId) {
        let mut running = Running(&self.lanes, Some(tab));
        let mut state = lock(&self.lanes.0).idle.remove(&tab);
        loop {
            let batch: Batch = {
                let Queues { busy, idle } = &mut *lock(&self.lanes.0);
                let queue = busy.entry(tab).or_default();
                if queue.is_empty() {
                    busy.remove(&tab);
                    running.1 = None;
                    if idle.len() >= MOST_CACHED_TABS {
                        idle.pop_first();
                    }
                    idle.extend(state.filter(|state| state.version > 0).map(|state| (tab, state)));
                    return;
                }
                queue.drain(..queue.len().min(LARGEST_BATCH)).collect()
            };
            state = self.run_batch(tab, state, batch).await;
        }
    }

    async fn run_batch(
        self: &Arc<Self>,
        tab: AccountId,
        mut cached: Option<TabState>,
        mut batch: Batch,
    ) -> Option<TabState> {
        let (mut conflicts, mut house, mut facts) = (0, House::default(), Facts::default());
        let ended = loop {
            match self.try_batch(tab, cached.take(), &mut facts, house, &mut batch).await {
                Ok(Try::Stored(state)) => break Ok(*state),
                Ok(Try::Stale) if conflicts < MOST_CONFLICTS => {
                    self.back_off(conflicts).await;
                    conflicts += 1;
                }
                Ok(Try::Barred(known)) if conflicts < MOST_CONFLICTS => (conflicts, house) = (conflicts + 1, known),
                Ok(Try::Stale | Try::Barred(_)) => {
                    break Err(Code::StoreUnavailable.because("other gateways keep changing this tab; try again"));
                }
                Ok(Try::Spoiled(index)) => batch.remove(index).finish(Ok(())),
                Ok(Try::LeaseLost) => {
                    let lost = Code::StoreUnavailable.because("another instance has taken over the background jobs");
                    batch
                        .extract_if(.., |change| change.needs().lease)
                        .for_each(|change| change.finish(Err(lost.clone())));
                }
                Err(fault) => break Err(fault),
            }
        };
        batch.into_iter().for_each(|change| change.finish(ended.as_ref().map(drop).map_err(Fault::clone)));
        ended.ok()
    }

    /// The first conflict says only that the cache was old.
    async fn back_off(&self, conflicts: u32) {
        if let Some(lost) = conflicts.checked_sub(1) {
            let [part, ..] = self.parts.entropy.seed();
            let span = Duration::from_millis(2_u64.saturating_pow(lost)).min(LONGEST_BACKOFF);
            self.sleep(span * u32::from(part) / 256).await;
        }
    }

    /// Unless the batch is stored, `facts` is left with those that need not be loaded again.
    async fn try_batch(
        self: &Arc<Self>,
        tab: AccountId,
        cached: Option<TabState>,
        facts: &mut Facts,
        house: House,
        batch: &mut Batch,
    ) -> Result<Try, Fault> {
        let store = &*self.parts.store;
        let state = match cached {
            Some(state) => state,
            None => TabState::load(store, tab, std::mem::take(facts)).await?,
        };
        let through = state.snapshot.book.last_i();
        let needs: Vec<Needs> = batch.iter().map(|change| change.needs().clone()).collect();
        let mut draft = self.draft(state, house, &needs).await?;
        let spoiled = batch.iter_mut().position(|change| {
            let before = draft.changes;
            !change.run(&mut draft) && draft.changes != before
        });
        let Draft { mut state, writes, changes, house: House { gate, .. }, .. } = draft;

        let learned = writes.messages.iter().any(|stored| matches!(stored.message.body, Body::Fact(_)));

        // With nothing to append, only a look at the store shows that the answers came from its latest state.
        let lost = if spoiled.is_some() || changes == 0 {
            if store.version(tab).await? == state.version { spoiled.map(Try::Spoiled) } else { Some(Try::Stale) }
        } else {
            state.version += 1;
            let outbox: Vec<_> = writes.messages.iter().filter(|stored| stored.seq.is_none()).cloned().collect();
            let alerts = writes.alerts.clone();
            let fence = needs.iter().any(|needs| needs.lease).then(|| self.leases.instance.clone());
            let appended = store.append(Append { tab, row: state.row()?, fence, gate, writes }).await;
            self.vitals.note_append(appended.is_ok(), self.now());
            match appended? {
                Appended::Done => {
                    outbox.into_iter().for_each(|stored| self.publish(stored));
                    alerts.iter().for_each(Alert::log);
                    None
                }
                Appended::Conflict => Some(Try::Stale),
                Appended::LeaseLost => Some(Try::LeaseLost),
                Appended::Paused => Some(Try::Barred(House { paused: true, ..house })),
                Appended::OverLimit { elsewhere } => Some(Try::Barred(House { elsewhere, ..house })),
            }
        };
        let Some(lost) = lost else { return Ok(Try::Stored(state.into())) };
        if !learned {
            *facts = Facts { graph: state.graph, through };
        }
        Ok(lost)
    }

    async fn draft(&self, state: TabState, house: House, needs: &[Needs]) -> Result<Draft<'_>, Fault> {
        let (store, book) = (&self.parts.store, &state.snapshot.book);
        let now = self.now().max(book.last_ts());
        let mut fetched = Fetched::default();
        let payments: Vec<_> = needs.iter().flat_map(|needs| needs.payments.iter().copied()).collect();
        if !payments.is_empty() {
            fetched.payments = store.payments(payments).await?;
        }
        let keys: Vec<_> = needs.iter().filter_map(|needs| needs.key.clone()).collect();
        if !keys.is_empty() {
            fetched.attempts = store.attempts(book.tab(), keys, now).await?;
        }
        if needs.iter().any(|needs| needs.span) && state.snapshot.has_revenue(now) {
            fetched.span = store.span(book.tab(), book.terms().scored_windows(now)).await?;
        }
        Ok(Draft { gateway: self, now, state, fetched, writes: Writes::default(), house, changes: 0 })
    }
}
