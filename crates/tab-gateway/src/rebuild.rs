//! Restoring a lost or outdated database from the topics and the mirror.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tab_core::{AccountId, Timestamp};
use tab_hedera::mirror::{Pager, TopicMessage};
use tab_ledger::{Body, Merge, Message, Register, Topic};

use crate::admin::root_claim;
use crate::books::Needs;
use crate::jobs::For;
use crate::store::{JOBS_LEASE, PaymentKey, StoredMessage};
use crate::{Code, Fault, Gateway, Parts, Settings};

/// How many messages are stored together.
const BATCH: usize = 5000;
const MIRROR_WAIT: Duration = Duration::from_secs(60);
/// Long enough for the lease of a gateway that was killed to run out.
const LEASE_WAIT: Duration = Duration::from_secs(8);

/// What a rebuild found.
#[derive(Clone, Debug, Default)]
pub struct Rebuilt {
    /// The tabs on the topics.
    pub tabs: Vec<AccountId>,
    /// How many messages they have.
    pub messages: u64,
    /// The places, as tab and `i`, of messages that were lost before they were published. Each now holds an empty `register`.
    pub filled: Vec<(AccountId, u64)>,
}

/// One topic, a page at a time.
struct Reader {
    pages: Pager<TopicMessage>,
    page: VecDeque<TopicMessage>,
}

/// The next message of any topic in consensus order, in which few wait behind a gap.
async fn earliest(readers: &mut [Reader]) -> Result<Option<TopicMessage>, Fault> {
    for reader in readers.iter_mut().filter(|reader| reader.page.is_empty()) {
        reader.page = reader.pages.next_page().await?.unwrap_or_default().into();
    }
    let fronts = readers.iter_mut().filter_map(|reader| Some((reader.page.front()?.consensus, reader)));
    Ok(fronts.min_by_key(|(consensus, _)| *consensus).and_then(|(_, reader)| reader.page.pop_front()))
}

fn unusable(what: impl std::fmt::Display) -> Fault {
    Code::Internal.because(format!("the topics cannot be replayed: {what}; `tab verify` says more"))
}

#[derive(Default)]
struct Replay {
    merges: BTreeMap<AccountId, Merge<StoredMessage>>,
    ready: BTreeMap<AccountId, Vec<StoredMessage>>,
    messages: u64,
}

impl Replay {
    fn push(&mut self, stored: StoredMessage) -> Result<(), Fault> {
        let (tab, i, bytes) = (stored.message.tab, stored.message.i, stored.json.clone());
        let merge = self.merges.entry(tab).or_default();
        merge.push(i, bytes.as_bytes(), stored).map_err(|fork| unusable(format_args!("in tab {tab}, {fork}")))?;
        while let Some(next) = merge.pop() {
            self.ready.entry(tab).or_default().push(next);
            self.messages += 1;
        }
        Ok(())
    }
}

impl Gateway {
    /// Adds to the store every published message that it lacks, then catches up with the float's transfers.
    ///
    /// No gateway may be running on these topics. It can be repeated if it is interrupted.
    pub async fn rebuild(parts: Parts, settings: Settings) -> Result<Rebuilt, Fault> {
        let gateway = Self::new(parts, settings).await?;
        let rebuilt = gateway.refill().await;
        gateway.parts.store.close().await;
        rebuilt
    }

    /// Waits until no gateway runs on the store, and the mirror shows all that one did. Returns the mirror's time.
    pub(crate) async fn await_rest(&self) -> Result<Timestamp, Fault> {
        let (store, mirror, started) = (&self.parts.store, &self.parts.mirror, self.now());
        let is_alone =
            || async { store.is_leased(JOBS_LEASE, self.now()).await.is_ok_and(|leased| !leased).then_some(()) };
        let running = || Code::StoreUnavailable.because("a gateway is running on this database; stop it first");
        self.poll(LEASE_WAIT, is_alone).await.ok_or_else(running)?;
        let caught_up =
            self.poll(MIRROR_WAIT, || async { mirror.clock().await.ok().filter(|clock| *clock >= started) });
        caught_up.await.ok_or_else(|| Code::MirrorUnavailable.because("the mirror node is behind; try again"))
    }

