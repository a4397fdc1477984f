//! What a transaction's own call says of a transfer that has no nonce in the logs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use alloy_primitives::{Address, B256, Bytes};
use alloy_sol_types::SolCall;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tab_core::chain::HOUSE_MEMO;
use tab_core::host::lock;

use crate::permit::{SPENDER, settleCall, settleWithPermitCall};
use crate::{EvmError, Rpc};

/// A transfer has no memo here, so an account marks its own with this many bytes at the end of the call's data.
const MARK_BYTES: usize = HOUSE_MEMO.len();
const AT_ONCE: usize = 8;
/// Past this many, all are forgotten. They take some 6 MB.
const MOST_KEPT: usize = 50_000;

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) sender: Address,
    pub(crate) mark: Option<[u8; MARK_BYTES]>,
    /// The nonce of the permit that it settles, if that is all that it does.
    pub(crate) nonce: Option<B256>,
}

#[derive(Deserialize)]
struct Sent {
    from: Address,
    to: Option<Address>,
    input: Bytes,
}

impl Sent {
    /// Only a call straight to x402's contract proves its nonce. Any other contract may do what its data does not say.
    fn nonce(&self, token: Address) -> Option<B256> {
        let input = Some(&self.input).filter(|_| self.to == Some(SPENDER))?;
        let with_approval = |_| settleWithPermitCall::abi_decode(input).map(|call| call.permit);
        let permit = settleCall::abi_decode(input).map(|call| call.permit).or_else(with_approval).ok()?;
        (permit.permitted.token == token).then(|| permit.nonce.into())
    }
}

/// A block is read several times and a transaction never changes, so each is asked for once. Clones share the answers.
#[derive(Clone, Default)]
pub(crate) struct Calls(Arc<Mutex<BTreeMap<B256, Call>>>);

impl Calls {
    /// The calls of some transactions that have moved `token`.
    pub(crate) async fn of(
        &self,
        rpc: &Rpc,
        token: Address,
        transactions: BTreeSet<B256>,
    ) -> Result<BTreeMap<B256, Call>, EvmError> {
        let ask = |hash| async move { Ok((hash, self.call(rpc, token, hash).await?)) };
        stream::iter(transactions).map(ask).buffered(AT_ONCE).try_collect().await
    }

    async fn call(&self, rpc: &Rpc, token: Address, hash: B256) -> Result<Call, EvmError> {
        if let Some(call) = lock(&self.0).get(&hash) {
            return Ok(*call);
        }
        let sent: Sent = rpc.ask("eth_getTransactionByHash", json!([hash])).await?;
        let call = Call { sender: sent.from, mark: sent.input.last_chunk().copied(), nonce: sent.nonce(token) };
        let mut kept = lock(&self.0);
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(hash, call);
        Ok(call)
    }
}
