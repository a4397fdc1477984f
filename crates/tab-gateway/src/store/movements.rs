//! What has moved the floats, beside purchases.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use futures_util::future::try_join_all;
use tab_core::chain::LONGEST_SEALED_LIFE;
use tab_core::{Address, Network, Timestamp, Usdc};
use tab_ledger::Movement;
use tab_ledger::machine::PaymentRow;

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
    /// Recording the same one of a kind again adds nothing.
    pub(crate) id: String,
    pub(crate) kind: Kind,
    pub(crate) at: Timestamp,
    pub(crate) block: u64,
    /// What the float gained, or lost if negative.
    pub(crate) amount: Usdc,
}

impl Moved {
    pub(crate) fn of(Movement { id, at, height, net, .. }: &Movement, kind: Kind) -> Self {
        Self { id: id.to_string(), kind, at: *at, block: *height, amount: *net }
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

    /// Of all kinds together.
    pub(crate) fn net(&self) -> [Usdc; 3] {
        let add = |[a, b, c]: [Usdc; 3], [x, y, z]: &[Usdc; 3]| {
            [a.saturating_add(*x), b.saturating_add(*y), c.saturating_add(*z)]
        };
        self.0.values().fold([Usdc::ZERO; 3], add)
    }
}

/// The `upto` payments to a payee that an untied transfer at this time could be. None is known to have lapsed unused.
pub(crate) async fn upto_live_at(store: &dyn Store, payee: Address, at: Timestamp) -> StoreResult<Vec<PaymentRow>> {
    // A row has `check_at` while it is in doubt, and `expires` once it is over. Both follow from its expiry.
    let sql = "SELECT json FROM payments WHERE (check_at BETWEEN $1 AND $2 OR expires BETWEEN $3 AND $4)
               AND json LIKE '%\"upto\":true%' ORDER BY key";
    let (last, kept) = (at + REACH, PaymentRow::KEPT);
    let mut rows: Vec<PaymentRow> =
        all(store.query(Lane::Scan, sql, values![at, last, at + kept, last + kept]).await?, Row::json)?;
    rows.retain(|row| row.ticket.payee == payee && (row.ticket.start..=row.ticket.deadline).contains(&at));
    Ok(rows)
}
