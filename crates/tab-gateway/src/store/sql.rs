//! Between Tab's values and a table's columns, which are the same in SQLite and PostgreSQL.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tab_client::Order;
use tab_core::{AccountId, Address, Handle, TabId, Timestamp, Usdc};
use tab_ledger::machine::{Attempt, Examined, Goods, KeyHash, PaymentKey, PaymentRow, SellerReply, Span};
use tab_ledger::{Body, Message, StoredMessage};
use tab_scoring::Flow;

use super::rows::{Alert, Slice, StoreError, StoreResult, TabRow, Totals};

/// How many rows of a table one purge or eviction deletes, so that it never holds up a spend for long.
pub(super) const PURGE: u32 = 200;

pub(super) const TAB_ROW: &str = "version, state, wake_at, exposure, ceiling";
pub(super) const MESSAGE: &str = "unpacked(json) AS json, seq, at";
pub(super) const ALERT: &str = "id, json, tries, due, expires";
/// Each count reads a partial index that holds only what it counts. Books that are never published have no outbox.
pub(super) const BACKLOGS: &str = "
    CASE WHEN EXISTS (SELECT 1 FROM settings WHERE name = 'publish' AND value = '\"never\"') THEN 0
        ELSE (SELECT count(*) FROM messages WHERE seq IS NULL) + (SELECT count(*) FROM strays WHERE booked = 1) END,
    (SELECT count(*) FROM payments WHERE check_at IS NOT NULL),
    (SELECT count(*) FROM alerts WHERE due IS NOT NULL)";

/// SQL's integers are signed. Only a time far in the future reaches the end of their range.
pub(super) fn int(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub(super) fn time(time: Timestamp) -> i64 {
    int(time.as_nanos())
}

/// An account's key is its number, and a handle's is a hash of it. An account that no tab can be gets one that no tab has.
pub(super) fn tab_key(tab: TabId) -> i64 {
    const HANDLES: u64 = 1 << 62;
    match tab.account() {
        Some(account) if account == AccountId::new(account.num % HANDLES) => int(account.num),
        Some(_) => -1,
        None => {
            let hash = Sha256::digest(tab.handle().unwrap_or_default()).first_chunk().copied().unwrap_or_default();
            int(HANDLES + u64::from_be_bytes(hash) % HANDLES)
        }
    }
}

/// The columns that name the tab of a table's row.
pub(super) fn tab_of(table: &str) -> String {
    format!("{table}.tab, (SELECT handle FROM tabs WHERE tabs.tab = {table}.tab)")
}

/// Which connection a statement waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Read,
    /// A read of many rows, which must not keep a spend waiting.
    Scan,
    Write,
    /// A lease's write, since a busy instance must not look like a dead one.
    Lease,
}

pub type Value = rusqlite::types::Value;

/// What a statement takes as a value.
pub(super) trait Column {
    fn value(self) -> Value;
}

macro_rules! columns {
    ($($kind:ty: $convert:expr,)+) => {
        $(impl Column for $kind {
            fn value(self) -> Value {
                $convert(self).into()
            }
        })+
    };
}

columns! {
    i64: i64::from,
    u32: i64::from,
    u64: int,
    bool: i64::from,
    &str: str::to_owned,
    TabId: tab_key,
    Option<Handle>: |name: Self| name.map(|name| name.to_string()).unwrap_or_default(),
    Timestamp: time,
    Option<Timestamp>: |at: Self| at.map(time),
}

macro_rules! values {
    ($($value:expr),+) => { vec![$($crate::store::sql::Column::value($value)),+] };
}
pub(super) use values;

/// Takes the values of [`alert`], and gives a row unless the id is taken.
pub(super) const RAISE: &str = "INSERT INTO alerts VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING id";

pub(super) fn alert(alert: &Alert) -> Vec<Value> {
    values![&*alert.id, &*alert.json, alert.tries, alert.due, alert.expires]
}

