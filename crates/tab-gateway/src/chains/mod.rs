//! What the ledgers say of the house's money, whichever network it is on.

mod home;
mod purse;
mod tracer;
pub(crate) mod untied;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::TryStreamExt;
pub(crate) use home::Home;
pub(crate) use purse::Purse;
use tab_core::chain::{Chain, Tip, Traits};
use tab_core::{Address, Network, Timestamp};
use tab_ledger::machine::{Observation, PaymentKey, PaymentRow, Unseen};
use tab_ledger::{Body, CLOCK_LEAD, Movement};
pub(crate) use tracer::Tracer;

use crate::store::{Slice, Store};
use crate::{Code, Fault, Host, Limits};

const CURSOR: &str = "float read to";
const LAST_SEEN: &str = "float's last transfer";

pub(crate) struct Chains {
    pub(crate) host: Host,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) limits: Arc<Limits>,
    /// The network whose clock dates the books.
    pub(crate) home: Network,
    /// Each network's chain, with the house's account on it.
    pub(crate) floats: BTreeMap<Network, (Arc<dyn Chain>, Address)>,
}

impl Chains {
    pub(crate) fn on(&self, network: Network) -> Result<(&dyn Chain, Address), Fault> {
        let gone = || Code::Internal.because(format!("a payment is open on {network}, which is no longer configured"));
        self.floats.get(&network).map(|(chain, float)| (&**chain, *float)).ok_or_else(gone)
    }

    pub(crate) async fn tip(&self) -> Result<Tip, Fault> {
        Ok(self.on(self.home)?.0.tip().await?)
    }

    /// On a new database, skips the transfers from before `first_message`.
    pub(crate) async fn begin_reading(&self, first_message: Timestamp) -> Result<(), Fault> {
        for name in [LAST_SEEN, CURSOR] {
            self.store.setting_or(name, &(first_message - CLOCK_LEAD).to_string()).await?;
        }
        Ok(())
    }

    async fn stored_time(&self, name: &str) -> Result<Timestamp, Fault> {
        let time = self.store.setting(name).await?.and_then(|time| time.parse().ok());
        time.ok_or_else(|| Code::Internal.because("the database does not say how far the float has been read"))
    }

    /// The mirror has been asked for every transfer up to this time.
    pub(crate) async fn read_to(&self) -> Result<Timestamp, Fault> {
        self.stored_time(CURSOR).await
    }

    /// Every deposit up to this time has its credit.
    ///
    /// A public mirror gives its newest block from one database and transfers from replicas, which can be behind it.
    /// So an empty answer proves nothing until the longest lag has passed, or a later transaction has shown.
    pub(crate) async fn sure_to(&self) -> Result<Timestamp, Fault> {
        let read_to = self.read_to().await?;
        Ok(self.stored_time(LAST_SEEN).await?.clamp(read_to - self.limits.replica_lag, read_to))
    }

    /// Gives `note` the float's movements up to a block, a page at a time. A page counts as read once it has succeeded.
    pub(crate) async fn read<F>(&self, until: Tip, note: impl Fn(Vec<Movement>) -> F) -> Result<(), Fault>
    where
        F: Future<Output = Result<(), Fault>>,
    {
        let ((chain, float), read_to) = (self.on(self.home)?, self.read_to().await?);
        if until.time <= read_to {
            return Ok(());
        }
        let mut pages = chain.transfers(float, self.sure_to().await?.into(), until);
        while let Some((transfers, reached)) = pages.try_next().await? {
            note(transfers.iter().filter_map(|transfer| Movement::of(transfer, |account| *account == float)).collect())
                .await?;
            if let Some(reached) = reached {
                self.store.set_setting(LAST_SEEN, &reached.to_string()).await?;
                self.store.set_setting(CURSOR, &reached.max(read_to).to_string()).await?;
            }
        }
        Ok(self.store.set_setting(CURSOR, &until.time.to_string()).await?)
    }

    /// Whether a block, which may not be final, lacks a payment.
    pub(crate) async fn is_unused(&self, row: &PaymentRow, block: Tip) -> Result<bool, Fault> {
        let (chain, float) = self.on(row.ticket.network)?;
        for payer in self.former_floats(row, float).await?.into_iter().chain([float]) {
            if !chain.is_unused(payer, &row.ticket, block).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What a chain now says of one payment, if anything. `known_to` must have been read before this is called.
    pub(crate) async fn observe(&self, row: &PaymentRow, known_to: Timestamp) -> Result<Option<Observation>, Fault> {
        let (ticket, traits, is_sale) =
            (&row.ticket, Traits::of(row.ticket.network), matches!(row.key(), PaymentKey::In(_)));
        let ((chain, float), is_final) =
            (self.on(ticket.network)?, traits.is_final_at_once || known_to > ticket.expiry());
        let (mut payers, mut is_usurped) = (vec![float], false);
        while let Some(payer) = payers.pop() {
            let (transfer, as_of) = chain.find(payer, ticket).await?;
            let movement = transfer.as_ref().and_then(|transfer| Movement::of(transfer, |account| *account == payer));
            match movement.filter(|movement| PaymentKey::of(movement) == row.key()) {
                Some(movement) if is_sale => {
                    return Ok(movement.income().map(|(payer, amount)| Observation::Received(payer, amount)));
                }
                Some(movement) if !is_final => return Ok(Some(Observation::Glimpsed(-movement.net))),
                Some(movement) if movement.untied().is_some() => return Ok(Some(Observation::Untied)),
                Some(movement) => return Ok(Some(Observation::Paid(-movement.net))),
                None if !is_final || as_of <= ticket.expiry() => return Ok(None),
                None => is_usurped |= transfer.is_some(),
            }
            if payer == float && !is_sale {
                payers.extend(self.former_floats(row, float).await?);
            }
        }
        // A sale that is ruled out too soon is still credited when it shows.
        if is_sale || !traits.has_replicas {
            return Ok(Some(Observation::Never));
        }
        let asking = self.host.within(self.limits.lookup_timeout, chain.has_succeeded(ticket.id));
        let by_node = if row.succeeded { Some(true) } else { asking.await.flatten() };
        let (read_to, replica_lag) = (known_to, self.limits.replica_lag);
        Ok(Some(Observation::Unseen(Unseen { read_to, replica_lag, by_node, is_usurped })))
    }

    /// The float's key may have been replaced since a payment was signed, so "never" needs all that its tab has had.
    async fn former_floats(&self, row: &PaymentRow, current: Address) -> Result<BTreeSet<Address>, Fault> {
        let registers = self.store.messages(row.tab, &["register"], Slice::after(0, u32::MAX)).await?;
        let floats = registers.into_iter().filter_map(|stored| match stored.message.body {
            Body::Register(register) => register.floats.get(&row.ticket.network).copied(),
            _ => None,
        });
        Ok(floats.filter(|float| *float != current).collect())
    }
}
