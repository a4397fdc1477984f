//! Bringing the books into line with the ledgers: all of the float's transfers, and each payment that is in doubt.

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tab_core::chain::Tip;
use tab_core::{Network, Timestamp};
use tab_ledger::Movement;
use tab_ledger::machine::{Deposit, Observation, PaymentKey, PaymentRow, PaymentState, Resolve};

use crate::{Actor, Alerts, Books, Chains, Code, Event, Fault, Host, Leases};

const AT_ONCE: usize = 8;

pub(crate) struct Reconciler {
    pub(crate) host: Host,
    pub(crate) books: Arc<Books>,
    pub(crate) chains: Arc<Chains>,
    pub(crate) leases: Arc<Leases>,
    pub(crate) alerts: Arc<Alerts>,
}

impl Reconciler {
    /// Reads the float's transfers up to a block. Deposits come in this way, and payments are confirmed a page at a time.
    pub(crate) async fn read_float(&self, until: Tip, actor: Actor) -> Result<(), Fault> {
        let note = |page: Vec<Movement>| async move {
            let ours = self.books.store.payments(page.iter().map(PaymentKey::of).collect()).await?;
            let row = |movement: &Movement| ours.get(&PaymentKey::of(movement)).filter(|_| movement.is_signed);
            join_all(page.iter().map(|movement| self.note(movement, row(movement), actor))).await.into_iter().collect()
        };
        self.chains.read(until, note).await
    }

    async fn note(&self, movement: &Movement, row: Option<&PaymentRow>, actor: Actor) -> Result<(), Fault> {
        let Movement { id, net, .. } = *movement;
        let is_explained = match (row, movement.income(), movement.depositor) {
            (Some(row), ..) if row.state == PaymentState::Confirmed => true,
            (Some(row), income, _) => {
                let seen =
                    income.map_or(Observation::Paid(-net), |(payer, amount)| Observation::Arrived(payer, amount));
                // A payment has one repair at most, so one that was reversed in error is left to the operator.
                self.books.run(row.tab, actor, Resolve(row.key(), seen)).await?.state != PaymentState::Reversed
            }
            (None, _, Some(tab)) => match self.books.run(tab, actor, Deposit(movement.clone())).await {
                Err(fault) if fault.code == Code::TabNotFound => false,
                credited => credited.map(|()| true)?,
            },
            (None, ..) => movement.is_house,
        };
        if !is_explained && net.is_negative() {
            self.alerts.raise(Event::unexplained_outflow(id, -net)).await?;
        } else if !is_explained {
            let tab = movement.depositor.map(|tab| tab.to_string());
            tracing::info!(tx = %id, amount = %net, tab, "a transfer to the float names no tab, and stays with the house");
        }
        Ok(())
    }

    /// Looks at a network's payments that are due. One that fails does not hold up the others.
    pub(crate) async fn reconcile_due(&self, network: Network, actor: Actor) -> Result<(), Fault> {
        let (now, mut last, mut known_to, mut result) = (self.host.now(), None, None, Ok(()));
        while let Some(mut rows) = self.books.due_payments(now, &mut last).await? {
            result = rows.iter().try_for_each(|row| self.chains.on(row.ticket.network).map(drop)).and(result);
            rows.retain(|row| row.ticket.network == network);
            let known_to = match known_to {
                _ if rows.is_empty() => continue,
                Some(time) => time,
                None => *known_to.insert(self.chains.known_to(network).await?),
            };
            let looks: Vec<_> = rows.iter().map(|row| self.attend(row, known_to, actor)).collect();
            let results: Vec<_> = stream::iter(looks).buffered(AT_ONCE).collect().await;
            result = results.into_iter().fold(result, |so_far, next| next.and(so_far));
        }
        result
    }

    async fn attend(&self, row: &PaymentRow, known_to: Timestamp, actor: Actor) -> Result<(), Fault> {
        let is_wanted = row.is_worth_a_look(known_to, self.host.now()) && !self.leases.attended.is_locked(&row.key());
        if is_wanted && !self.leases.is_busy_elsewhere(row.owner()).await? {
            self.look(row, known_to, actor).await?;
        }
        Ok(())
    }

    /// Books what the ledger says of a payment, for a caller that waits. Returns the payment as it then stands.
    pub(crate) async fn reconcile(&self, row: &PaymentRow) -> Result<PaymentRow, Fault> {
        self.look(row, self.chains.known_to(row.ticket.network).await?, Actor::Caller).await
    }

    async fn look(&self, row: &PaymentRow, known_to: Timestamp, actor: Actor) -> Result<PaymentRow, Fault> {
        let seen = match row.received() {
            Some((payer, amount)) => Some(Observation::Received(payer, amount)),
            None => self.chains.observe(row, known_to).await?,
        };
        let Some(seen) = seen else { return Ok(row.clone()) };
        self.books.run(row.tab, actor, Resolve(row.key(), seen)).await
    }
}
