//! Whether the float can pay a price, known without asking its node for each spend.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::host::lock;
use tab_core::{Address, Network, Usdc};
use tokio::sync::Mutex as AsyncMutex;

use super::Chains;
use crate::{Code, Fault, Host};

/// The least time between two reads that spends ask for.
const PACE: Duration = Duration::from_secs(1);
const UNKNOWN: Usdc = Usdc::from_micro(i64::MAX);

/// It only spares callers a payment that cannot settle. No limit rests on it.
pub(crate) struct Purse {
    pub(crate) host: Host,
    pub(crate) chains: Arc<Chains>,
    pub(crate) network: Network,
    pub(crate) patience: Duration,
    /// The balance that was last read, less what this instance has put on hold since.
    pub(crate) left: Mutex<Usdc>,
    /// The balance that a spend last read, with how many have been read.
    pub(crate) read: Mutex<(u64, Usdc)>,
    pub(crate) reading: AsyncMutex<()>,
}

impl Purse {
    pub(crate) fn pays(&self, seller: Address) -> bool {
        seller.hedera().is_some() == self.network.is_hedera()
    }

    pub(crate) fn note_balance(&self, balance: Usdc) {
        *lock(&self.left) = balance;
    }

    pub(crate) fn note_hold(&self, amount: Usdc) {
        let mut left = lock(&self.left);
        *left = left.saturating_sub(amount);
    }

    pub(crate) fn seems_to_cover(&self, price: Usdc) -> bool {
        price <= *lock(&self.left)
    }

    /// Reads the balance, once for all who wait, and fails if it is short. A node that cannot say stops nothing.
    pub(crate) async fn check(&self, price: Usdc) -> Result<(), Fault> {
        let ((chain, float), (reads, last)) = (self.chains.on(self.network)?, *lock(&self.read));
        let _alone = self.reading.lock().await;
        if lock(&self.read).0 == reads {
            if reads > 0 && last < price {
                self.host.sleep(PACE).await;
            }
            let balance = self.host.within(self.patience, chain.balance(float)).await;
            let balance = balance.and_then(Result::ok).unwrap_or(UNKNOWN);
            *lock(&self.read) = (reads + 1, balance);
            self.note_balance(balance);
        }
        let balance = lock(&self.read).1;
        if price <= balance { Ok(()) } else { Err(self.short(float, balance, price)) }
    }

    fn short(&self, float: Address, balance: Usdc, price: Usdc) -> Fault {
        let (network, float) = (self.network.title(), float.evm().map_or(float.to_string(), |evm| evm.checksummed()));
        let (balance, price) = (balance.exact(), price.exact());
        Code::FloatShort.because(format!(
            "the gateway has {balance} USDC and the price is {price}, so nothing was paid; send USDC to {float} on {network}"
        ))
    }
}
