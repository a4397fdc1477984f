//! The topics and the float's transfers, as the ledger has them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;
use tab_core::PaymentId;
use tab_hedera::mirror::History;
use tab_localnet::USDC;

use crate::Rig;

/// One published message. Amounts are in millionths, and times in nanoseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// What it says.
    pub json: Value,
    /// When it reached consensus.
    pub at: i64,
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
    /// Every message, topic by topic, repeats included.
    pub messages: Vec<Entry>,
    /// Each tab's messages by `i`, without exact repeats.
    pub books: BTreeMap<String, Vec<Entry>>,
    /// What the floats paid, by transaction id or nonce.
    pub outflows: BTreeMap<String, Transfer>,
    /// What the float received, by transaction id.
    pub inflows: BTreeMap<String, Transfer>,
}

impl Record {
    pub(super) async fn read(rig: &Rig) -> Result<Self> {
        let (mirror, float, topics) = (rig.teller.mirror(), rig.float().account, rig.house.settings.topics);
        let mut record = Self::default();
        for topic in [topics.receipts, topics.ceilings, topics.settlements] {
            for row in mirror.messages(topic, 0, None).all().await? {
                let entry =
                    Entry { json: serde_json::from_slice(&row.message)?, at: row.consensus.as_nanos().try_into()? };
                record.books.entry(entry.text("tab").to_owned()).or_default().push(entry.clone());
                record.messages.push(entry);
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
            side.insert(row.id.to_string(), Transfer { at, amount: net.abs(), party: party.to_string(), memo });
        }
        for (payment, at) in rig.house.base.iter().flat_map(|base| base.payments()) {
            let (at, amount, party) = (at.as_nanos().try_into()?, payment.value.try_into()?, payment.to.to_string());
            let transfer = Transfer { at, amount, party, memo: String::new() };
            record.outflows.insert(PaymentId::Nonce(payment.nonce).to_string(), transfer);
        }
        Ok(record)
    }

    /// The messages of one type, tab by tab.
    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.books.values().flatten().filter(move |entry| entry.is(kind))
    }
}
