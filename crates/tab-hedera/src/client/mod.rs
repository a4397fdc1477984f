//! Sending transactions, and learning their outcome.

mod delivery;
mod ids;
mod roster;
mod topics;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tab_core::host::{Clock, Entropy};
use tab_core::{AccountId, Timestamp, TokenId, TopicId, TransactionId, Usdc};
use tokio::sync::Semaphore;

use self::ids::Ids;
use self::roster::Roster;
use crate::proto::{self, Data};
use crate::{HBAR, MAX_MESSAGE_BYTES, Method, Nodes, PrivateKey, PublicKey, Signer, Status, lock};

/// A cap, not a price: an account or an association costs five cents, whatever hbar is worth.
const MAX_FEE: u64 = 5 * HBAR;
/// Ninety days, the period that the official SDKs ask for.
const AUTO_RENEW: Duration = Duration::from_secs(7_776_000);

/// Why a transaction is not known to have succeeded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SubmitError {
    /// No node took what this call sent, so this call changed nothing.
    /// It says nothing about an earlier call with the same id.
    #[error("the transaction was not executed: {why}")]
    NotExecuted {
        /// The node's verdict, if one refused it for good.
        status: Option<Status>,
        /// What happened.
        why: String,
    },
    /// It reached consensus and failed there. Only the fee was charged, and the id is used up.
    #[error("the transaction failed with {0}")]
    Failed(Status),
    /// It was throttled at consensus. Nothing moved, and the same call with a new id may succeed.
    #[error("the network throttled the transaction: send it again with a new id")]
    NeedsNewId,
    /// The id is too old for a node to take, and nodes have no receipt for it. An earlier copy may have executed, or may yet:
    /// ask [`Mirror::lookup`](crate::Mirror::lookup) before moving the same money under a new id.
    #[error("the transaction's id has expired, and only the mirror node knows whether it was executed")]
    Expired,
    /// It may have executed, or may yet. Repeat the call with the same id, or ask the mirror.
    #[error("the transaction's outcome is unknown: {0}")]
    Unknown(String),
}

impl SubmitError {
    fn unsent(why: impl Into<String>) -> Self {
        Self::NotExecuted { status: None, why: why.into() }
    }

    /// The status that the transaction was refused or failed with.
    pub fn status(&self) -> Option<Status> {
        match self {
            Self::NotExecuted { status, .. } => *status,
            Self::Failed(status) => Some(*status),
            Self::NeedsNewId => Some(Status::THROTTLED_AT_CONSENSUS),
            Self::Expired | Self::Unknown(_) => None,
        }
    }
}

/// What a successful transaction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The message's sequence number, or 0 if it was no message.
    pub sequence: u64,
    /// The account that it created.
    pub account: Option<AccountId>,
    /// The topic that it created.
    pub topic: Option<TopicId>,
    /// The network knew the id before this call, so the receipt is that of whatever first used it.
    pub repeat: bool,
}

/// An account to create.
#[derive(Clone, Copy, Debug)]
pub struct NewAccount {
    /// The key that controls it.
    pub key: PublicKey,
    /// The hbar that it gets from the operator, in tinybars.
    pub tinybars: u64,
    /// How many tokens it takes without associating first, or -1 for any number.
    pub automatic_associations: i32,
}

/// How a [`Client`] behaves.
#[derive(Clone, Copy, Debug)]
pub struct ClientOptions {
    /// The longest that one call takes.
    pub patience: Duration,
    /// Clients of one operator whose lanes differ (modulo 16,384) never make the same id. The default is random.
    pub lane: Option<u16>,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self { patience: Duration::from_secs(30), lane: None }
    }
}

/// Sends transactions that one account, the operator, pays for. Clones share what they learn about the nodes.
///
/// Each call takes its id, so that the caller can store it first. However often a call is repeated with one id,
/// it executes once at most.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    nodes: Arc<dyn Nodes>,
    clock: Arc<dyn Clock>,
    operator: Signer,
    patience: Duration,
    ids: Mutex<Ids>,
    roster: Mutex<Roster>,
    pollers: Semaphore,
}

impl Client {
    /// How long after its id's valid start one of these transactions can execute.
    pub const VALID_FOR: Duration = tab_core::chain::OWN_LIFE;

    /// A client with the default options.
    pub fn new(nodes: Arc<dyn Nodes>, clock: Arc<dyn Clock>, entropy: Arc<dyn Entropy>, operator: Signer) -> Self {
        Self::with_options(nodes, clock, entropy, operator, ClientOptions::default())
    }

    /// A client with these options.
    pub fn with_options(
        nodes: Arc<dyn Nodes>,
        clock: Arc<dyn Clock>,
        entropy: Arc<dyn Entropy>,
        operator: Signer,
        ClientOptions { patience, lane }: ClientOptions,
    ) -> Self {
        let [high, low, ..] = entropy.seed();
        let ids = Mutex::new(Ids::new(lane.unwrap_or(u16::from_be_bytes([high, low]))));
        let (roster, pollers) = (Mutex::default(), Semaphore::new(delivery::POLLERS));
        Self(Arc::new(Shared { nodes, clock, operator, patience, ids, roster, pollers }))
    }

    /// The account that pays the fees.
    pub fn operator(&self) -> &Signer {
        &self.0.operator
    }

    /// The accounts of the nodes that it can send to, as they were last listed.
    pub fn node_accounts(&self) -> Vec<AccountId> {
        self.0.nodes.accounts()
    }

