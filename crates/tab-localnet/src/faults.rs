//! The ways in which a test can make the network misbehave.

use std::time::Duration;

use tab_core::{AccountId, TransactionId};
use tab_hedera::proto::Data;
use tab_hedera::{Method, Status};

/// A request to a node.
#[derive(Clone, Copy, Debug)]
pub struct NodeCall<'a> {
    /// The node that it was sent to.
    pub node: AccountId,
    /// The gRPC method.
    pub method: Method,
    /// The transaction that it submits or asks about.
    pub id: TransactionId,
    /// What the transaction does, unless this asks for a receipt.
    pub data: Option<&'a Data>,
}

impl NodeCall<'_> {
    /// The topic message that it submits, if it submits one.
    pub fn message(&self) -> Option<&[u8]> {
        match self.data {
            Some(Data::SubmitMessage(submit)) => Some(&submit.message),
            _ => None,
        }
    }
}

/// What goes wrong with one request to a node. The last three do nothing to a question about a receipt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeFault {
    /// The node takes no connection.
    Down,
    /// The node answers `BUSY`.
    Busy,
    /// The node answers with this status, and does nothing.
    Refuses(Status),
    /// The request is lost on its way, and the caller cannot tell.
    LostRequest,
    /// The node acts on the request, and its reply is lost.
    LostReply,
    /// The node answers `OK`, and then forgets the transaction.
    Forgotten,
    /// Consensus takes this much longer, so later transactions overtake this one.
    Late(Duration),
    /// It fails with `THROTTLED_AT_CONSENSUS`.
    Throttled,
}

/// What goes wrong with one request to the mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MirrorFault {
    /// It answers 503.
    Down,
    /// A list of transactions or messages has no rows, and a link to the page that has them.
    EmptyPage,
    /// A replica answers that is this much further behind.
    Stale(Duration),
    /// The answer takes this long to arrive.
    Slow(Duration),
}
