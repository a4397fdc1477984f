//! Bringing the books into line with the ledgers: all of the float's transfers, and each payment that is in doubt.

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tab_core::chain::{Tip, Traits};
use tab_core::{Network, Timestamp};
use tab_ledger::Movement;
use tab_ledger::machine::{
    Deposit, FREED_AFTER, Observation, PaymentKey, PaymentRow, PaymentState, Purpose, Resolve, ResolveIn,
};

use crate::chains::untied;
use crate::store::movements::{self, Kind, Moved};
use crate::{Actor, Books, Chains, Code, Fault, Host, Leases, Lost};

const AT_ONCE: usize = 8;

pub(crate) struct Reconciler {
    pub(crate) host: Host,
    pub(crate) books: Arc<Books>,
    pub(crate) chains: Arc<Chains>,
    pub(crate) leases: Arc<Leases>,
    pub(crate) lost: Arc<Lost>,
}

impl Reconciler {
    /// Reads the float's transfers up to a block. Deposits come in this way, and payments are confirmed a page at a time.
    pub(crate) async fn read_float(&self, until: Tip, actor: Actor) -> Result<(), Fault> {
        let note = |page: Vec<Movement>| async move {
            self.lost.note(self.book_page(self.chains.home, page, true, actor).await?, Movement::is_sealed).await
        };
        self.chains.read(until, note).await
    }

    /// Books some of the float's movements, and returns the outflows that nothing explains.
    pub(crate) async fn book_page(
        &self,
        network: Network,
        page: Vec<Movement>,
        is_final: bool,
        actor: Actor,
    ) -> Result<Vec<Movement>, Fault> {
        let ours = self.books.store.payments(page.iter().map(PaymentKey::of).collect()).await?;
        // USDC and Permit2 each keep nonces, so whoever has the key could use one again in the other.
        let row = |movement: &Movement| {
            ours.get(&PaymentKey::of(movement)).filter(|row| movement.is_signed && movement.is_drawn == row.ticket.upto)
        };
        let explained = join_all(page.iter().map(|movement| self.book(movement, row(movement), is_final, actor))).await;
        let mut explained = explained.into_iter().collect::<Result<Vec<_>, _>>()?;
        let untied = untied::explain(&self.chains, &page, is_final).await?;
        for (movement, is_explained) in page.iter().zip(&mut explained) {
            *is_explained |= untied.contains(&movement.id);
        }
        let moved = page.iter().zip(&explained).filter_map(|(movement, is_explained)| {
            Some(Moved::of(movement, kind(movement, row(movement), *is_explained)?))
        });
        movements::record(&*self.books.store, network, moved.collect(), is_final).await?;
        let mut strays = Vec::new();
        for (movement, is_explained) in page.into_iter().zip(explained) {
            let Movement { id, net, depositor, .. } = movement;
            match is_explained {
                true => {}
                false if net.is_negative() => strays.push(movement),
                false => {
                    let tab = depositor.map(|tab| tab.to_string());
                    tracing::info!(tx = %id, amount = %net, tab, "a transfer to the float names no tab, and stays with the house");
                }
            }
        }
        Ok(strays)
    }

    /// Returns whether the books now explain it.
    async fn book(
        &self,
        movement: &Movement,
        row: Option<&PaymentRow>,
        is_final: bool,
        actor: Actor,
    ) -> Result<bool, Fault> {
        Ok(match (row, movement.income(), movement.depositor) {
            (Some(row), ..) if row.state == PaymentState::Confirmed => true,
            (Some(row), ..) if !is_final && row.state != PaymentState::Open => true,
            (Some(row), income, _) => {
                let paid =
                    if is_final { Observation::Paid(-movement.net) } else { Observation::Glimpsed(-movement.net) };
                let seen = income.map_or(paid, |(payer, amount)| Observation::Arrived(payer, amount));
                // A payment has one repair at most, so one that was reversed in error is left to the operator.
                self.books.run(row.tab, actor, ResolveIn(Resolve(row.key(), seen), movement.hash)).await?.state
                    != PaymentState::Reversed
            }
            (None, _, Some(tab)) => match self.books.run(tab.into(), actor, Deposit(movement.clone())).await {
                Err(fault) if fault.code == Code::TabNotFound => false,
                credited => credited.map(|()| true)?,
            },
            (None, ..) => movement.is_house,
        })
    }

