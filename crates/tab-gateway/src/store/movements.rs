//! What has moved the floats, beside purchases.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use futures_util::future::try_join_all;
use tab_core::chain::{LONGEST_SEALED_LIFE, Ticket};
use tab_core::{Address, Network, Timestamp, Usdc};
use tab_ledger::machine::PaymentRow;
use tab_ledger::{Cover, Movement};

use super::sql::{all, values};
use super::{Lane, Row, Store, StoreResult};

/// No payment that is live at some time expires later than this after it.
const REACH: Duration = LONGEST_SEALED_LIFE.saturating_add(Duration::from_secs(90));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    TopUp,
    Earned,
    PaidOut,
    Withdrawn,
    Lost,
    /// A transfer that no nonce is tied to, or the most that its `upto` payment is booked at.
    Untied,
}

impl Kind {
    /// It is part of the database's format.
    const fn name(self) -> &'static str {
        match self {
            Self::TopUp => "top-up",
            Self::Earned => "earned",
            Self::PaidOut => "paid out",
            Self::Withdrawn => "withdrawn",
            Self::Lost => "lost",
            Self::Untied => "untied",
        }
    }
}

pub(crate) struct Moved {
    /// Recording the same one of a kind again adds nothing. An untied one starts with its payee, to be summed by that.
    pub(crate) id: String,
    pub(crate) kind: Kind,
    pub(crate) at: Timestamp,
    pub(crate) block: u64,
    /// What the float gained, or lost if negative.
    pub(crate) amount: Usdc,
}

impl Moved {
    pub(crate) fn of(movement @ Movement { id, at, height, net, .. }: &Movement, kind: Kind) -> Self {
        let untied = movement.untied().filter(|_| kind == Kind::Untied);
        let id = untied.map_or_else(|| id.to_string(), |(payee, _)| format!("{payee} {id}"));
        Self { id, kind, at: *at, block: *height, amount: *net }
    }

    /// The most that an untied payment is booked at. It is dated as its purchase is.
    pub(crate) fn most(row: &PaymentRow) -> Self {
        let Ticket { id, payee, amount, .. } = row.ticket;
        Self { id: format!("{payee} {id}"), kind: Kind::Untied, at: row.held_at(), block: 0, amount }
    }
}

/// Those of one transaction must come together, since they are kept as one.
pub(crate) async fn record(store: &dyn Store, network: Network, all: Vec<Moved>, is_final: bool) -> StoreResult<()> {
    let mut merged = BTreeMap::<_, Usdc>::new();
    for Moved { id, kind, at, block, amount } in all {
        let sum = merged.entry((id, kind, at, block)).or_default();
        *sum = sum.saturating_add(amount);
    }
    let sql = "INSERT INTO movements VALUES ($1, $2, $3, $4, $5, $6, $7)
               ON CONFLICT (network, tx, kind) DO UPDATE
               SET at = $4, amount = $5, block = $6, final = $7 WHERE movements.final = 0";
    let writes = merged.into_iter().map(|((id, kind, at, block), amount)| {
        store.query(Lane::Write, sql, values![network.id(), &*id, kind.name(), at, amount.micro(), block, is_final])
    });
    try_join_all(writes.collect::<Vec<_>>()).await.map(drop)
}

/// What each kind adds up to before a span, in it, and after it.
pub(crate) struct Sums(BTreeMap<String, [Usdc; 3]>);

impl Sums {
    /// A movement that final blocks up to `final_to` did not show has been replaced. Blocks can share a time.
    pub(crate) async fn read(
        store: &dyn Store,
        network: Network,
        span: Range<Timestamp>,
        final_to: u64,
    ) -> StoreResult<Self> {
        let sum = |when| format!("CAST(sum(CASE WHEN {when} THEN amount END) AS bigint)");
        let sums = ["at < $1", "at >= $1 AND at < $2", "at >= $2"].map(sum).join(", ");
        let sql = format!(
            "SELECT kind, {sums} FROM movements WHERE network = $3 AND (final = 1 OR block > $4) GROUP BY kind"
        );
        let rows = store.query(Lane::Scan, &sql, values![span.start, span.end, network.id(), final_to]).await?;
        all(rows, |row| Ok((row.text()?, [row.amount()?, row.amount()?, row.amount()?]))).map(Self)
    }

    pub(crate) fn within(&self, kind: Kind) -> Usdc {
        self.0.get(kind.name()).map_or(Usdc::ZERO, |[_, within, _]| *within)
    }

    /// Up to the end of the span.
    pub(crate) fn through(&self, kind: Kind) -> Usdc {
        self.0.get(kind.name()).map_or(Usdc::ZERO, |[before, within, _]| before.saturating_add(*within))
    }

    /// Of all kinds together.
    pub(crate) fn net(&self) -> [Usdc; 3] {
        let add = |[a, b, c]: [Usdc; 3], [x, y, z]: &[Usdc; 3]| {
            [a.saturating_add(*x), b.saturating_add(*y), c.saturating_add(*z)]
        };
        self.0.values().fold([Usdc::ZERO; 3], add)
    }
}

/// The `upto` payments to a payee that had begun by the end of a span, and were live in it or are still in doubt.
pub(crate) async fn upto_around(
    store: &dyn Store,
    payee: Address,
    span: RangeInclusive<Timestamp>,
) -> StoreResult<Vec<PaymentRow>> {
    // A row has `check_at` while it is in doubt, and `expires` once it is over. Both follow from its expiry.
    let sql = "SELECT json FROM payments WHERE (check_at <= $1 OR expires BETWEEN $2 AND $3)
               AND json LIKE '%\"upto\":true%' ORDER BY key";
    let (last, kept) = (*span.end() + REACH, PaymentRow::KEPT);
    let mut rows: Vec<PaymentRow> =
        all(store.query(Lane::Scan, sql, values![last, *span.start() + kept, last + kept]).await?, Row::json)?;
    rows.retain(|row| row.ticket.payee == payee && row.ticket.start <= *span.end());
    rows.sort_by_key(|row| row.ticket.deadline);
    Ok(rows)
}

/// A payee's cover, after the final blocks before this one. The payments that are `unbooked` are left out of it, though
/// the most of one is noted just before it is booked.
pub(crate) async fn cover(
    store: &dyn Store,
    network: Network,
    payee: Address,
    block: u64,
    unbooked: &[&PaymentRow],
) -> StoreResult<Cover> {
    // Each most that could be one of theirs has a row to itself, and all else shares one.
    let sql = "SELECT CASE WHEN amount > 0 AND at >= $5 THEN tx ELSE '' END,
                   CAST(sum(amount) AS bigint), CAST(sum(CASE WHEN amount > 0 THEN 1 ELSE -1 END) AS bigint)
               FROM movements WHERE network = $1 AND tx > $2 AND tx < $3 AND final = 1 AND block < $4 GROUP BY 1";
    let since = unbooked.iter().map(|row| row.held_at()).min();
    let values = values![network.id(), &*format!("{payee} "), &*format!("{payee}!"), block, since];
    let left_out: BTreeSet<_> = unbooked.iter().map(|row| Moved::most(row).id).collect();
    let mut cover = Cover::default();
    for mut row in store.query(Lane::Scan, sql, values).await? {
        if !left_out.contains(&row.text()?) {
            cover.amount = cover.amount.saturating_add(row.amount()?);
            cover.transfers += row.integer()?.unwrap_or_default();
        }
    }
    Ok(cover)
}
