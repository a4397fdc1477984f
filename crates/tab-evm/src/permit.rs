//! Permit2's `PermitWitnessTransferFrom`, as x402's `upto` signs it.

use alloy_primitives::{Address, B256, U256, address};
use alloy_sol_types::{SolStruct, eip712_domain, sol};
use serde_json::{Value, json};
use tab_core::EvmAddress;

use crate::{Authorization, Deployment};

/// Permit2, which has this address on every chain. It moves a token only against its owner's signature.
pub(crate) const PERMIT2: Address = address!("0x000000000022D473030F116dDEE9F6B43aC78BA3");
/// x402's contract, which alone can use a permit. It pays only the witness's payee, and only at its facilitator's call.
pub(crate) const SPENDER: Address = address!("0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002");

sol! {
    struct TokenPermissions { address token; uint256 amount; }
    struct Witness { address to; address facilitator; uint256 validAfter; }
    struct PermitWitnessTransferFrom {
        TokenPermissions permitted;
        address spender;
        uint256 nonce;
        uint256 deadline;
        Witness witness;
    }

    struct PermitTransferFrom { TokenPermissions permitted; uint256 nonce; uint256 deadline; }
    struct TokenPermit { uint256 value; uint256 deadline; bytes32 r; bytes32 s; uint8 v; }
    function settle(PermitTransferFrom permit, uint256 amount, address owner, Witness witness, bytes signature);
    function settleWithPermit(
        TokenPermit approval, PermitTransferFrom permit, uint256 amount, address owner, Witness witness, bytes signature
    );

    function nonceBitmap(address owner, uint256 word) returns (uint256);
    event UnorderedNonceInvalidation(address indexed owner, uint256 word, uint256 mask);
}

/// The word of Permit2's bitmap that a nonce is in, and its bit there.
pub(crate) fn place_of(nonce: [u8; 32]) -> (U256, usize) {
    let [.., bit] = nonce;
    (U256::from_be_bytes(nonce) >> 8_u8, bit.into())
}

/// Leave for one transfer of USDC, of up to `terms.value`. It is valid at both ends of its life too.
pub(crate) struct Permit {
    pub(crate) chain: Deployment,
    pub(crate) terms: Authorization,
    /// Who chooses the amount.
    pub(crate) facilitator: EvmAddress,
}

impl Permit {
    pub(crate) fn payload(&self, signature: &str) -> Value {
        let Authorization { from, to, value, valid_after, valid_before, nonce } = self.terms;
        json!({
            "signature": signature,
            "permit2Authorization": {
                "from": from.checksummed(),
                "permitted": { "token": self.chain.usdc.to_string(), "amount": value.to_string() },
                "spender": SPENDER.to_string(),
                "nonce": U256::from_be_bytes(nonce).to_string(),
                "deadline": valid_before.to_string(),
                "witness": {
                    "to": to.checksummed(),
                    "facilitator": self.facilitator.checksummed(),
                    "validAfter": valid_after.to_string(),
                },
            },
        })
    }

    pub(crate) fn signing_hash(&self) -> B256 {
        let Authorization { to, value, valid_after, valid_before, nonce, .. } = self.terms;
        let message = PermitWitnessTransferFrom {
            permitted: TokenPermissions { token: self.chain.usdc, amount: U256::from(value) },
            spender: SPENDER,
            nonce: U256::from_be_bytes(nonce),
            deadline: U256::from(valid_before),
            witness: Witness {
                to: to.0.into(),
                facilitator: self.facilitator.0.into(),
                validAfter: U256::from(valid_after),
            },
        };
        let domain = eip712_domain! { name: "Permit2", chain_id: self.chain.id, verifying_contract: PERMIT2, };
        message.eip712_signing_hash(&domain)
    }
}
