//! The messages and the float's transfers, as the ledger has them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;
use tab_core::{PaymentId, TopicId};
use tab_gateway::store::{Slice, Store};
use tab_hedera::Mirror;
use tab_hedera::mirror::History;
use tab_ledger::Topics;
use tab_localnet::USDC;

use crate::Rig;
use crate::outside::Way;

const CLOCK_LEAD: i64 = 30_000_000_000;

/// One published message. Amounts are in millionths, and times in nanoseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// What it says.
    pub json: Value,
    /// When it reached consensus or, for a sealed hold or in private books, the earliest that it can have been made.
    pub at: i64,
    /// When it reached consensus, if it has.
    pub public_at: Option<i64>,
}

impl Entry {
    /// A field that is text, or "".
    pub fn text(&self, key: &str) -> &str {
        self.json.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether it is of this type.
    pub fn is(&self, kind: &str) -> bool {
        self.text("t") == kind
    }

    /// An integer, an amount or a time, if it has the field. The last two always have all their places.
    pub fn get(&self, key: &str) -> Option<i64> {
        self.json.get(key)?.as_i64().or_else(|| self.text(key).replace('.', "").parse().ok())
    }

    /// The same, or 0.
    pub fn number(&self, key: &str) -> i64 {
        self.get(key).unwrap_or_default()
    }

    pub(super) fn flag(&self, key: &str) -> Option<bool> {
        self.json.get(key)?.as_bool()
    }
}

/// USDC that entered or left the float.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// When.
    pub at: i64,
    /// From when the ledger has shown it, which is later if its block replaced another.
    pub shown: i64,
    /// How much, above zero.
    pub amount: i64,
    /// The account on the other side.
    pub party: String,
    /// Its memo.
    pub memo: String,
}

/// All that a house has done in public.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Every message. Where books are published ahead, repeats are included.
    pub messages: Vec<Entry>,
    /// Each tab's messages by `i`, without exact repeats.
    pub books: BTreeMap<String, Vec<Entry>>,
    /// What the floats paid, by transaction id or nonce.
    pub outflows: BTreeMap<String, Transfer>,
    /// What any block, replaced or not, has shown for each nonce. It is `None` where the block does not tie the two.
    pub charges: BTreeMap<String, Vec<Option<i64>>>,
    /// The outflows that the chain ties to no nonce.
    pub untied: BTreeSet<String>,
    /// What the float received, by transaction id.
    pub inflows: BTreeMap<String, Transfer>,
    /// The outflows that the operator booked as lost.
    pub lost: BTreeSet<String>,
}

impl Record {
    pub(super) async fn read(rig: &Rig) -> Result<Self> {
        let (mirror, float, topics) = (rig.teller.mirror(), rig.float().account, rig.house.topics);
        let mut record = Self::default();
        if rig.is_private() {
            record.read_store(&*rig.store()).await?;
        } else if rig.is_sealed() {
            record.read_frames(mirror, topics).await?;
        } else {
            for topic in [topics.receipts, topics.ceilings, topics.settlements] {
                for row in mirror.messages(topic, 0, None).all().await? {
                    let at = row.consensus.as_nanos().try_into()?;
                    record.add(Entry { json: serde_json::from_slice(&row.message)?, at, public_at: Some(at) });
                }
            }
        }
        for book in record.books.values_mut() {
            book.sort_by_cached_key(|entry| entry.number("i"));
            book.dedup_by(|later, first| later.json == first.json);
        }
        let transfers = History { successful: true, transfers_only: true, ..History::default() };
        for row in mirror.history(float, transfers).all().await? {
            let (net, parties) = (row.net(USDC, float).micro(), row.movements(USDC));
            let Some(party) = parties.keys().find(|party| net != 0 && **party != float) else { continue };
            let (at, memo) = (row.consensus.as_nanos().try_into()?, String::from_utf8(row.memo)?);
            let side = if net < 0 { &mut record.outflows } else { &mut record.inflows };
            side.insert(
                row.id.to_string(),
                Transfer { at, shown: at, amount: net.abs(), party: party.to_string(), memo },
            );
        }
        for (payment, way, at, shown) in rig.house.base.iter().flat_map(|base| base.payments()) {
            let (at, amount, party) = (at.as_nanos().try_into()?, payment.value.try_into()?, payment.to.to_string());
            let transfer = Transfer { at, shown: shown.as_nanos().try_into()?, amount, party, memo: String::new() };
            record.outflows.insert(PaymentId::Nonce(payment.nonce).to_string(), transfer);
            record.untied.extend((way == Way::Batched).then(|| PaymentId::Nonce(payment.nonce).to_string()));
        }
        for (payment, way) in rig.house.base.iter().flat_map(|base| base.ever()) {
            let charge = Some(payment.value.try_into()?).filter(|_| way != Way::Batched);
            record.charges.entry(PaymentId::Nonce(payment.nonce).to_string()).or_default().push(charge);
        }
        Ok(record)
    }

    /// Frames are read by `tab decode`'s reader. The seals, which are worked out again, say whether it read them right.
    async fn read_frames(&mut self, mirror: &Mirror, topics: Topics<TopicId>) -> Result<()> {
        let (mut lines, mut sealed) = (Vec::new(), BTreeSet::new());
        tab_verify::decode(mirror, topics, |line| {
            lines.push(line);
            ControlFlow::Continue(())
        })
        .await?;
        for line in lines {
            let mut entry = Entry { json: serde_json::from_str(&line)?, at: 0, public_at: None };
            (entry.at, entry.public_at) = (entry.number("at"), entry.get("at"));
            entry
                .json
                .as_object_mut()
                .into_iter()
                .for_each(|keys| keys.retain(|key, _| !["topic", "seq", "at"].contains(&key.as_str())));
            sealed.extend((entry.text("publish") == "after").then(|| entry.text("tab").to_owned()));
            if entry.is("hold") && sealed.contains(entry.text("tab")) {
                entry.at = entry.number("ts") - CLOCK_LEAD;
            }
            if entry.is("lost") { _ = self.lost.insert(entry.text("tx").to_owned()) } else { self.add(entry) }
        }
        Ok(())
    }

    async fn read_store(&mut self, store: &dyn Store) -> Result<()> {
        for tab in store.heads().await?.into_keys() {
            for stored in store.book(tab, Slice::after(0, u32::MAX)).await? {
                let entry = Entry { json: serde_json::from_str(&stored.json)?, at: 0, public_at: None };
                self.add(Entry { at: entry.number("ts") - CLOCK_LEAD, ..entry });
            }
        }
        self.lost = store.strays(true, None, u32::MAX).await?.iter().map(|stray| stray.tx.to_string()).collect();
        Ok(())
    }

    fn add(&mut self, entry: Entry) {
        self.books.entry(entry.text("tab").to_owned()).or_default().push(entry.clone());
        self.messages.push(entry);
    }

    /// The messages of one type, tab by tab.
    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.books.values().flatten().filter(move |entry| entry.is(kind))
    }
}
