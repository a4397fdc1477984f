//! Consensus nodes, apart from any socket.

use bytes::Bytes;
use tab_core::AccountId;
use tab_core::host::BoxFuture;

use crate::proto::Data;

/// The gRPC methods that Tab calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Creates an account.
    CreateAccount,
    /// Moves hbar or tokens.
    Transfer,
    /// Creates a topic.
    CreateTopic,
    /// Posts to a topic.
    SubmitMessage,
    /// Lets an account hold a token.
    Associate,
    /// Asks what became of a transaction.
    Receipt,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 6] =
        [Self::CreateAccount, Self::Transfer, Self::CreateTopic, Self::SubmitMessage, Self::Associate, Self::Receipt];

    /// The method that takes such a transaction.
    pub fn of(data: &Data) -> Self {
        match data {
            Data::CreateAccount(_) => Self::CreateAccount,
            Data::Transfer(_) => Self::Transfer,
            Data::CreateTopic(_) => Self::CreateTopic,
            Data::SubmitMessage(_) => Self::SubmitMessage,
            Data::Associate(_) => Self::Associate,
        }
    }

    /// Its HTTP/2 path.
    pub const fn path(self) -> &'static str {
        match self {
            Self::CreateAccount => "/proto.CryptoService/createAccount",
            Self::Transfer => "/proto.CryptoService/cryptoTransfer",
            Self::CreateTopic => "/proto.ConsensusService/createTopic",
            Self::SubmitMessage => "/proto.ConsensusService/submitMessage",
            Self::Associate => "/proto.TokenService/associateTokens",
            Self::Receipt => "/proto.CryptoService/getTransactionReceipts",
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
    /// The nodes' accounts, always in the same order.
    fn accounts(&self) -> Vec<AccountId>;

    /// Sends one encoded request to one node, once. It finishes in bounded time.
    fn call(&self, node: AccountId, method: Method, request: Bytes) -> BoxFuture<'_, Result<Bytes, NodeError>>;
}
