//! Booking what the topics have, and closing the gaps that a lost database has left in them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use futures_util::future::try_join_all;
use tab_core::{TabId, Timestamp};
use tab_hedera::mirror::{TopicMessage, earliest};
use tab_ledger::machine::{Error, Restore};
use tab_ledger::{Body, CLOCK_LEAD, Message, Piece, Posted, Reel, Register, StoredMessage, Topic, Topics};

use crate::admin::root_claim;
use crate::journal::note_lost_places;
use crate::store::outbox;
use crate::{Actor, Code, Fault, Follower, Gateway};

/// How many messages are stored together.
const BATCH: usize = 5000;

#[derive(Clone, Debug, Default)]
pub struct Rebuilt {
    pub tabs: Vec<TabId>,
    pub messages: u64,
    /// The places, as tab and `i`, of messages that were lost before they were published. Each now holds an empty `register`.
    pub filled: Vec<(TabId, u64)>,
    /// In sealed books, the places from such a message to the tab's last. They are declared lost.
    pub lost: Vec<(TabId, RangeInclusive<u64>)>,
}

/// A message's sequence number and consensus time, if it is published.
type Published = Option<(u64, Timestamp)>;

struct Replay<'a> {
    gateway: &'a Gateway,
    reels: BTreeMap<TabId, Reel<Published>>,
    /// What is in order, and not yet stored.
    ready: Vec<StoredMessage>,
    rebuilt: Rebuilt,
}

/// A gap is closed only once the mirror has shown each topic to its `lengths`, since it could be the mirror's own.
pub(super) async fn replay(
    gateway: &Gateway,
    Follower { mirror, topics, .. }: &Follower,
    lengths: Topics<u64>,
    until: Timestamp,
) -> Result<Rebuilt, Fault> {
    let mut readers = Topic::ALL.map(|topic| (topic, mirror.messages(*topics.get(topic), 0, Some(until))));
    let mut shown = Topics::<u64>::default();
    let mut replay = Replay { gateway, reels: BTreeMap::new(), ready: Vec::new(), rebuilt: Rebuilt::default() };
    // In consensus order, few wait behind a gap.
    while let Some((_, (topic, rows))) = earliest(&mut readers, |(_, rows)| rows).await? {
        let Some(row) = rows.take().filter(|row| row.sequence == shown.get(*topic) + 1) else { break };
        *shown.get_mut(*topic) = row.sequence;
        replay.take(row).await?;
        if replay.ready.len() >= BATCH {
            replay.store().await?;
        }
    }
    if let Some(topic) = Topic::ALL.into_iter().find(|topic| shown.get(*topic) < lengths.get(*topic)) {
        return Err(Code::MirrorUnavailable.because(format!(
            "the mirror node has shown {} of the {topic} topic's {} messages; try again, or with another mirror",
            shown.get(topic),
            lengths.get(topic)
        )));
    }
    let tabs: Vec<_> = replay.reels.keys().copied().collect();
    for tab in &tabs {
        while let Some((message, json)) = replay.stopgap(*tab).await? {
            replay.push(Piece::Json(message, json), None)?;
        }
    }
    replay.store().await?;
    Ok(Rebuilt { tabs, ..replay.rebuilt })
}

fn unusable(place: impl std::fmt::Display, what: impl std::fmt::Display) -> Fault {
    Code::Internal.because(format!("the topics cannot be replayed: in {place}, {what}; `tab verify` says more"))
}

