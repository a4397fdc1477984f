//! What each of the ten messages says. Field names are the published keys.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tab_core::words::{Binding, Cause, Discrepancy, Outcome, Publish, Reason, Rule, Sellers, Vouched};
use tab_core::{AccountId, Address, Bp, Network, ParseError, PaymentId, Timestamp, TransactionId, Usdc};
use tab_scoring::{Fact, Inputs};

use crate::{Every, Rules, Topic};

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; 16]);

        impl $name {
            /// The first half of a hash, or of a random seed.
            pub fn from_prefix(bytes: [u8; 32]) -> Self {
                Self(bytes.first_chunk().copied().unwrap_or_default())
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                tab_core::text::hex_bytes(text).map(Self).ok_or_else(|| ParseError::new(text, $what, "it is 32 hex digits"))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(const_hex::Buffer::<16>::new().format(&self.0))
            }
        }

        tab_core::serde_as_text!($name, "00112233445566778899aabbccddeeff");
    };
}

hex_id!(HoldId, "a hold id");
hex_id!(ApprovalId, "an approval's id");
hex_id!(
    /// A salted hash of a request. It ties messages together, and tells a reader nothing of the URL.
    RequestHash,
    "a request hash"
);

/// The figures that a rule compared.
pub type Evidence = BTreeMap<String, serde_json::Value>;

/// The part of a message that depends on its type, `t`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "t", rename_all = "lowercase")]
pub enum Body {
    /// Headroom is set aside for a payment.
    Hold(Hold),
    /// A seller was paid.
    Debit(Debit),
    /// Money came in for the tab.
    Credit(Credit),
    /// A spend was refused.
    Refused(Refused),
    /// The book is brought into line with the ledger.
    Repair(Repair),
    /// A payer's weight changed.
    Weight(Weight),
    /// An account's origin was looked up.
    Fact(Fact),
    /// The ceiling or its inputs changed.
    Ceiling(Ceiling),
    /// A period was netted.
    Settlement(Settlement),
    /// The tab was opened, or its terms changed.
    Register(Box<Register>),
}

impl Body {
    /// Whether a reader of version 1 would misjudge it.
    pub(crate) fn is_new(&self) -> bool {
        match self {
            Self::Register(terms) => {
                terms.rules.is_some()
                    || terms.publish.is_some()
                    || terms.lost.is_some()
                    || terms.hosts.is_some()
                    || terms.ask_up_to.is_some()
                    || terms.ask_strangers.is_some()
                    || terms.every == Some(Every::Month)
            }
            Self::Hold(hold) => hold.vouched.is_some(),
            _ => false,
        }
    }

    pub const fn topic(&self) -> Topic {
        match self {
            Self::Hold(_) | Self::Debit(_) | Self::Credit(_) | Self::Refused(_) | Self::Repair(_) => Topic::Receipts,
            Self::Weight(_) | Self::Fact(_) | Self::Ceiling(_) | Self::Register(_) => Topic::Ceilings,
            Self::Settlement(_) => Topic::Settlements,
        }
    }

    pub const fn kind(&self) -> &'static str {
        match self {
            Self::Hold(_) => "hold",
            Self::Debit(_) => "debit",
            Self::Credit(_) => "credit",
            Self::Refused(_) => "refused",
            Self::Repair(_) => "repair",
            Self::Weight(_) => "weight",
            Self::Fact(_) => "fact",
            Self::Ceiling(_) => "ceiling",
            Self::Settlement(_) => "settlement",
            Self::Register(_) => "register",
        }
    }
}

/// Stored and, unless the book is sealed, agreed by consensus before its payment is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hold {
    pub hold: HoldId,
    /// The seller.
    pub cp: Address,
    /// The price or, with `upto`, the most. It is above zero.
    pub amt: Usdc,
    /// When it lapses.
    pub exp: Timestamp,
    pub req: RequestHash,
    /// The id that the payment will have.
    pub pay: PaymentId,
    /// The payment's network, if that is not Hedera.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net: Option<Network>,
    /// What let it past a rule that would have refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vouched: Option<Vouched>,
    /// Whether the seller chooses what it takes of `amt`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub upto: bool,
}

/// Closes a hold that has not lapsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Debit {
    /// The seller.
    pub cp: Address,
    /// The price, below zero.
    pub amt: Usdc,
    pub hold: HoldId,
    pub req: RequestHash,
    pub tx: PaymentId,
}

/// A sale or a deposit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Credit {
    /// The payer.
    pub cp: Address,
    /// What reached the float.
    pub amt: Usdc,
    /// How much less than its price that is, if it is less. A token's custom fee can do this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short: Option<Usdc>,
    /// Whether the gateway saw the agent deliver.
    pub att: bool,
    pub req: RequestHash,
    pub tx: PaymentId,
}

