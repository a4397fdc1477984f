//! What the house has left to pay with.

use futures_util::future::{join, join_all};
use serde_json::json;
use tab_core::{AccountId, Address, Network, Usdc};
use tab_hedera::HBAR;

use super::Event;
use crate::{Fault, Gateway};

/// A balance that stays low is reported again once in this many seconds.
const REMINDER: u64 = 60 * 60;

/// The balances below which the operator is told.
#[derive(Clone, Copy, Debug)]
pub struct Low {
    /// A float's USDC.
    pub float: Usdc,
    /// The hbar of an account that pays fees.
    pub hbar: u64,
}

impl Default for Low {
    fn default() -> Self {
        Self { float: Usdc::from_micro(5_000_000), hbar: 10 }
    }
}

/// The balances that could be read in time.
pub(crate) struct Balances {
    pub(crate) floats: Vec<(Network, Address, Usdc)>,
    /// In tinybars.
    pub(crate) fees: Vec<(AccountId, u64)>,
}

impl Gateway {
    pub(crate) async fn balances(&self) -> Balances {
        let patience = self.limits().lookup_timeout;
        let floats = self.parts.rails.iter().map(|rail| async move {
            Some((rail.network(), rail.payer(), self.within(patience, rail.balance()).await?.ok()?))
        });
        let fees = self.settings.house.iter().map(|&account| async move {
            Some((account, self.within(patience, self.parts.mirror.account(account)).await?.ok()??.tinybars))
        });
        let (floats, fees) = join(join_all(floats), join_all(fees)).await;
        Balances { floats: floats.into_iter().flatten().collect(), fees: fees.into_iter().flatten().collect() }
    }

    pub(crate) async fn watch_balances(&self) -> Result<(), Fault> {
        let (Balances { floats, fees }, low) = (self.balances().await, self.settings.low);
        let hour = self.now().secs() / REMINDER;
        for (network, account, balance) in floats.into_iter().filter(|(.., balance)| *balance < low.float) {
            let message = format!("The float {account} on {network} is down to {} USDC.", balance.exact());
            let data = json!({
                "network": network, "account": account, "balance": balance, "threshold": low.float, "message": message,
            });
            self.raise(Event { kind: "float.low", cause: format!("{network} {hour}"), data }).await?;
        }
        for (account, tinybars) in fees.into_iter().filter(|(_, tinybars)| tinybars / HBAR < low.hbar) {
            let (balance, threshold) = (format!("{}.{:08}", tinybars / HBAR, tinybars % HBAR), low.hbar.to_string());
            let message = format!("Account {account} is down to {balance} hbar for fees.");
            let data = json!({"account": account, "balance": balance, "threshold": threshold, "message": message});
            self.raise(Event { kind: "fees.low", cause: format!("{account} {hour}"), data }).await?;
        }
        Ok(())
    }
}
