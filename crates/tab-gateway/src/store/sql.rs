//! Between Tab's values and a table's columns, which are the same in SQLite and PostgreSQL.

use serde::de::DeserializeOwned;
use tab_client::Order;
use tab_core::{AccountId, Address, Timestamp, Usdc};
use tab_ledger::{Body, Message};
use tab_scoring::Flow;

use super::{
    Alert, Attempt, Examined, Goods, Payment, SellerReply, Slice, Span, StoreError, Stored, StoredMessage, TabRow,
    Totals,
};

/// How many rows of a table one purge or eviction deletes, so that it never holds up a spend for long.
pub(super) const PURGE: u32 = 200;

pub(super) const TAB_ROW: &str = "version, state, wake_at, exposure, ceiling";
pub(super) const MESSAGE: &str = "json, seq, at";
pub(super) const ALERT: &str = "id, json, tries, due, expires";
/// Each count reads a partial index that holds only what it counts.
pub(super) const BACKLOGS: &str = "
    (SELECT count(*) FROM messages WHERE seq IS NULL),
    (SELECT count(*) FROM payments WHERE check_at IS NOT NULL),
    (SELECT count(*) FROM alerts WHERE due IS NOT NULL)";

/// SQL's integers are signed. Only a time far in the future reaches the end of their range.
pub(super) fn int(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub(super) fn time(time: Timestamp) -> i64 {
    int(time.as_nanos())
}

/// An account outside shard 0 and realm 0 gets a key that no tab has.
pub(super) fn tab_key(tab: AccountId) -> i64 {
    if tab == AccountId::new(tab.num) { int(tab.num) } else { -1 }
}

/// A slice's comparison, its direction, and the number that it starts past.
pub(super) fn bounds(slice: Slice) -> (&'static str, &'static str, i64) {
    match slice.order {
        Order::Asc => (">", "ASC", slice.after.map_or(-1, int)),
        Order::Desc => ("<", "DESC", slice.after.map_or(i64::MAX, int)),
    }
}

/// Makes one slice out of the same slice of several kinds.
pub(super) fn first_of(mut messages: Vec<StoredMessage>, slice: Slice) -> Vec<StoredMessage> {
    messages.sort_by_key(|stored| stored.message.i);
    if slice.order == Order::Desc {
        messages.reverse();
    }
    messages.truncate(slice.limit as usize);
    messages
}

/// The `check_at` and `key` that a page of due payments starts past.
pub(super) fn payment_cursor(after: Option<&Payment>) -> (i64, String) {
    after.and_then(|last| Some((time(last.check_at()?), last.key().to_string()))).unwrap_or_default()
}

/// The columns of an idempotency key that are not read from the attempt as they stand.
pub(super) struct KeyColumns<'a> {
    pub(super) json: String,
    pub(super) headers: String,
    pub(super) body: &'a [u8],
    /// What it counts for against the limits on stored replies, which is 0 only if it has no goods.
    pub(super) size: i64,
}

impl<'a> KeyColumns<'a> {
    /// About what a row and its index entries take beside their text.
    const OVERHEAD: usize = 256;

    pub(super) fn of(attempt: &'a Attempt) -> Stored<Self> {
        let json = serde_json::to_string(attempt)?;
        let Some(SellerReply { goods: Goods::Here { headers, body }, .. }) = &attempt.reply else {
            return Ok(Self { json, headers: "{}".to_owned(), body: &[], size: 0 });
        };
        let headers = serde_json::to_string(headers)?;
        let size = int((Self::OVERHEAD + json.len() + headers.len() + body.len()) as u64);
        Ok(Self { json, headers, body, size })
    }
}

/// The keys and sizes of the replies that tab `$1` loses first, until they add up to `$2` bytes, and `$3` at most.
pub(super) const EVICTED: &str = "
    SELECT key, size FROM (
        SELECT key, size, sum(size) OVER (ORDER BY paid, expires, key) - size AS before FROM (
            SELECT key, size, paid, expires FROM attempts WHERE tab = $1 AND size > 0 ORDER BY paid, expires, key LIMIT $3
        ) AS oldest
    ) AS summed WHERE before < CAST($2 AS bigint)";

/// One payer's flows over a span.
pub(super) struct Payer {
    pub(super) address: Address,
    flow: Flow,
    first_window: u64,
}

