//! Sending a transaction from a local key.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::{Address, B256, Bytes, U64, U128, U256, keccak256};
use alloy_rlp::Encodable;
use alloy_sol_types::{SolCall, sol};
use serde_json::json;
use tab_core::chain::HOUSE_MEMO;
use tab_core::host::Clock;
use tab_core::{EvmAddress, Usdc};

use crate::permit::PERMIT2;
use crate::rpc::Receipt;
use crate::{Deployment, EvmError, EvmKey, Rpc};

const POLL: Duration = Duration::from_millis(250);
const MOST_POLLS: u32 = 480;

sol! {
    function transfer(address to, uint256 value) returns (bool);
    function approve(address spender, uint256 value) returns (bool);
}

/// An account that pays for its own gas.
#[derive(Clone)]
pub struct Sender {
    pub(crate) rpc: Rpc,
    key: EvmKey,
    clock: Arc<dyn Clock>,
}

/// EIP-1559's envelope: its type byte, then the fields as an RLP list.
fn envelope(fields: &[&dyn Encodable]) -> Vec<u8> {
    let mut bytes = vec![2];
    alloy_rlp::encode_list::<_, dyn Encodable>(fields, &mut bytes);
    bytes
}

impl Sender {
    /// Sends from `key` through `rpc`.
    pub fn new(rpc: Rpc, key: EvmKey, clock: Arc<dyn Clock>) -> Self {
        Self { rpc, key, clock }
    }

    /// The account.
    pub fn address(&self) -> EvmAddress {
        self.key.address()
    }

    /// Sends USDC, marked as the house's own, and returns the transaction's hash.
    pub async fn withdraw(&self, chain: Deployment, to: EvmAddress, amount: Usdc) -> Result<String, EvmError> {
        if [Address::ZERO, chain.usdc].contains(&to.0.into()) {
            return Err(EvmError(format!("USDC that is sent to {to} is lost for good; give a wallet's address")));
        }
        let call = transferCall { to: to.0.into(), value: U256::from(amount.micro().max(0)) };
        self.call_usdc(chain, "a withdrawal", [&call.abi_encode(), HOUSE_MEMO.as_bytes()].concat()).await
    }

    /// Lets Permit2 move any of the account's USDC that the account signs for, or none. Returns the transaction's hash.
    pub async fn approve_permit2(&self, chain: Deployment, is_approved: bool) -> Result<String, EvmError> {
        let (what, value) = if is_approved { ("an approval", U256::MAX) } else { ("revoking", U256::ZERO) };
        self.call_usdc(chain, what, approveCall { spender: PERMIT2, value }.abi_encode()).await
    }

    async fn call_usdc(&self, chain: Deployment, what: &str, data: Vec<u8>) -> Result<String, EvmError> {
        let (from, network) = (self.address().checksummed(), chain.network.title());
        let no_gas = format!("{what} pays its own gas: send a little ETH to {from} on {network}, such as 0.0001");
        if self.rpc.ask::<U256>("eth_getBalance", json!([from, "latest"])).await?.is_zero() {
            return Err(EvmError(no_gas));
        }
        match self.send(chain.id, Some(chain.usdc), data).await {
            Err(error) if error.0.to_lowercase().contains("insufficient funds") => Err(EvmError(no_gas)),
            sent => Ok(sent?.transaction_hash.to_string()),
        }
    }

    /// Calls `to`, or creates a contract, and waits up to two minutes for the transaction to succeed.
    pub(crate) async fn send(&self, chain_id: u64, to: Option<Address>, data: Vec<u8>) -> Result<Receipt, EvmError> {
        let (rpc, from, data) = (&self.rpc, self.address(), Bytes::from(data));
        let nonce: U64 = rpc.ask("eth_getTransactionCount", json!([from, "pending"])).await?;
        let gas: U64 = rpc.ask("eth_estimateGas", json!([{ "from": from, "to": to, "data": data }])).await?;
        let tip: U128 = rpc.ask("eth_maxPriorityFeePerGas", json!([])).await?;
        let base_fee = rpc.block("latest").await?.base_fee_per_gas.unwrap_or_default();

        // The margins cover a base fee and a state that move before the transaction is mined.
        let most_fee = base_fee.saturating_add(base_fee).saturating_add(tip);
        let gas = gas.saturating_add(gas >> 2_u8);
        let raw = {
            let (nonce, gas, tip, most_fee) =
                (nonce.to::<u64>(), gas.to::<u64>(), tip.to::<u128>(), most_fee.to::<u128>());
            let to: &[u8] = to.as_ref().map_or(&[], |to| to.as_slice());
            let (data, value, access_list) = (data.as_ref() as &[u8], 0_u8, Vec::<u64>::new());
            let unsigned: [&dyn Encodable; 9] =
                [&chain_id, &nonce, &tip, &most_fee, &gas, &to, &value, &data, &access_list];
            let (signature, odd) = self.key.sign(keccak256(envelope(&unsigned)));
            let (r, s) = signature.split_at(32);
            let [r, s] = [r, s].map(|half| U256::from_be_slice(half).to_be_bytes_trimmed_vec());
            envelope(&[unsigned.as_slice(), &[&odd, &r.as_slice(), &s.as_slice()]].concat())
        };
        let hash = keccak256(&raw);
        // A failure from here on may be only a lost answer, and to send it again would do it twice.
        let in_doubt = |error| EvmError(format!("{error}; look transaction {hash} up before you try again"));
        rpc.ask::<B256>("eth_sendRawTransaction", json!([Bytes::from(raw)])).await.map_err(in_doubt)?;
        for _ in 0..MOST_POLLS {
            match rpc.receipt(hash).await.map_err(in_doubt)? {
                Some(receipt) if receipt.status == U64::ONE => return Ok(receipt),
                Some(_) => return Err(EvmError(format!("transaction {hash} was reverted"))),
                None => self.clock.sleep(POLL).await,
            }
        }
        Err(EvmError(format!("transaction {hash} is not mined after two minutes; it may still be")))
    }
}
