//! EIP-3009's `transferWithAuthorization`, whoever signs it.

use std::time::Duration;

use alloy_primitives::{Address, B256, U256, address};
use alloy_sol_types::{SolStruct, eip712_domain, sol};
use serde_json::{Value, json};
use tab_core::chain::Ticket;
use tab_core::text::excerpt;
use tab_core::{EvmAddress, Network, PaymentId, Timestamp};
use tab_x402::{Declined, Offer, SchemeError};

/// KeeperHub signs nothing that is valid for longer, from `validAfter` to `validBefore`.
const LONGEST_REMOTE_VALIDITY: Duration = Duration::from_secs(600);
const DOMAIN_VERSION: &str = "2";

sol! {
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }
}

/// USDC on one EVM network, with its EIP-712 domain. A seller's word for the domain is never taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deployment {
    /// The network.
    pub network: Network,
    /// Its EIP-155 id.
    pub id: u64,
    pub(crate) usdc: Address,
    name: &'static str,
    /// The node that Base runs for anybody's use. It limits how often it is asked.
    pub public_node: &'static str,
}

impl Deployment {
    /// Base.
    pub const BASE: Self = Self {
        network: Network::Base,
        id: 8453,
        usdc: address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"),
        name: "USD Coin",
        public_node: "https://mainnet.base.org",
    };
    /// Base Sepolia.
    pub const BASE_SEPOLIA: Self = Self {
        network: Network::BaseSepolia,
        id: 84532,
        usdc: address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e"),
        name: "USDC",
        public_node: "https://sepolia.base.org",
    };
    /// Every chain.
    pub const ALL: &[Self] = &[Self::BASE, Self::BASE_SEPOLIA];

    /// The chain of an EVM network.
    pub fn of(network: Network) -> Option<Self> {
        Self::ALL.iter().copied().find(|chain| chain.network == network)
    }

    /// Whether an offer can be paid here with an EIP-3009 authorization.
    pub fn check(&self, offer: &Offer) -> Result<(), Declined> {
        if offer.network() != self.network {
            return Err(Declined::Network(offer.network().to_string()));
        }
        match offer.extra("assetTransferMethod") {
            Some(method) if method != "eip3009" => {
                let method = excerpt(&method.to_string());
                Err(Declined::Terms(format!("its assetTransferMethod is {method}, and only \"eip3009\" is paid")))
            }
            _ => self.check_domain(offer),
        }
    }

    /// A facilitator verifies under the domain that the offer states, so under any other our signature cannot settle.
    fn check_domain(&self, offer: &Offer) -> Result<(), Declined> {
        let spellings: [(&str, &[String]); 5] = [
            ("name", &[self.name.to_owned()]),
            ("version", &[DOMAIN_VERSION.to_owned()]),
            ("verifyingContract", &[format!("{:#x}", self.usdc)]),
            ("chainId", &[self.id.to_string(), format!("{:#x}", self.id), self.network.id().to_owned()]),
            ("salt", &[]),
        ];
        for (field, ours) in spellings {
            let Some(stated) = offer.extra(field) else { continue };
            let text = stated.as_str().map_or_else(|| stated.to_string(), str::to_owned);
            let is_same = |ours: &String| *ours == text || (ours.starts_with("0x") && ours.eq_ignore_ascii_case(&text));
            if !ours.iter().any(is_same) {
                let (stated, ours) =
                    (excerpt(&text), ours.first().map_or("none".to_owned(), |ours| format!("{ours:?}")));
                return Err(Declined::Terms(format!(
                    "its EIP-712 domain is not USDC's: its extra.{field} is {stated:?}, and USDC on {} has {ours}",
                    self.network.name()
                )));
            }
        }
        Ok(())
    }

    /// Fixes a payment's nonce, which is `seed`, and its life in whole seconds.
    ///
    /// The chain's clock may be behind ours, so it starts as early as a remote signer allows.
    pub fn prepare(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, SchemeError> {
        self.check(offer)?;
        self.ticket(offer, now, seed)
    }

    /// The same for an offer of any scheme, which is not checked.
    pub(crate) fn ticket(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, SchemeError> {
        let too_dear = || SchemeError(format!("a price of {} units is too large to pay", offer.price()));
        let deadline = Timestamp::from_secs(now.secs()) + offer.life();
        Ok(Ticket {
            network: self.network,
            id: PaymentId::Nonce(seed),
            payee: offer.payee(),
            amount: offer.price().to_usdc().ok_or_else(too_dear)?,
            start: deadline - LONGEST_REMOTE_VALIDITY,
            deadline,
            upto: offer.is_upto(),
        })
    }
}

/// Leave for one transfer of USDC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Authorization {
    /// Who pays.
    pub from: EvmAddress,
    /// Who is paid.
    pub to: EvmAddress,
    /// How much, in atomic units.
    pub value: u64,
    /// It is valid after this second.
    pub valid_after: u64,
    /// It is valid before this second.
    pub valid_before: u64,
    /// What tells it from every other.
    pub nonce: [u8; 32],
}

impl Authorization {
    /// The authorization that a ticket stands for.
    pub fn of(ticket: &Ticket, from: EvmAddress) -> Result<Self, SchemeError> {
        match (ticket.id, ticket.payee.evm(), u64::try_from(ticket.amount.micro())) {
            (PaymentId::Nonce(nonce), Some(to), Ok(value)) => Ok(Self {
                from,
                to,
                value,
                valid_after: ticket.start.secs(),
                valid_before: ticket.deadline.secs(),
                nonce,
            }),
            _ => Err(SchemeError(format!("payment {} is not an EVM payment", ticket.id))),
        }
    }

    /// The payload of an x402 payment, in v1 and v2 alike.
    pub fn payload(&self, signature: &str) -> Value {
        json!({
            "signature": signature,
            "authorization": {
                "from": self.from.checksummed(),
                "to": self.to.checksummed(),
                "value": self.value.to_string(),
                "validAfter": self.valid_after.to_string(),
                "validBefore": self.valid_before.to_string(),
                "nonce": PaymentId::Nonce(self.nonce),
            },
        })
    }

    pub(crate) fn signing_hash(&self, chain: Deployment) -> B256 {
        let message = TransferWithAuthorization {
            from: self.from.0.into(),
            to: self.to.0.into(),
            value: U256::from(self.value),
            validAfter: U256::from(self.valid_after),
            validBefore: U256::from(self.valid_before),
            nonce: self.nonce.into(),
        };
        let domain = eip712_domain! { name: chain.name, version: DOMAIN_VERSION, chain_id: chain.id, verifying_contract: chain.usdc, };
        message.eip712_signing_hash(&domain)
    }
}