impl Payer {
    /// `weights` are in order of `i`.
    pub(super) fn add_to(self, span: &mut Span, weights: Vec<StoredMessage>, examined: Option<Examined>) {
        span.flows.insert(self.address, self.flow);
        span.first_window = span.first_window.into_iter().chain([self.first_window]).min();
        span.examined.extend(examined.map(|examined| (self.address, examined)));
        for stored in weights {
            if let Body::Weight(weight) = &stored.message.body {
                span.weights.record(weight);
            }
        }
    }
}

pub(super) fn stored_message(json: String, seq: Option<u64>, at: Option<Timestamp>) -> Stored<StoredMessage> {
    let message = Message::decode(json.as_bytes()).map_err(|error| StoreError(error.to_string()))?;
    Ok(StoredMessage { message, json, seq, at })
}

/// A row of a result.
pub(super) trait Columns {
    fn integer(&self, column: usize) -> Stored<Option<i64>>;
    fn text(&self, column: usize) -> Stored<String>;
    fn bytes(&self, column: usize) -> Stored<Vec<u8>>;

    fn optional_number(&self, column: usize) -> Stored<Option<u64>> {
        Ok(self.integer(column)?.map(i64::unsigned_abs))
    }

    fn number(&self, column: usize) -> Stored<u64> {
        Ok(self.optional_number(column)?.unwrap_or_default())
    }

    fn time(&self, column: usize) -> Stored<Option<Timestamp>> {
        Ok(self.optional_number(column)?.map(Timestamp::from_nanos))
    }

    fn amount(&self, column: usize) -> Stored<Usdc> {
        Ok(Usdc::from_micro(self.integer(column)?.unwrap_or_default()))
    }

    /// A sum that is kept in this column and the next, as its high and low parts. It stops at the largest amount.
    fn sum(&self, column: usize) -> Stored<Usdc> {
        let part = |column| self.integer(column).map(|part| i128::from(part.unwrap_or_default()));
        Ok(Usdc::from_micro(i64::try_from((part(column)? << 32) + part(column + 1)?).unwrap_or(i64::MAX)))
    }

    fn json<T: DeserializeOwned>(&self, column: usize) -> Stored<T> {
        Ok(serde_json::from_str(&self.text(column)?)?)
    }

    /// From [`TAB_ROW`].
    fn tab(&self) -> Stored<TabRow> {
        let (wake_at, exposure, ceiling) = (self.time(2)?, self.amount(3)?, self.amount(4)?);
        Ok(TabRow { version: self.number(0)?, snapshot: self.text(1)?, wake_at, exposure, ceiling })
    }

    /// From [`MESSAGE`].
    fn message(&self) -> Stored<StoredMessage> {
        stored_message(self.text(0)?, self.optional_number(1)?, self.time(2)?)
    }

    /// From [`ALERT`].
    fn alert(&self) -> Stored<Alert> {
        let (due, expires) = (self.time(3)?, self.time(4)?.unwrap_or_default());
        Ok(Alert { id: self.text(0)?, json: self.text(1)?, tries: self.number(2)?, due, expires })
    }

    /// From `json, length(body)`.
    fn attempt(&self) -> Stored<Attempt> {
        let mut attempt: Attempt = self.json(0)?;
        if let Some(reply) = &mut attempt.reply {
            reply.goods = Goods::Stored(self.number(1)?.try_into().unwrap_or(usize::MAX));
        }
        Ok(attempt)
    }

    /// From `headers, body`.
    fn goods(&self) -> Stored<Goods> {
        Ok(Goods::Here { headers: self.json(0)?, body: self.bytes(1)?.into() })
    }

    /// From `tab, sum(size)`.
    fn tab_sum(&self) -> Stored<(AccountId, u64)> {
        Ok((AccountId::new(self.number(0)?), self.number(1)?))
    }

    /// From the columns of `totals`, then [`BACKLOGS`].
    fn totals(&self) -> Stored<Totals> {
        Ok(Totals {
            tabs: self.number(0)?,
            exposure: self.sum(1)?,
            ceilings: self.sum(3)?,
            unpublished: self.number(5)?,
            unresolved: self.number(6)?,
            undelivered: self.number(7)?,
        })
    }

    /// From `cp`, the sums of `attested`, `unattested` and `paid`, and the least `w`.
    fn payer(&self) -> Stored<Payer> {
        let unreadable = |error| StoreError(format!("a stored flow is unreadable: {error}"));
        Ok(Payer {
            address: self.text(0)?.parse().map_err(unreadable)?,
            flow: Flow { attested: self.amount(1)?, unattested: self.amount(2)?, paid: self.amount(3)? },
            first_window: self.number(4)?,
        })
    }
}
