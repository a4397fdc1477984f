//! A payment's nonce, which USDC keeps for an `exact` payment and Permit2 for an `upto`.

use alloy_primitives::{Address, B256};
use alloy_sol_types::{SolEvent, sol};
use serde_json::json;

use crate::flows::AuthorizationUsed;
use crate::permit::{PERMIT2, UnorderedNonceInvalidation, nonceBitmapCall, place_of};
use crate::rpc::Log;
use crate::search::Search;
use crate::{EvmError, Rpc};

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);
}

pub(crate) struct Nonce {
    pub(crate) keeper: Address,
    pub(crate) payer: Address,
    pub(crate) value: B256,
}

impl Nonce {
    /// Whether it was used or cancelled by a block.
    pub(crate) async fn is_marked(&self, rpc: &Rpc, block: impl serde::Serialize) -> Result<bool, EvmError> {
        if self.keeper != PERMIT2 {
            let call = authorizationStateCall { authorizer: self.payer, nonce: self.value };
            return rpc.view(self.keeper, call, block).await;
        }
        let (word, bit) = place_of(self.value.0);
        Ok(rpc.view(PERMIT2, nonceBitmapCall { owner: self.payer, word }, block).await?.bit(bit))
    }

    /// Whether one that is marked was cancelled in these blocks, and not used. Only an event says which.
    ///
    /// With no event it counts as used: a node's logs can trail its state, and only the payer can cancel.
    pub(crate) async fn was_cancelled(&self, rpc: &Rpc, [next, last]: [u64; 2]) -> Result<bool, EvmError> {
        let (payer, events) =
            (self.payer.into_word(), [AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH]);
        let topics = match self.keeper {
            PERMIT2 => json!([UnorderedNonceInvalidation::SIGNATURE_HASH, payer]),
            _ => json!([events, payer, self.value]),
        };
        let mut search = Search { contract: self.keeper, topics, next, last };
        while let Some(logs) = search.next_page(rpc).await? {
            if let Some(is_cancelled) = logs.iter().find_map(|log| self.is_cancelled_by(log)) {
                return Ok(is_cancelled);
            }
        }
        Ok(false)
    }

    /// `None` means that the log is of other nonces.
    fn is_cancelled_by(&self, log: &Log) -> Option<bool> {
        let Some(event) = log.event::<UnorderedNonceInvalidation>(PERMIT2) else {
            return Some(log.event::<AuthorizationCanceled>(self.keeper).is_some());
        };
        let (word, bit) = place_of(self.value.0);
        (event.word == word && event.mask.bit(bit)).then_some(true)
    }
}
