//! What the gateway's callers, sellers and agents saw for themselves.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use http::HeaderValue;
use tab_client::v2::SpendReply;
use tab_core::{AccountId, Address, PaymentId, TabId, Timestamp, Usdc};
use tab_gateway::team::IssuedKey;
use tab_gateway::{Caller, Code};

/// What a seller does with a payment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conduct {
    /// It settles and delivers.
    Honest,
    /// The same, after a wait that can outlast the gateway's patience or the payment's life.
    Slow,
    /// It settles, and answers 402, 500 or nothing.
    Denies,
    /// It answers 402, 500 or nothing, and settles just before the payment expires.
    SettlesLate,
    /// It answers 402, 500 or nothing, and never settles.
    NeverSettles,
    /// It delivers, and never settles.
    Pretends,
    /// It delivers and, on Hedera, its fee payer uses the payment's id for a deposit to the tab.
    ReusesId,
}

impl Conduct {
    /// Each.
    pub const ALL: [Self; 7] =
        [Self::Honest, Self::Slow, Self::Denies, Self::SettlesLate, Self::NeverSettles, Self::Pretends, Self::ReusesId];
}

/// How a seller charges by use. Its shares are percentages of the most.
#[derive(Clone, Copy, Debug)]
pub struct Meter {
    /// What it takes.
    pub takes: u8,
    /// What it says that it took.
    pub says: u8,
    /// Whether it settles through a contract of its own, so that the chain ties its transfer to no nonce.
    pub is_batched: bool,
}

/// One thing that an agent wants to buy, however often it asks.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// Who pays.
    pub tab: TabId,
    /// Who is paid.
    pub seller: Address,
    /// How many items, at 0.002 each.
    pub items: u16,
    /// What the seller does.
    pub conduct: Conduct,
    /// Whether it has an idempotency key.
    pub keyed: bool,
}

impl Order {
    pub(crate) fn price(self) -> Usdc {
        Usdc::from_micro(2000 * i64::from(self.items))
    }
}

/// What a caller was told of a spend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Told {
    /// It was paid.
    Paid(String, Usdc),
    /// It costs this much at most, and the chain has yet to show how much.
    Held(String, Usdc),
    /// It got the goods, and the seller let the payment expire.
    Free,
    /// It was refused.
    Refused,
    /// An error.
    Fault(Code),
    /// The gateway was down, or died.
    Nothing,
}

impl From<Option<Result<SpendReply, tab_gateway::Fault>>> for Told {
    fn from(reply: Option<Result<SpendReply, tab_gateway::Fault>>) -> Self {
        match reply {
            Some(Ok(SpendReply { paid: Some(paid), .. })) if paid.held => {
                Self::Held(paid.transaction_id.to_string(), paid.amount)
            }
            Some(Ok(SpendReply { paid: Some(paid), .. })) => Self::Paid(paid.transaction_id.to_string(), paid.amount),
            Some(Ok(SpendReply { refused: Some(_), .. })) => Self::Refused,
            Some(Ok(_)) => Self::Free,
            Some(Err(fault)) => Self::Fault(fault.code),
            None => Self::Nothing,
        }
    }
}

/// What became of an order.
#[derive(Clone, Debug)]
pub(crate) struct Story {
    pub(crate) order: Order,
    /// Set if its seller charges by use.
    pub(crate) meter: Option<Meter>,
    /// The signed payments that reached the seller.
    pub(crate) signed: Vec<PaymentId>,
    /// The body of the seller's 2xx, if that reached a gateway.
    pub(crate) goods: Option<Bytes>,
    pub(crate) told: Vec<Told>,
    /// The bodies that its callers got.
    pub(crate) bodies: Vec<Bytes>,
    /// How many of its requests are running, and when the last ended.
    pub(crate) activity: (u32, Timestamp),
    /// Whether a restore took some of it out of the store, so that no promise about it holds.
    pub(crate) is_forgotten: bool,
    /// Whether it was made by the pay URL, which may present one payment several times.
    pub(crate) is_by_sdk: bool,
    /// Whether it is repeated with no idempotency key, so that it may rightly be paid for more than once.
    pub(crate) is_repeated: bool,
    /// The key that makes it, by its place among the diary's.
    pub(crate) key: Option<usize>,
    /// How many seconds it waits for an approval.
    pub(crate) wait: Option<u64>,
    /// The approvals of it that a person has tried to give.
    pub(crate) approved: BTreeSet<String>,
}

/// A key that the operator was given.
#[derive(Clone, Debug)]
pub(crate) struct Share {
    pub(crate) issued: IssuedKey,
    /// The length of its tab's book once the operator had been told that it is revoked.
    pub(crate) revoked_after: Option<u64>,
    /// Whether the operator has tried to revoke it, or a restore may have lost it.
    pub(crate) may_be_gone: bool,
}

impl Story {
    pub(crate) fn note_payment(&mut self, id: PaymentId) {
        if !(self.is_by_sdk && self.signed.contains(&id)) {
            self.signed.push(id);
        }
    }
}

/// What became of a buyer's payment.
#[derive(Clone, Debug)]
pub(crate) struct Visits {
    pub(crate) header: HeaderValue,
    /// Each tab that it was presented to, and whether the work came. `None` means that the gateway was down, or died.
    pub(crate) answers: Vec<(AccountId, Option<bool>)>,
}

/// A paid request that reached an agent.
pub(crate) struct Delivery {
    pub(crate) payment: String,
    pub(crate) tab: String,
    pub(crate) at: Timestamp,
    pub(crate) succeeded: bool,
}

#[derive(Default)]
pub(crate) struct Diary {
    pub(crate) orders: Vec<Story>,
    pub(crate) keys: Vec<Share>,
    /// The payments that buyers made, by id.
    pub(crate) presented: BTreeMap<String, Visits>,
    pub(crate) deliveries: Vec<Delivery>,
    /// Whether a store was lost with messages that it had not published, which may have been sales.
    pub(crate) has_lost_tail: bool,
    /// The errors that blame the gateway's own code.
    pub(crate) internal: Vec<String>,
}

impl Diary {
    /// Who makes an order, and how long they wait for an approval.
    pub(crate) fn caller(&self, number: usize) -> (Caller, Option<u64>) {
        let (story, bearer) = (self.orders.get(number), |key: &Share| Caller::Bearer(key.issued.token.clone()));
        let key = story.and_then(|story| self.keys.get(story.key?));
        (key.map_or(Caller::Trusted, bearer), story.and_then(|story| story.wait))
    }
}