    pub(crate) async fn refill(self: &Arc<Self>) -> Result<Rebuilt, Fault> {
        let (started, until) = (self.now(), self.await_rest().await?);
        let rebuilt = self.replay(until).await?;
        if self.catch_up_with_topics().await? > 0 {
            let sentence = "the topics have messages that differ from the database's, or a gateway is still publishing; \
                stop every gateway, move the database away, and rebuild again";
            return Err(Code::StoreUnavailable.because(sentence));
        }
        self.begin_reading_float(started).await?;
        self.ledger_clock.observe(self.parts.mirror.clock().await?);
        self.read_float(until, For::Caller).await?;
        self.reconcile_due(For::Caller).await?;
        Ok(rebuilt)
    }

    async fn replay(self: &Arc<Self>, until: Timestamp) -> Result<Rebuilt, Fault> {
        let pages = |topic| self.parts.mirror.messages(*self.settings.topics.get(topic), 0, Some(until));
        let mut readers = Topic::ALL.map(|topic| Reader { pages: pages(topic), page: VecDeque::new() });
        let (mut replay, mut read) = (Replay::default(), 0);
        while let Some(row) = earliest(&mut readers).await? {
            let place = format!("message {} of topic {}", row.sequence, row.topic);
            let message = Message::decode(&row.message).map_err(|error| unusable(format_args!("{place}: {error}")))?;
            let json = String::from_utf8(row.message).map_err(|error| unusable(format_args!("{place}: {error}")))?;
            if read == 0 {
                self.begin_reading_float(message.ts).await?;
            }
            replay.push(StoredMessage { message, json, seq: Some(row.sequence), at: Some(row.consensus) })?;
            read += 1;
            if read % BATCH == 0 {
                self.restore(std::mem::take(&mut replay.ready)).await?;
            }
        }

        let (tabs, mut filled): (Vec<_>, _) = (replay.merges.keys().copied().collect(), Vec::new());
        for tab in &tabs {
            while let Some(filler) = self.filler(&replay, *tab)? {
                filled.push((*tab, filler.message.i));
                replay.push(filler)?;
            }
        }
        self.restore(replay.ready).await?;
        Ok(Rebuilt { tabs, messages: replay.messages, filled })
    }

    /// A message that changes nothing, for the first gap in a tab's book.
    ///
    /// No money is lost with a hold or a debit: an unpublished hold was never signed for, and the ledger brings a debit back.
    fn filler(&self, replay: &Replay, tab: AccountId) -> Result<Option<StoredMessage>, Fault> {
        let gap = replay.merges.get(&tab).and_then(|merge| Some((merge.next_i(), &merge.waiting().next()?.message)));
        let Some((i, next)) = gap else { return Ok(None) };
        if next.i - i > BATCH as u64 {
            return Err(unusable(format_args!("tab {tab} has no messages from i {i} to {}", next.i)));
        }
        let body = Body::Register(self.with_house_terms(Register::default()).into());
        let message = Message::new(tab, next.tok, i, next.ts, next.w, body);
        Ok(Some(StoredMessage { json: message.encode()?, message, seq: None, at: None }))
    }

    async fn restore(self: &Arc<Self>, ready: BTreeMap<AccountId, Vec<StoredMessage>>) -> Result<(), Fault> {
        let restoring = ready.into_iter().map(|(tab, messages)| self.restore_tab(tab, messages));
        futures_util::future::try_join_all(restoring).await.map(drop)
    }

    async fn restore_tab(self: &Arc<Self>, tab: AccountId, messages: Vec<StoredMessage>) -> Result<(), Fault> {
        let mut needs = Needs { opens: true, ..Needs::default() };
        for stored in &messages {
            match &stored.message.body {
                Body::Debit(debit) => needs.payments.push(PaymentKey::Out(debit.tx)),
                Body::Repair(repair) => needs.payments.push(PaymentKey::Out(repair.tx)),
                Body::Credit(credit) => needs.payments.push(PaymentKey::In(credit.tx)),
                Body::Register(register) => {
                    if let Some(root) = register.root {
                        self.parts.store.setting_or(&root_claim(root), &tab.to_string()).await?;
                    }
                }
                _ => {}
            }
        }
        self.change(tab, needs, move |draft| {
            let known = draft.book().last_i();
            messages.iter().filter(|stored| stored.message.i > known).try_for_each(|stored| {
                draft
                    .record(stored.clone())
                    .map_err(|fault| unusable(format_args!("tab {tab}, i {}: {fault}", stored.message.i)))
            })
        })
        .await
    }
}
