//! Anchors in `contracts/Tab.sol`, through JSON-RPC.

use std::sync::Arc;

use tab_core::EvmAddress;
use tab_core::host::BoxFuture;
use tab_evm::{AnchorContract, Anchored, EvmKey, Rpc, Sender};
use tab_x402::system::System;
use url::Url;

use super::{Anchor, AnchorSink, AnchorSource};
use crate::{Error, Hash, Result, web};

/// One log's anchors in a deployment of the anchor contract. It needs a Tokio runtime.
#[derive(Clone)]
pub struct ContractAnchors {
    rpc: Rpc,
    pub(crate) contract: AnchorContract,
    sender: EvmAddress,
    pub(crate) log: Hash,
}

impl ContractAnchors {
    /// The anchors that `sender` commits under the name `log`, which can be any 32 bytes.
    ///
    /// Keep the name apart from the log: whoever can change it can point a verifier at no anchors.
    pub fn new(rpc: Url, chain_id: u64, contract: EvmAddress, sender: EvmAddress, log: Hash) -> Result<Self> {
        let contract = AnchorContract { chain_id, address: contract };
        Ok(Self { rpc: Rpc::new(web::transport()?, Arc::new(System), rpc), contract, sender, log })
    }

    /// Like [`new`](Self::new), but asks the node for its chain and checks that the contract is there.
    pub async fn find(rpc: Url, contract: EvmAddress, sender: EvmAddress, log: Hash) -> Result<Self> {
        let mut found = Self::new(rpc, 0, contract, sender, log)?;
        found.contract.chain_id = found.rpc.chain_id().await.map_err(Error::other)?;
        found.anchors().await?;
        Ok(found)
    }

    /// The account that a private key in hex controls.
    pub fn sender_of(key: &str) -> Result<EvmAddress> {
        key.parse::<EvmKey>().map(|key| key.address()).map_err(Error::other)
    }

    /// Deploys the contract with a private key in hex, which becomes the sender.
    pub async fn deploy(rpc: Url, key: &str, log: Hash) -> Result<Self> {
        let rpc = Rpc::new(web::transport()?, Arc::new(System), rpc);
        let sender = Sender::new(rpc.clone(), key.parse().map_err(Error::other)?, Arc::new(System));
        let contract = AnchorContract::deploy(&sender).await.map_err(Error::other)?;
        Ok(Self { rpc, contract, sender: sender.address(), log })
    }

    /// The EIP-155 id of the contract's chain.
    pub fn chain_id(&self) -> u64 {
        self.contract.chain_id
    }

    /// The contract's address.
    pub fn contract(&self) -> EvmAddress {
        self.contract.address
    }

    /// Whose anchors count.
    pub fn sender(&self) -> EvmAddress {
        self.sender
    }

    /// A sink that sends from the sender's private key, given in hex.
    pub fn sink(&self, key: &str) -> Result<ContractSink> {
        let key: EvmKey = key.parse().map_err(Error::other)?;
        if key.address() != self.sender {
            let (found, sender) = (key.address(), self.sender);
            return Err(Error::other(format!("the key is for {found}, but this log's anchors come from {sender}")));
        }
        Ok(ContractSink { sender: Sender::new(self.rpc.clone(), key, Arc::new(System)), anchors: self.clone() })
    }
}

impl AnchorSource for ContractAnchors {
    fn anchors(&self) -> BoxFuture<'_, Result<Vec<Anchor>>> {
        Box::pin(async move {
            let found = self.contract.anchors(&self.rpc, self.sender, self.log.0).await.map_err(Error::other)?;
            Ok(found.iter().map(|anchor| Anchor { head: Hash(anchor.head), count: anchor.count }).collect())
        })
    }

    fn place(&self) -> String {
        format!("eip155:{}/{}/{}/{}", self.chain_id(), self.contract(), self.sender, self.log)
    }
}

/// Commits anchors to the contract from a local key, which pays the gas.
pub struct ContractSink {
    anchors: ContractAnchors,
    sender: Sender,
}

impl AnchorSink for ContractSink {
    fn anchor(&self, head: Hash, count: u64) -> BoxFuture<'_, Result<String>> {
        let ContractAnchors { contract, log, .. } = &self.anchors;
        let anchor = Anchored { head: head.0, count };
        Box::pin(async move { contract.anchor(&self.sender, log.0, anchor).await.map_err(Error::other) })
    }

    fn place(&self) -> Option<String> {
        Some(self.anchors.place())
    }
}