    /// The same, once the list has been read again if that is due.
    pub(crate) async fn current_nodes(&self) -> Vec<AccountId> {
        self.0.nodes.refresh().await;
        self.node_accounts()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    /// An id that this client has not given before, valid from about 5 s ago.
    pub fn new_id(&self) -> TransactionId {
        TransactionId { payer: self.0.operator.account, valid_start: lock(&self.0.ids).next(self.now()) }
    }

    /// Posts a message to a topic whose submit key is the operator's.
    pub async fn submit_message(
        &self,
        id: TransactionId,
        topic: TopicId,
        message: &[u8],
    ) -> Result<Receipt, SubmitError> {
        self.submit_message_signed(id, topic, message, &[]).await
    }

    /// Posts a message, signed by these keys as well as the operator's.
    pub async fn submit_message_signed(
        &self,
        id: TransactionId,
        topic: TopicId,
        message: &[u8],
        keys: &[&PrivateKey],
    ) -> Result<Receipt, SubmitError> {
        if message.len() > MAX_MESSAGE_BYTES {
            let why = format!("its message has {} bytes, over the limit of {MAX_MESSAGE_BYTES}", message.len());
            return Err(SubmitError::NotExecuted { status: Some(Status::MESSAGE_SIZE_TOO_LARGE), why });
        }
        let message = proto::SubmitMessage { topic: Some(topic.into()), message: message.to_vec().into(), chunk: None };
        self.execute(id, Data::SubmitMessage(message), "", keys).await
    }

    /// Moves a positive amount of a token with six decimals.
    pub async fn transfer_token(
        &self,
        id: TransactionId,
        token: TokenId,
        from: &Signer,
        to: AccountId,
        amount: Usdc,
        memo: &str,
    ) -> Result<Receipt, SubmitError> {
        if !amount.is_positive() {
            return Err(SubmitError::unsent(format!("its amount {amount} is not above zero")));
        }
        let transfer = proto::Transfer::of_token(token, from.account, to, amount);
        self.execute(id, Data::Transfer(transfer), memo, &[&from.key]).await
    }

    /// Moves hbar.
    pub async fn transfer_hbar(
        &self,
        id: TransactionId,
        from: &Signer,
        to: AccountId,
        tinybars: u64,
        memo: &str,
    ) -> Result<Receipt, SubmitError> {
        let amount =
            i64::try_from(tinybars).map_err(|_| SubmitError::unsent(format!("{tinybars} tinybars is too many")))?;
        self.execute(id, Data::Transfer(proto::Transfer::of_hbar(from.account, to, amount)), memo, &[&from.key]).await
    }

    /// Creates an account, funded by the operator.
    pub async fn create_account(&self, id: TransactionId, account: NewAccount) -> Result<AccountId, SubmitError> {
        let create = proto::CreateAccount {
            key: Some(account.key.into()),
            initial_balance: account.tinybars,
            auto_renew_period: Some(AUTO_RENEW.into()),
            automatic_associations: account.automatic_associations,
            ..Default::default()
        };
        let receipt = self.execute(id, Data::CreateAccount(create), "", &[]).await?;
        receipt.account.ok_or_else(|| SubmitError::Unknown(format!("the receipt of {id} names no account")))
    }

    /// Gives the operator's account another key. Both keys sign, so a key that nobody has cannot be set.
    pub async fn replace_key(&self, id: TransactionId, key: &PrivateKey) -> Result<Receipt, SubmitError> {
        let (account, public) = (self.0.operator.account, key.public_key());
        let update = proto::UpdateAccount { account: Some(account.into()), key: Some(public.into()) };
        self.execute(id, Data::UpdateAccount(update), "", &[key]).await
    }

    /// Lets an account hold a token. If it already can, this fails with `TOKEN_ALREADY_ASSOCIATED_TO_ACCOUNT`.
    pub async fn associate(&self, id: TransactionId, account: &Signer, token: TokenId) -> Result<Receipt, SubmitError> {
        let associate = proto::Associate { account: Some(account.account.into()), tokens: vec![token.into()] };
        self.execute(id, Data::Associate(associate), "", &[&account.key]).await
    }

    /// Creates a topic that only `submit_key` can post to. It has no admin key, so nobody can change or delete it.
    pub async fn create_topic(
        &self,
        id: TransactionId,
        submit_key: PublicKey,
        memo: &str,
    ) -> Result<TopicId, SubmitError> {
        let create = proto::CreateTopic {
            memo: memo.to_owned(),
            submit_key: Some(submit_key.into()),
            auto_renew_period: Some(AUTO_RENEW.into()),
            auto_renew_account: Some(self.0.operator.account.into()),
            ..Default::default()
        };
        let receipt = self.execute(id, Data::CreateTopic(create), "", &[]).await?;
        receipt.topic.ok_or_else(|| SubmitError::Unknown(format!("the receipt of {id} names no topic")))
    }

    /// Sends any transaction, signed by the operator and by `keys`.
    pub async fn execute(
        &self,
        id: TransactionId,
        data: Data,
        memo: &str,
        keys: &[&PrivateKey],
    ) -> Result<Receipt, SubmitError> {
        let method = Method::of(&data);
        let mut body = proto::TransactionBody::new(id, Self::VALID_FOR, MAX_FEE, data);
        body.memo = memo.to_owned();
        let keys = [&[&self.0.operator.key], keys].concat();
        self.deliver(id, method, &self.current_nodes().await, |node| Some(body.sign_for(node, &keys))).await
    }
}

fn encoded(message: &impl proto::Message) -> Bytes {
    message.encode_to_vec().into()
}
