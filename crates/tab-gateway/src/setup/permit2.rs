//! The float's approval of Permit2, without which no `upto` offer is paid.

use tab_core::{EvmAddress, Network, Usdc};

use super::on_base::OnBase;
use super::{Config, Doing, SetupError};

/// How much of the float's USDC Permit2 may move.
#[derive(Clone, Copy, Debug)]
pub struct Permit2 {
    pub network: Network,
    pub float: EvmAddress,
    pub allowance: Usdc,
}

impl Permit2 {
    /// Whether it has no limit, as `tab approve-permit2` leaves it.
    pub fn is_approved(&self) -> bool {
        self.allowance == Usdc::from_micro(i64::MAX)
    }
}

impl Config {
    /// Asks the node whether the float on Base has approved Permit2.
    pub async fn permit2(&self) -> Result<Permit2, SetupError> {
        let OnBase { usdc, chain, sender } = self.on_base()?;
        let allowance = chain.permit2_allowance(sender.address().into()).await.doing("evm.rpc_url")?;
        Ok(Permit2 { network: usdc.network, float: sender.address(), allowance })
    }

    /// Gives the approval or takes it back, and returns the transaction.
    pub async fn approve_permit2(&self, is_approved: bool) -> Result<String, SetupError> {
        let OnBase { usdc, sender, .. } = self.on_base()?;
        sender.approve_permit2(usdc, is_approved).await.map_err(|error| SetupError(error.0))
    }
}
