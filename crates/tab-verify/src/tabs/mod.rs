//! Every tab's messages, put back in order of `i` and replayed.

mod audit;
mod scoring;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use audit::Audit;
pub(crate) use audit::Miss;
use tab_core::{TabId, Timestamp};
use tab_ledger::{Arrival, Body, CLOCK_LEAD, Message, Piece, Read, Reel, Seal};

use crate::findings::{Findings, Place};
use crate::origins::Origins;
use crate::{Check, PATIENCE, Subject};

/// How many of a tab's latest messages a repeat is compared with at once.
pub(crate) const MEMORY: usize = 4096;

/// Some places in each tab's book.
pub(crate) type Places = BTreeMap<TabId, BTreeSet<u64>>;

/// What a payment of a sealed book is held to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sealing {
    /// The seal for its memo, unless that is its id.
    pub seal: Option<Seal>,
    /// When the last `register` that sealed the book, or named a float in it, was public.
    pub announced: Timestamp,
}

/// A message that has had its turn.
pub(crate) struct Replayed {
    pub message: Message,
    pub place: Place,
    /// As it was given to [`Tabs::push`].
    pub is_taken: bool,
    pub sealing: Option<Sealing>,
}

struct Tab {
    reel: Reel<(Place, bool)>,
    /// When its first message was both stamped and public.
    opened: Option<Timestamp>,
    announced: Timestamp,
    /// The first message that no hold's seal has covered yet.
    unproven_from: Option<Place>,
    /// Gone once a message cannot be booked, since every figure after it would be wrong too.
    audit: Option<Audit>,
}

#[derive(Default)]
pub(crate) struct Tabs {
    tabs: HashMap<TabId, Box<Tab>>,
    /// The places that are remembered for good.
    pinned: Places,
    /// Those that were published again too late to be compared. Only a run that pins them can tell a repeat from a fork.
    pub forgotten: Places,
}

impl Tabs {
    pub fn pinning(pinned: Places) -> Self {
        Self { pinned, ..Self::default() }
    }

    /// Whether this is the first message with its `i`, which is the one that counts.
    pub fn is_new(&self, message: &Message) -> bool {
        self.tabs.get(&message.tab).is_none_or(|tab| tab.reel.awaits(message.i))
    }

    pub fn was_open(&self, tab: TabId, time: Timestamp) -> bool {
        self.tabs.get(&tab).and_then(|tab| tab.opened).is_some_and(|opened| opened < time)
    }

    /// The last settlement that a tab missed before its message `i`.
    pub fn missed_before(&self, tab: TabId, i: u64) -> Option<Miss> {
        let misses = &self.tabs.get(&tab)?.audit.as_ref()?.misses;
        misses.get(misses.partition_point(|miss| miss.i < i).checked_sub(1)?).copied()
    }

    /// Takes a message in consensus order. `is_taken` says that its payment has had it already.
    pub fn push(&mut self, piece: Piece, place: Place, is_taken: bool, findings: &mut Findings) {
        let (id, i, ts, _) = piece.place();
        if ts > place.consensus + CLOCK_LEAD {
            let detail =
                format_args!("it is stamped {ts}, over 30 s after it reached consensus at {}", place.consensus);
            findings.violation(Check::TabSequence, place, detail);
        }
        let tab = self.tabs.entry(id).or_insert_with(|| {
            findings.report.counts.tabs += 1;
            let (reel, audit) =
                (Reel::remembering(MEMORY, self.pinned.remove(&id).unwrap_or_default()), Audit::new(id));
            Box::new(Tab { reel, opened: None, announced: Timestamp::EPOCH, unproven_from: None, audit: Some(audit) })
        });
        match tab.reel.push(piece, (place, is_taken)) {
            Ok(Arrival::First | Arrival::Ignored) => {}
            Ok(Arrival::Forgotten) => _ = self.forgotten.entry(id).or_default().insert(i),
            Err(fork) => findings.violation(Check::TabSequence, place, fork),
        }
    }

    /// Replays a tab's next message, if that has come.
    pub fn pop(&mut self, id: TabId, origins: &mut Origins, findings: &mut Findings) -> Option<Replayed> {
        let tab = self.tabs.get_mut(&id)?;
        loop {
            match tab.reel.pop()? {
                (Ok(read), (place, is_taken)) => {
                    let sealing = tab.follow_seal(&read, place, findings);
                    tab.opened.get_or_insert(place.consensus.max(read.message.ts));
                    tab.audit.take_if(|audit| !audit.replay(&read.message, place, origins, findings));
                    return Some(Replayed { message: read.message, place, is_taken, sealing });
                }
                (Err(error), (place, _)) => {
                    findings.violation(Check::TabSequence, place, format_args!("{error}, so the tab's replay stops"));
                    tab.audit = None;
                }
            }
        }
    }

    /// Reports what each tab lacks at the cut.
    pub fn finish(&mut self, findings: &mut Findings) {
        for (id, tab) in BTreeMap::from_iter(&mut self.tabs) {
            if let Some(place) = tab.reel.waiting().map(|(_, (place, _))| *place).min_by_key(|place| place.consensus) {
                let detail = format_args!("the tab's message with i {} has not been published", tab.reel.next_i());
                findings.owed(Check::TabSequence, place, place.consensus + PATIENCE, detail);
                findings.gapped.insert(*id);
            }
            if let Some(audit) = &mut tab.audit {
                audit.finish(findings);
            }
        }
    }
}

impl Tab {
    fn follow_seal(&mut self, read: &Read, place: Place, findings: &mut Findings) -> Option<Sealing> {
        let (seal, from) = (read.seal?, *self.unproven_from.get_or_insert(place));
        let mut subject = Subject::from(place);
        match &read.message.body {
            Body::Hold(hold) => (subject.transaction, self.unproven_from) = (Some(hold.pay), None),
            Body::Register(register) if !register.floats.is_empty() => self.announced = place.consensus,
            _ => {}
        }
        if read.breaks_seal {
            let detail = format_args!("its seal is not that of the tab's book, which was changed at or after {from}");
            findings.violation(Check::PaymentCarriesSeal, subject, detail);
        }
        Some(Sealing { seal: Some(seal), announced: self.announced })
    }
}