impl Replay<'_> {
    async fn take(&mut self, row: TopicMessage) -> Result<(), Fault> {
        let Gateway { books, reconciler, .. } = self.gateway;
        let posted = Posted::decode(&row.message)
            .map_err(|error| unusable(format_args!("message {} of topic {}", row.sequence, row.topic), error))?;
        if let Posted::Lost(stray) = posted {
            books.store.add_stray(stray, false).await?;
            books.store.book_stray(stray.tx).await?;
            outbox::mark_lost(&*books.store, stray.tx).await?;
        }
        for piece in posted.pieces(&row.message) {
            if self.reels.is_empty() {
                reconciler.chains.begin_reading(piece.place().2).await?;
            }
            if let Piece::Json(Message { body: Body::Register(register), ts, .. }, _) = &piece {
                self.watch_floats(register, *ts).await?;
            }
            self.push(piece, Some((row.sequence, row.consensus)))?;
        }
        Ok(())
    }

    /// Only a float's transfers can show what sealed books had paid and not yet published.
    async fn watch_floats(&self, register: &Register, ts: Timestamp) -> Result<(), Fault> {
        let house = &self.gateway.books.house;
        if register.publish.is_some_and(|mode| mode != house.publish) {
            return Err(Code::BadRequest.because("these books have moved to publish = \"after\"; say so in the config"));
        }
        for watcher in self.gateway.watchers.iter().filter(|_| register.publish.is_some()) {
            if register.floats.get(&watcher.network) == house.floats.get(&watcher.network) {
                watcher.begin((ts - CLOCK_LEAD).into()).await?;
            }
        }
        Ok(())
    }

    fn push(&mut self, piece: Piece, published: Published) -> Result<(), Fault> {
        let tab = piece.tab();
        let blame = |what: &dyn std::fmt::Display| unusable(format_args!("tab {tab}"), what);
        let reel = self.reels.entry(tab).or_default();
        reel.push(piece, published).map_err(|fork| blame(&fork))?;
        while let Some((read, published)) = reel.pop() {
            let (read, (seq, at)) = (read.map_err(|error| blame(&error))?, published.unzip());
            if read.breaks_seal {
                return Err(blame(&format_args!("the seal of message {} does not follow", read.message.i)));
            }
            let json = read.json().map_err(|error| blame(&error))?;
            self.ready.push(StoredMessage { message: read.message, json, seq, at });
            self.rebuilt.messages += 1;
        }
        Ok(())
    }

    /// A message for the first gap in a tab's book: the store's own, or else a `register` that changes nothing.
    ///
    /// Published ahead, no money is lost with a hold or a debit: an unpublished hold was never signed for, and the ledger
    /// brings a debit back. In a sealed book what follows a gap cannot be read or added up, so it is given up too.
    async fn stopgap(&mut self, tab: TabId) -> Result<Option<(Message, String)>, Fault> {
        let (books, Some(reel)) = (&self.gateway.books, self.reels.get(&tab)) else { return Ok(None) };
        let places = || reel.waiting().map(|(piece, _)| piece.place());
        let (i, Some(((_, next, ts, w), (_, last, ..)))) = (reel.next_i(), places().next().zip(places().next_back()))
        else {
            return Ok(None);
        };
        if let Some(StoredMessage { message, json, .. }) = books.store.message(tab, i).await? {
            return Ok(Some((message, json)));
        }
        let has_frames = reel.waiting().any(|(piece, _)| matches!(piece, Piece::Packed(_)));
        let register = if reel.is_sealed() || has_frames || (i == 1 && books.house.publish.is_sealed()) {
            self.rebuilt.lost.push((tab, i..=last));
            Register { lost: Some(last), ..books.house.terms() }
        } else if next - i > BATCH as u64 {
            return Err(unusable(
                format_args!("tab {tab}"),
                format_args!("there are no messages from i {i} to {next}"),
            ));
        } else {
            self.rebuilt.filled.push((tab, i));
            Register { publish: None, ..books.house.terms() }
        };
        let message = Message::new(tab, books.house.token, i, ts, w, Body::Register(register.into()));
        let json = message.encode().map_err(Error::from)?;
        Ok(Some((message, json)))
    }

    async fn store(&mut self) -> Result<(), Fault> {
        let (books, mut ready) = (&self.gateway.books, BTreeMap::<TabId, Vec<_>>::new());
        for stored in self.ready.drain(..) {
            let message = &stored.message;
            if let Body::Register(register) = &message.body
                && let Some(root) = register.root
            {
                books.store.setting_or(&root_claim(root), &message.tab.to_string()).await?;
            }
            if message.last_i() > message.i {
                note_lost_places(&*books.store, message).await?;
            }
            ready.entry(message.tab).or_default().push(stored);
        }
        let restore = async |(tab, messages)| {
            let blame = |fault: Fault| {
                if fault.code == Code::Internal { unusable(format_args!("tab {tab}"), fault) } else { fault }
            };
            books.run(tab, Actor::Caller, Restore(messages)).await.map_err(blame)
        };
        try_join_all(ready.into_iter().map(restore)).await.map(drop)
    }
}
