//! Restoring a lost or outdated database from the topics and the mirror, and moving to another.

mod replay;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, try_join_all};
use tab_client::Order;
use tab_core::TabId;
use tab_core::chain::Tip;
use tab_ledger::machine::{Amend, State};
use tab_ledger::{Topic, Topics};
use tab_scoring::model::ROOT_HOPS;

pub use self::replay::Rebuilt;
use self::replay::replay;
use crate::leases::is_in_use;
use crate::store::{RESTORED, Slice, Store, StoreError, carry};
use crate::{Actor, Code, Fault, Follower, Gateway, Hedera, Parts, Settings};

const TABS_AT_ONCE: u32 = 100;
const MIRROR_WAIT: Duration = Duration::from_secs(60);

/// Adds to the store every published message that it lacks, then catches up with the float's transfers.
///
/// No gateway may be running on these topics. It can be repeated if it is interrupted.
pub async fn rebuild(parts: Parts, settings: Settings) -> Result<Rebuilt, Fault> {
    let gateway = Gateway::open(parts, settings).await?;
    let rebuilt = refill(&gateway, true).await;
    gateway.books.store.close().await;
    rebuilt
}

/// Rebuilds the store of `new`, then copies from that of `old` what the topics lack, from secrets to purchases.
pub async fn move_store(old: Parts, new: Parts, settings: Settings) -> Result<Rebuilt, Fault> {
    let (old, new) = (Gateway::open(old, settings.clone()).await?, Gateway::open(new, settings).await?);
    await_rest(&old).await?;
    await_mirror(&old).await?;
    let is_behind = follower(&old)?.catch_up().await? > 0;
    // A sale in flight is on no topic, so it would never be credited.
    let totals = old.books.store.totals().await?;
    if totals.unpublished + totals.unresolved > 0 {
        return Err(Code::StoreUnavailable.because(format!(
            "the old database has work in flight (unpublished messages: {}, unresolved payments: {}); \
                 run a gateway on it, paused, until /metrics shows none",
            totals.unpublished, totals.unresolved
        )));
    }

    let (rebuilt, mut after) = (refill(&new, is_behind).await?, None);
    let stores = [&*old.books.store, &*new.books.store];
    carry::operators(stores).await?;
    new.admin.set_paused(old.monitor.pause.is_on().await?).await?;
    loop {
        let rows = old.books.store.tabs(Slice { after, order: Order::Asc, limit: TABS_AT_ONCE }).await?;
        let tabs =
            rows.iter().map(|row| State::read(&row.state)).collect::<Result<Vec<_>, _>>().map_err(StoreError::from)?;
        let Some(last) = tabs.last() else { break };
        after = Some(last.book.tab());
        try_join_all(tabs.into_iter().map(|tab| adopt(&new, tab, stores, is_behind))).await?;
    }
    if is_behind {
        tracing::warn!(
            "the old database lacks messages that the topics have, so its keys and purchases were left behind"
        );
    }
    join(old.books.store.close(), new.books.store.close()).await;
    Ok(rebuilt)
}

/// The rows of a database that is behind would not add up to the books. A tab that has a token was moved before.
async fn adopt(new: &Gateway, old: State, stores: [&dyn Store; 2], is_behind: bool) -> Result<(), Fault> {
    let tab = old.book.tab();
    if !is_behind && new.books.look(tab, |tab, _| Ok(tab.secrets.token.is_none())).await? {
        carry::tab(stores, tab).await?;
    }
    new.books.run(tab, Actor::Caller, Amend::Adopt(old.into())).await.map(drop)
}

fn follower(gateway: &Gateway) -> Result<&Follower, Fault> {
    let sentence = "books that are never published have no topics to be rebuilt from; restore a `tab backup` instead";
    gateway.follower.as_deref().ok_or_else(|| Code::BadRequest.because(sentence))
}

/// Waits until no gateway runs on the store.
async fn await_rest(gateway @ Gateway { books, .. }: &Gateway) -> Result<(), Fault> {
    follower(gateway)?;
    match is_in_use(&*books.store, &*books.host.clock).await? {
        true => Err(Code::StoreUnavailable.because("a gateway is running on this database; stop it first")),
        false => Ok(()),
    }
}

/// Waits until the mirror says that it has reached the present.
async fn await_mirror(Gateway { books, reconciler, .. }: &Gateway) -> Result<Tip, Fault> {
    let started = books.host.now();
    let caught_up = || async { reconciler.chains.tip().await.ok().filter(|tip| tip.time >= started) };
    let behind = || Code::MirrorUnavailable.because("the mirror node is behind; try again");
    books.host.poll(MIRROR_WAIT, caught_up).await.ok_or_else(behind)
}

/// By the nodes, since the replica of a mirror that lists the messages can be behind the one that gave the time.
async fn topic_lengths(gateway: &Gateway) -> Result<Topics<u64>, Fault> {
    let mut lengths = Topics::default();
    if let Some(Hedera { publisher, topics, .. }) = &gateway.monitor.hedera {
        for topic in Topic::ALL {
            *lengths.get_mut(topic) = publisher.topic_length(*topics.get(topic)).await.map_err(|error| {
                Code::ConsensusUnavailable.because(format!("asking how long the {topic} topic is: {error}"))
            })?;
        }
    }
    Ok(lengths)
}

/// A tab's opening can be public, and the facts about its funders lost. The ledger still has them.
async fn retrace(Gateway { books, admin, .. }: &Gateway, tab: TabId) -> Result<(), Fault> {
    let Some((home, account)) = admin.home.as_ref().zip(tab.account()) else { return Ok(()) };
    if books.look(tab, move |tab, _| Ok(tab.graph.root(account).is_none())).await? {
        books.run(tab, Actor::Caller, Amend::Retrace(home.tracer.trace(account, ROOT_HOPS).await?)).await?;
    }
    Ok(())
}

/// Sealed books that `may_lack` a tail that was never published start paused, as a backup does.
async fn refill(gateway: &Arc<Gateway>, may_lack: bool) -> Result<Rebuilt, Fault> {
    let started = gateway.books.host.now();
    await_rest(gateway).await?;
    let (lengths, until) = (topic_lengths(gateway).await?, await_mirror(gateway).await?);
    if may_lack && gateway.settings.publish.is_sealed() {
        gateway.books.store.set_setting(RESTORED, "true").await?;
    }
    let rebuilt = replay(gateway, follower(gateway)?, lengths, until.time).await?;
    if follower(gateway)?.catch_up().await? > 0 {
        let sentence = "the topics have messages that differ from the database's, or a gateway is still publishing; \
                stop every gateway, move the database away, and rebuild again";
        return Err(Code::StoreUnavailable.because(sentence));
    }
    gateway.reconciler.chains.begin_reading(started).await?;
    gateway.monitor.watch_clocks().await?;
    for tab in &rebuilt.tabs {
        retrace(gateway, *tab).await?;
    }
    gateway.reconciler.read_float(until, Actor::Caller).await?;
    gateway.reconciler.reconcile_due(Actor::Caller).await.map(|()| rebuilt)
}