/// The end of a query that takes a slice by `column`, and its values, of which `more` start at `$3`.
pub(super) fn sliced(column: &str, slice: Slice, more: impl IntoIterator<Item = Value>) -> (String, Vec<Value>) {
    let (past, order) = direction(slice.order);
    let start = slice.after.map_or(if slice.order == Order::Asc { -1 } else { i64::MAX }, int);
    let values = [start.into(), slice.limit.value()].into_iter().chain(more).collect();
    (format!("{column} {past} $1 ORDER BY {column} {order} LIMIT $2"), values)
}

/// What a lower-case column is `LIKE`, with `ESCAPE '!'`, if it has this text in it.
pub(super) fn containing(text: &str) -> String {
    format!("%{}%", text.to_ascii_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_"))
}

/// A column's name and its value.
pub(super) type Named = (&'static str, Value);

/// The conditions of a query, whose values are numbered as they are added.
#[derive(Default)]
pub(super) struct Conditions {
    pub(super) sql: String,
    pub(super) values: Vec<Value>,
}

impl Conditions {
    /// Adds a value, and gives what stands for it.
    pub(super) fn bind(&mut self, value: impl Column) -> String {
        self.values.push(value.value());
        format!("${}", self.values.len())
    }

    /// Adds `AND {start} {value}`, if there is a value.
    pub(super) fn and(&mut self, start: &str, value: Option<impl Column>) {
        if let Some(value) = value.map(|value| self.bind(value)) {
            self.sql += &format!(" AND {start} {value}");
        }
    }
}

/// The comparison that gets past a row, and the order's word.
pub(super) const fn direction(order: Order) -> (&'static str, &'static str) {
    match order {
        Order::Asc => (">", "ASC"),
        Order::Desc => ("<", "DESC"),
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

    pub(super) fn of(attempt: &'a Attempt) -> StoreResult<Self> {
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

pub(super) fn stored_message(json: String, seq: Option<u64>, at: Option<Timestamp>) -> StoreResult<StoredMessage> {
    Ok(StoredMessage { message: Message::decode(json.as_bytes())?, json, seq, at })
}

pub(super) fn all<T, C: FromIterator<T>>(rows: Vec<Row>, read: impl Fn(&mut Row) -> StoreResult<T>) -> StoreResult<C> {
    rows.into_iter().map(|mut row| read(&mut row)).collect()
}

pub(super) fn one<T>(mut rows: Vec<Row>, read: impl Fn(&mut Row) -> StoreResult<T>) -> StoreResult<Option<T>> {
    rows.last_mut().map(read).transpose()
}

/// A row of a result, whose columns are taken in order.
#[derive(Debug)]
pub struct Row(pub(super) std::vec::IntoIter<Value>);

impl Row {
    pub(super) fn integer(&mut self) -> StoreResult<Option<i64>> {
        match self.0.next() {
            Some(Value::Integer(integer)) => Ok(Some(integer)),
            Some(Value::Null) => Ok(None),
            _ => Err(StoreError("a stored number is unreadable".to_owned())),
        }
    }

    pub(super) fn text(&mut self) -> StoreResult<String> {
        let Some(Value::Text(text)) = self.0.next() else {
            return Err(StoreError("a stored text is unreadable".into()));
        };
        Ok(text)
    }

    pub(super) fn bytes(&mut self) -> StoreResult<Vec<u8>> {
        let Some(Value::Blob(bytes)) = self.0.next() else {
            return Err(StoreError("some stored bytes are unreadable".to_owned()));
        };
        Ok(bytes)
    }

    /// A text in the form that `T` reads, unless it is empty.
    pub(super) fn parsed<T: FromStr<Err: Display>>(&mut self) -> StoreResult<Option<T>> {
        let value = Some(self.text()?).filter(|text| !text.is_empty()).map(|text| text.parse()).transpose();
        value.map_err(|error| StoreError(format!("a stored value is unreadable: {error}")))
    }

    /// The same, of one that is never empty.
    pub(super) fn word<T: FromStr<Err: Display>>(&mut self) -> StoreResult<T> {
        self.parsed()?.ok_or_else(|| StoreError("a stored value is missing".to_owned()))
    }

    pub(super) fn number(&mut self) -> StoreResult<u64> {
        Ok(self.integer()?.unwrap_or_default().unsigned_abs())
    }

    pub(super) fn status(&mut self) -> StoreResult<Option<u16>> {
        Ok(self.integer()?.and_then(|status| status.try_into().ok()))
    }

    pub(super) fn time(&mut self) -> StoreResult<Option<Timestamp>> {
        Ok(self.integer()?.map(|nanos| Timestamp::from_nanos(nanos.unsigned_abs())))
    }

    pub(super) fn amount(&mut self) -> StoreResult<Usdc> {
        Ok(Usdc::from_micro(self.integer()?.unwrap_or_default()))
    }

    /// A sum that is kept in two columns, as its high and low parts. It stops at the largest amount.
    pub(super) fn sum(&mut self) -> StoreResult<Usdc> {
        let mut part = || self.integer().map(|part| i128::from(part.unwrap_or_default()));
        Ok(Usdc::from_micro(i64::try_from((part()? << 32) + part()?).unwrap_or(i64::MAX)))
    }

    pub(super) fn json<T: DeserializeOwned>(&mut self) -> StoreResult<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }

    /// From [`TAB_ROW`].
    pub(super) fn tab(&mut self) -> StoreResult<TabRow> {
        let (version, state, wake_at) = (self.number()?, self.text()?, self.time()?);
        Ok(TabRow { version, state, wake_at, exposure: self.amount()?, ceiling: self.amount()? })
    }

    /// From [`MESSAGE`].
    pub(super) fn message(&mut self) -> StoreResult<StoredMessage> {
        stored_message(self.text()?, self.integer()?.map(i64::unsigned_abs), self.time()?)
    }

    /// From [`ALERT`].
    pub(super) fn alert(&mut self) -> StoreResult<Alert> {
        let (id, json, tries) = (self.text()?, self.text()?, self.number()?);
        Ok(Alert { id, json, tries, due: self.time()?, expires: self.time()?.unwrap_or_default() })
    }

    /// From `key, json, length(body)`.
    pub(super) fn attempt(&mut self) -> StoreResult<(KeyHash, Attempt)> {
        let (key, mut attempt) = (KeyHash(self.text()?), self.json::<Attempt>()?);
        if let Some(reply) = &mut attempt.reply {
            reply.goods = Goods::Stored(self.number()?.try_into().unwrap_or(usize::MAX));
        }
        Ok((key, attempt))
    }

    pub(super) fn payment(&mut self) -> StoreResult<(PaymentKey, PaymentRow)> {
        self.json().map(|row: PaymentRow| (row.key(), row))
    }

    /// From `headers, body`.
    pub(super) fn goods(&mut self) -> StoreResult<Goods> {
        Ok(Goods::Here { headers: self.json()?, body: self.bytes()?.into() })
    }

    /// From `tab, handle`, or from [`tab_of`].
    pub(super) fn tab_id(&mut self) -> StoreResult<TabId> {
        match (self.number()?, self.text()?.as_str()) {
            (number, "") => Ok(AccountId::new(number).into()),
            (_, handle) => handle.parse().map_err(|error| StoreError(format!("a stored tab is unreadable: {error}"))),
        }
    }

    /// From `tab, handle` and a number.
    pub(super) fn tab_figure(&mut self) -> StoreResult<(TabId, u64)> {
        Ok((self.tab_id()?, self.number()?))
    }

    /// From the columns of `totals`, then [`BACKLOGS`].
    pub(super) fn totals(&mut self) -> StoreResult<Totals> {
        let (tabs, exposure, ceilings) = (self.number()?, self.sum()?, self.sum()?);
        let (unpublished, unresolved, undelivered) = (self.number()?, self.number()?, self.number()?);
        Ok(Totals { tabs, exposure, ceilings, unpublished, unresolved, undelivered })
    }

    /// From `cp`, the sums of `attested`, `unattested` and `paid`, and the least `w`.
    pub(super) fn payer(&mut self) -> StoreResult<Payer> {
        Ok(Payer {
            address: self.word()?,
            flow: Flow { attested: self.amount()?, unattested: self.amount()?, paid: self.amount()? },
            first_window: self.number()?,
        })
    }
}
