//! The float on Base, for an operator's command.

use std::sync::Arc;

use tab_evm::{Deployment, EvmChain, Sender};
use tab_x402::system::System;

use super::evm::deployment;
use super::outage::Watched;
use super::{Config, SetupError};

/// No node has been asked anything yet.
pub(super) struct OnBase {
    pub(super) usdc: Deployment,
    pub(super) chain: EvmChain,
    pub(super) sender: Sender,
}

impl Config {
    pub(super) fn on_base(&self) -> Result<OnBase, SetupError> {
        let evm =
            self.evm.as_ref().ok_or_else(|| SetupError("the config has no [evm], so no float on Base".to_owned()))?;
        let (key, usdc) = (evm.key()?, deployment(self.network)?);
        let nodes = evm.nodes(Watched::new(self.outbound_proxy()?)?)?.only_on(usdc.id);
        Ok(OnBase { usdc, chain: EvmChain::on(usdc, nodes.clone()), sender: Sender::new(nodes, key, Arc::new(System)) })
    }
}