/// One refusal, or a count of several by one rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    /// The seller, if its offer was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cp: Option<Address>,
    /// The price, if it was read and an amount can hold it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amt: Option<Usdc>,
    pub rule: Rule,
    /// What it compared.
    pub ev: Evidence,
    /// How many refusals it stands for, if it is a count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

/// A correction, made forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repair {
    /// The seller or, for a payout, the tab.
    pub cp: Address,
    /// What is added to the balance.
    pub amt: Usdc,
    pub tx: PaymentId,
    pub why: Discrepancy,
    /// The payment's hold. A payout has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<HoldId>,
}

impl Repair {
    /// The repair that a payment calls for, given what its debit booked and what its transfer did to the float.
    pub fn due(booked: Option<Usdc>, moved: Option<Usdc>) -> Option<(Discrepancy, Usdc)> {
        match (booked, moved) {
            (None, Some(moved)) => Some((Discrepancy::MissingDebit, moved)),
            (Some(booked), None) => Some((Discrepancy::MissingTransfer, -booked)),
            (Some(booked), Some(moved)) if booked != moved => {
                Some((Discrepancy::AmountMismatch, moved.saturating_sub(booked)))
            }
            _ => None,
        }
    }
}

/// One row of a tab's revenue, as it stood when its reasons last changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weight {
    /// The payer.
    pub cp: Address,
    /// Which of its two rows this is.
    pub att: bool,
    /// The weight.
    pub bp: Bp,
    /// Its reasons.
    pub why: Vec<Reason>,
    /// Whether the weight is 0.
    pub block: bool,
    /// The row's revenue in the span, before weighing.
    pub rev: Usdc,
    /// The payer's share of the span's revenue.
    pub share: Bp,
    pub model: String,
}

/// A ceiling, with all that it follows from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ceiling {
    /// The ceiling in force.
    pub ceil: Usdc,
    /// What the inputs give, if growth to it is held back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub computed: Option<Usdc>,
    /// The term that decides the computed figure.
    pub bind: Binding,
    pub inputs: Inputs,
    pub model: String,
    pub hash: String,
    pub cause: Cause,
}

/// The netting of everything since the tab's last settlement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settlement {
    /// Credits, with repairs in the tab's favour.
    pub credits: Usdc,
    /// Debits, with repairs against it. Not above zero.
    pub debits: Usdc,
    /// Interest. Not above zero.
    pub interest: Usdc,
    /// The sum of the three.
    pub net: Usdc,
    /// How many debits, credits and repairs were netted.
    pub n: u64,
    /// The debt that the house absorbs as an allowance's period ends. Below zero, what goes back to the house.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub absorbed: Usdc,
    pub paid: Usdc,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tx: Option<TransactionId>,
    pub outcome: Outcome,
    pub ramp_from: Bp,
    pub ramp_to: Bp,
    pub outstanding: Usdc,
}

impl Settlement {
    /// The same, from a house that cannot pay and leaves the money on the tab.
    pub fn withheld(self) -> Self {
        Self { paid: Usdc::ZERO, ..self }
    }
}

fn is_zero(amount: &Usdc) -> bool {
    *amount == Usdc::ZERO
}

/// Terms. Each `register` changes those that it names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Register {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<AccountId>,
    /// The floor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ceil: Option<Usdc>,
    /// Whether the operator set that floor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_call: Option<Usdc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_window: Option<Usdc>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowlist: Vec<Address>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drop: Vec<Address>,
    /// Whether the tab also lists some hosts. Which they are is private.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<bool>,
    /// The highest price that a person can approve above the per-call cap, or 0 for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask_up_to: Option<Usdc>,
    /// Whether a person can approve a seller that is not listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask_strangers: Option<bool>,
    /// When the allowlist binds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sellers: Option<Sellers>,
    /// The balance that stays on the tab at a settlement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<Usdc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace: Option<u64>,
    /// What may be spent in each period. It takes the place of the ceiling that the tab would earn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowance: Option<Usdc>,
    /// That period, or 0 to remove the allowance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Every>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frozen: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uaid: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub floats: BTreeMap<Network, Address>,
    /// The window's length in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub win: Option<u64>,
    /// How many closed windows of revenue are scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<u64>,
    /// The edition of the rules that the book is folded by from here on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Rules>,
    /// How the book is published, unless that is ahead. Its seals start here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publish: Option<Publish>,
    /// The places from this one's to this were lost with a database. What is published at them does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<u64>,
}
