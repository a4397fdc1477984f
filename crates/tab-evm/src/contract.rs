//! The anchor contract, `contracts/Tab.sol`.

use alloy_primitives::{Address, U64, U256};
use alloy_sol_types::{SolCall, SolEvent};
use tab_core::EvmAddress;

use crate::{EvmError, Rpc, Sender};

const BYTECODE: &str = include_str!("Tab.hex");
const PAGE: u64 = 500;

mod abi {
    alloy_sol_types::sol! {
        struct Anchor { bytes32 head; uint64 count; uint64 blockNumber; }
        event Anchored(address indexed sender, bytes32 indexed log, bytes32 head, uint64 count);
        function anchor(bytes32 log, bytes32 head, uint64 count);
        function total(address sender, bytes32 log) returns (uint256);
        function page(address sender, bytes32 log, uint256 start, uint256 limit) returns (Anchor[]);
    }
}

/// A head that the contract keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchored {
    /// The hash of the log's record number `count`.
    pub head: [u8; 32],
    /// How many records it covers.
    pub count: u64,
}

/// A deployment of the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AnchorContract {
    /// The EIP-155 id of its chain.
    pub chain_id: u64,
    /// Its address.
    pub address: EvmAddress,
}

impl AnchorContract {
    /// The ABI of `anchor`, for services that build the call themselves.
    pub const ANCHOR_ABI: &str = r#"[{"type":"function","name":"anchor","stateMutability":"nonpayable","inputs":[{"name":"log","type":"bytes32"},{"name":"head","type":"bytes32"},{"name":"count","type":"uint64"}],"outputs":[]}]"#;

    /// Deploys it on the sender's chain.
    pub async fn deploy(sender: &Sender) -> Result<Self, EvmError> {
        let code = hex::decode(BYTECODE.trim()).map_err(|error| EvmError(format!("the bytecode is bad: {error}")))?;
        let chain_id = sender.rpc.chain_id().await?;
        let receipt = sender.send(chain_id, None, code).await?;
        let missing = || EvmError(format!("transaction {} created no contract", receipt.transaction_hash));
        Ok(Self { chain_id, address: EvmAddress(receipt.contract_address.ok_or_else(missing)?.into_array()) })
    }

    /// Commits a head of the sender's `log`, and returns the transaction's hash.
    ///
    /// If an earlier try committed the same head and only its answer was lost, that transaction is returned.
    pub async fn anchor(&self, sender: &Sender, log: [u8; 32], anchor: Anchored) -> Result<String, EvmError> {
        let (rpc, contract, from) = (&sender.rpc, self.at(), Address::from(sender.address().0));
        let (block, total) = self.total(rpc, from, log).await?;
        let last = self.page(rpc, from, log, total.saturating_sub(1), block).await?.pop();
        if let Some(last) = last.filter(|last| (last.head.0, last.count) == (anchor.head, anchor.count)) {
            let topics = [abi::Anchored::SIGNATURE_HASH, from.into_word(), log.into()];
            if let Some(event) = rpc.logs(contract, topics, [last.blockNumber; 2]).await?.last() {
                return Ok(event.transaction_hash.to_string());
            }
        }
        let call = abi::anchorCall { log: log.into(), head: anchor.head.into(), count: anchor.count };
        Ok(sender.send(self.chain_id, Some(contract), call.abi_encode()).await?.transaction_hash.to_string())
    }

    /// Every anchor of a sender's `log`, oldest first, as of one block.
    pub async fn anchors(&self, rpc: &Rpc, sender: EvmAddress, log: [u8; 32]) -> Result<Vec<Anchored>, EvmError> {
        let (block, total) = self.total(rpc, sender.0.into(), log).await?;
        let mut found = Vec::new();
        while (found.len() as u64) < total {
            let page = self.page(rpc, sender.0.into(), log, found.len() as u64, block).await?;
            if page.is_empty() {
                return Err(EvmError(format!("the node gives {} of the log's {total} anchors", found.len())));
            }
            found.extend(page.iter().map(|anchor| Anchored { head: anchor.head.0, count: anchor.count }));
        }
        Ok(found)
    }

    fn at(&self) -> Address {
        self.address.0.into()
    }

    /// The latest block, and how many anchors the log has in it. It fails unless the contract is really there.
    async fn total(&self, rpc: &Rpc, sender: Address, log: [u8; 32]) -> Result<(U64, u64), EvmError> {
        rpc.must_serve(self.chain_id).await?;
        let block = rpc.block("latest").await?.number;
        let total = rpc.view(self.at(), abi::totalCall { sender, log: log.into() }, block).await?;
        Ok((block, total.saturating_to()))
    }

    async fn page(
        &self,
        rpc: &Rpc,
        sender: Address,
        log: [u8; 32],
        start: u64,
        block: U64,
    ) -> Result<Vec<abi::Anchor>, EvmError> {
        let (start, limit) = (U256::from(start), U256::from(PAGE));
        rpc.view(self.at(), abi::pageCall { sender, log: log.into(), start, limit }, block).await
    }
}
