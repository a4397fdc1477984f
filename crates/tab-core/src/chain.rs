//! What Tab needs of a ledger of transfers, whichever network it is.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::{AccountId, Address, Network, PaymentId, Timestamp, Usdc};

/// How long the gateway's own transactions, such as payouts, are valid for.
pub const OWN_LIFE: Duration = Duration::from_secs(120);

/// How long a payment of sealed books can be valid for. No wait for consensus eats into it, so it is the seller's choice.
pub const LONGEST_SEALED_LIFE: Duration = Duration::from_secs(300);
/// What marks a transfer out of a float as the house's own.
pub const HOUSE_MEMO: &str = "house";

/// How a network differs from the others.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// Whether a transfer is final once it shows. If not, its block can be replaced until [`Chain::final_block`] has passed it.
    pub is_final_at_once: bool,
    /// Whether its answers can come from replicas that are behind its newest block.
    pub has_replicas: bool,
    /// How long after a transaction a node can still say that it succeeded.
    pub receipts_last: Duration,
    /// The longest that a transaction can be valid for.
    pub longest_life: Duration,
    /// How far its clock may run behind the one that dates the topics.
    pub clock_slack: Duration,
}

impl Traits {
    /// What a network states of itself.
    pub const fn of(network: Network) -> Self {
        let is_hedera = network.is_hedera();
        Self {
            is_final_at_once: is_hedera,
            has_replicas: is_hedera,
            receipts_last: Duration::from_secs(if is_hedera { 180 } else { 0 }),
            longest_life: if is_hedera { Duration::from_secs(180) } else { Duration::MAX },
            clock_slack: Duration::from_secs(if is_hedera { 0 } else { 10 }),
        }
    }
}

/// The network that a gateway pays on beside its own: real money goes with real, and test money with test.
///
/// For a gateway whose own is Base, that is the same one.
pub fn beside(home: Network) -> Network {
    if matches!(home, Network::HederaMainnet | Network::Base) { Network::Base } else { Network::BaseSepolia }
}

/// The account behind an address, if its network records who funded it.
pub fn with_ancestry(address: Address) -> Option<AccountId> {
    address.hedera()
}

/// A payment whose id and life are fixed, and which is not yet signed.
///
/// Store it before signing. It is all that [`Chain::find`] needs after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The network that `id` and `payee` belong to.
    pub network: Network,
    /// The id that the payment will have.
    pub id: PaymentId,
    /// Who is paid.
    pub payee: Address,
    /// How much or, with `upto`, the most.
    pub amount: Usdc,
    /// The transfer cannot happen before this.
    pub start: Timestamp,
    /// The transfer cannot happen after this.
    pub deadline: Timestamp,
    /// Whether its payee chooses the amount, so that only the chain can say what was paid.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub upto: bool,
}

impl Ticket {
    /// How long a hold outlives its payment.
    pub const HOLD_MARGIN: Duration = Duration::from_secs(10);

    /// When a hold for this payment lapses.
    pub fn expiry(&self) -> Timestamp {
        self.deadline + Self::HOLD_MARGIN
    }
}

/// USDC that moved in one transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The id that a payment names it by.
    pub id: PaymentId,
    /// When it happened or, if the chain was not asked that, the latest that it can have.
    pub at: Timestamp,
    /// Its block's number, where that is known and several blocks can share a time.
    pub height: u64,
    /// The hash of its transaction, where that is known and its id is something else.
    pub hash: Option<[u8; 32]>,
    /// What each account gained, or lost if negative.
    pub gains: BTreeMap<Address, Usdc>,
    /// Whether it is what was signed under its id, and not something that ran from that.
    pub is_signed: bool,
    /// Whether it is an ordinary transfer, and no airdrop or contract's work.
    pub is_plain: bool,
    /// Whether another account drew it under an approval, as with an `upto` payment. Unless it is signed too, the chain
    /// does not show which payment it is.
    pub is_drawn: bool,
    /// What its sender wrote on it.
    pub memo: Vec<u8>,
}

/// A chain's newest block, or its newest final one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tip {
    /// Its time.
    pub time: Timestamp,
    /// Its number, where several blocks can share a time.
    pub height: u64,
    /// Its hash, where a block can be replaced.
    pub hash: [u8; 32],
    /// The time of day at the server that gave it, to the second, if that says.
    pub date: Option<Timestamp>,
}

/// A place on a chain: the end of a block or, if no block is named, of a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// Its time.
    pub at: Timestamp,
    /// Its block's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<u64>,
}

impl Mark {
    /// Whether a transfer came after it, by its time or by its block.
    pub fn precedes(self, transfer: &Transfer) -> bool {
        self.at < transfer.at || self.block.is_some_and(|block| self.at == transfer.at && block < transfer.height)
    }
}

impl From<Timestamp> for Mark {
    fn from(at: Timestamp) -> Self {
        Self { at, block: None }
    }
}

impl From<Tip> for Mark {
    fn from(tip: Tip) -> Self {
        Self { at: tip.time, block: Some(tip.height) }
    }
}

/// Some transfers in order, with the time that they were read up to, if that is known.
pub type Page = (Vec<Transfer>, Option<Timestamp>);

/// Why a chain could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ChainError(pub String);

/// Reads one network's USDC. It signs nothing.
#[async_trait]
pub trait Chain: Send + Sync {
    /// Its network.
    fn network(&self) -> Network;

    /// Its newest block.
    async fn tip(&self) -> Result<Tip, ChainError>;

    /// Its newest block that cannot be replaced.
    async fn final_block(&self) -> Result<Tip, ChainError> {
        self.tip().await
    }

    /// An account's transfers after a mark and up to a block. Where nothing is earned, only those out of it.
    fn transfers(&self, account: Address, after: Mark, until: Tip) -> BoxStream<'static, Result<Page, ChainError>>;

    /// The transfers into an account, where [`transfers`](Self::transfers) leaves those out.
    fn inflows(&self, _account: Address, _after: Mark, _until: Tip) -> BoxStream<'static, Result<Page, ChainError>> {
        Box::pin(futures_util::stream::empty())
    }

    /// What succeeded under a ticket's id, with the time of the newest block before the look.
    ///
    /// Finding nothing proves nothing until a final block has passed [`Ticket::expiry`]. An `upto` ticket that was used,
    /// and that no transfer can be tied to, gives one for the most that is not signed.
    async fn find(&self, payer: Address, ticket: &Ticket) -> Result<(Option<Transfer>, Timestamp), ChainError>;

    /// Whether that very block, which may not be final, shows that a ticket has not been used.
    async fn is_unused(&self, _payer: Address, _: &Ticket, _: Tip) -> Result<bool, ChainError> {
        Ok(false)
    }

    /// Whether a node has a receipt of success under an id. `None` means that no node could say.
    async fn has_succeeded(&self, _: PaymentId) -> Option<bool> {
        None
    }

    /// The USDC that an account holds.
    async fn balance(&self, account: Address) -> Result<Usdc, ChainError>;

    /// The same at a block that is still new, where a block can be named.
    async fn balance_at(&self, account: Address, _: Tip) -> Result<Usdc, ChainError> {
        self.balance(account).await
    }
}