    /// Looks at the payments that are due on the network whose transfers are final at once.
    pub(crate) async fn reconcile_due(&self, actor: Actor) -> Result<(), Fault> {
        self.reconcile_until(self.chains.home, self.host.now(), self.chains.read_to().await?, actor).await
    }

    /// Looks at a network's payments that are due by a time. One that fails does not hold up the others.
    pub(crate) async fn reconcile_until(
        &self,
        network: Network,
        due_by: Timestamp,
        known_to: Timestamp,
        actor: Actor,
    ) -> Result<(), Fault> {
        let (mut last, mut result) = (None, Ok(()));
        while let Some(mut rows) = self.books.due_payments(due_by, &mut last).await? {
            result = rows.iter().try_for_each(|row| self.chains.on(row.ticket.network).map(drop)).and(result);
            rows.retain(|row| row.ticket.network == network);
            result = each(rows.iter().map(|row| self.attend(row, known_to, actor)).collect()).await.and(result);
        }
        result
    }

    /// Frees the headroom of the payments past `last` that a block, long after their expiry, still lacks.
    pub(crate) async fn free_unused(
        &self,
        network: Network,
        block: Tip,
        last: &mut Option<PaymentRow>,
    ) -> Result<(), Fault> {
        let mut next = last.clone();
        while let Some(mut rows) = self.books.due_payments(block.time - FREED_AFTER, &mut next).await? {
            rows.retain(|row| row.ticket.network == network && row.can_be_freed_at(block.time));
            each(rows.iter().map(|row| self.free(row, block)).collect()).await?;
            last.clone_from(&next);
        }
        Ok(())
    }

    async fn free(&self, row: &PaymentRow, block: Tip) -> Result<(), Fault> {
        if self.chains.is_unused(row, block).await? {
            self.books.run(row.tab, Actor::Job, Resolve(row.key(), Observation::Unused(block.time))).await?;
        }
        Ok(())
    }

    async fn attend(&self, row: &PaymentRow, known_to: Timestamp, actor: Actor) -> Result<(), Fault> {
        let is_wanted = row.is_worth_a_look(known_to) && !self.leases.attended.is_locked(&row.key());
        if is_wanted && !self.leases.is_busy_elsewhere(row.owner()).await? {
            self.look(row, known_to, actor).await?;
        }
        Ok(())
    }

    /// Books what the ledger says of a payment, for a caller that waits. Returns the payment as it then stands.
    ///
    /// Where blocks can be replaced it asks nothing, since the watcher finds any number of payments in one request.
    pub(crate) async fn reconcile(&self, row: &PaymentRow) -> Result<PaymentRow, Fault> {
        if !Traits::of(row.ticket.network).is_final_at_once {
            return Ok(row.clone());
        }
        self.look(row, self.chains.read_to().await?, Actor::Caller).await
    }

    async fn look(&self, row: &PaymentRow, known_to: Timestamp, actor: Actor) -> Result<PaymentRow, Fault> {
        let seen = match row.received() {
            Some((payer, amount)) => Some(Observation::Received(payer, amount)),
            None => self.chains.observe(row, known_to).await?,
        };
        let Some(seen) = seen else { return Ok(row.clone()) };
        if matches!(seen, Observation::Untied) {
            untied::note_most(&self.chains, row).await?;
        }
        self.books.run(row.tab, actor, Resolve(row.key(), seen)).await
    }
}

/// Where a movement stands in the float's statement, unless the purchase log has it.
fn kind(movement: &Movement, row: Option<&PaymentRow>, is_explained: bool) -> Option<Kind> {
    let is_tabs = row.is_some() || movement.depositor.is_some();
    Some(match row.map(|row| &row.purpose) {
        _ if movement.net.is_positive() => {
            if is_explained && is_tabs {
                Kind::Earned
            } else {
                Kind::TopUp
            }
        }
        Some(Purpose::Spend { .. }) if is_explained => return None,
        Some(Purpose::Payout) if is_explained => Kind::PaidOut,
        _ if movement.is_house => Kind::Withdrawn,
        None if is_explained => Kind::Untied,
        _ => Kind::Lost,
    })
}

/// Runs all of them, a few at once, and returns the last fault.
async fn each(looks: Vec<impl Future<Output = Result<(), Fault>>>) -> Result<(), Fault> {
    stream::iter(looks).buffered(AT_ONCE).fold(Ok(()), |so_far, next| std::future::ready(next.and(so_far))).await
}
