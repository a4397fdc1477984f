//! Consensus nodes, apart from any socket.

use bytes::Bytes;
use tab_core::AccountId;
use tab_core::host::BoxFuture;

use crate::proto::Data;

/// How many nodes are enough for one of them to be up, if they are not neighbours.
pub(crate) const ENOUGH_NODES: usize = 5;

/// Every node once, from the one at `first`. Neighbours in the list fail together, so the first few are far apart.
pub(crate) fn spread(nodes: &[AccountId], first: usize) -> impl Iterator<Item = AccountId> {
    let (stride, first) = (nodes.len().div_ceil(ENOUGH_NODES), first.checked_rem(nodes.len()).unwrap_or(0));
    let round = move |start| nodes.iter().cycle().skip(first).take(nodes.len()).skip(start).step_by(stride);
    (0..stride).flat_map(round).copied()
}

/// The gRPC methods that Tab calls, or that the local network serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Creates an account.
    CreateAccount,
    /// Replaces an account's key.
    UpdateAccount,
    /// Moves hbar or tokens.
    Transfer,
    /// Creates a topic.
    CreateTopic,
    /// Posts to a topic.
    SubmitMessage,
    /// Lets an account hold a token.
    Associate,
    /// Sends tokens that the receiver need not have agreed to.
    Airdrop,
    /// Calls a contract.
    CallContract,
    /// Asks what became of a transaction.
    Receipt,
    /// Asks how long a topic is.
    TopicInfo,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 10] = [
        Self::CreateAccount,
        Self::UpdateAccount,
        Self::Transfer,
        Self::CreateTopic,
        Self::SubmitMessage,
        Self::Associate,
        Self::Airdrop,
        Self::CallContract,
        Self::Receipt,
        Self::TopicInfo,
    ];

    /// The method that takes such a transaction.
    pub fn of(data: &Data) -> Self {
        match data {
            Data::CreateAccount(_) => Self::CreateAccount,
            Data::UpdateAccount(_) => Self::UpdateAccount,
            Data::Transfer(_) => Self::Transfer,
            Data::CreateTopic(_) => Self::CreateTopic,
            Data::SubmitMessage(_) => Self::SubmitMessage,
            Data::Associate(_) => Self::Associate,
            Data::Airdrop(_) => Self::Airdrop,
            Data::CallContract(_) => Self::CallContract,
        }
    }

    /// Its HTTP/2 path.
    pub const fn path(self) -> &'static str {
        match self {
            Self::CreateAccount => "/proto.CryptoService/createAccount",
            Self::UpdateAccount => "/proto.CryptoService/updateAccount",
            Self::Transfer => "/proto.CryptoService/cryptoTransfer",
            Self::CreateTopic => "/proto.ConsensusService/createTopic",
            Self::SubmitMessage => "/proto.ConsensusService/submitMessage",
            Self::Associate => "/proto.TokenService/associateTokens",
            Self::Airdrop => "/proto.TokenService/airdropTokens",
            Self::CallContract => "/proto.SmartContractService/contractCallMethod",
            Self::Receipt => "/proto.CryptoService/getTransactionReceipts",
            Self::TopicInfo => "/proto.ConsensusService/getTopicInfo",
        }
    }
}

/// Why a node gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NodeError {
    /// No connection was made. Nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    /// The request may have arrived, but no reply did.
    #[error("{0}")]
    NoReply(String),
}

/// A network's nodes, each named by its account.
pub trait Nodes: Send + Sync {
    /// The nodes' accounts as they were last listed, in the list's order.
    fn accounts(&self) -> Vec<AccountId>;

    /// Reads the list again, if it can change and that is due. It finishes in bounded time.
    fn refresh(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Sends one encoded request to one node, once. It finishes in bounded time.
    fn call(&self, node: AccountId, method: Method, request: Bytes) -> BoxFuture<'_, Result<Bytes, NodeError>>;
}
