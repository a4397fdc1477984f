//! The state machine with a clock, a journal and faults.

use std::collections::BTreeMap;
use std::future::ready;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use http::header::DATE;
use tab_core::host::lock;
use tab_core::host::{BoxFuture, Clock};
use tab_core::{AccountId, Timestamp, Usdc};
use tab_hedera::proto::{self, Message};
use tab_hedera::{Method, NodeError, Nodes, PublicKey, Status};
use tab_x402::{Request, Response, Transport, TransportError};
use url::Url;

use crate::journal::{Journal, JournalError};
use crate::ledger::{Ledger, Parsed, Taken};
use crate::mirror::View;
use crate::{MirrorFault, NODES, NodeCall, NodeFault};

/// How slow the network is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// From a node taking a transaction to its consensus.
    pub consensus: Duration,
    /// From consensus to the mirror showing it.
    pub mirror_lag: Duration,
}

type NodeHook = Box<dyn FnMut(&NodeCall<'_>) -> Option<NodeFault> + Send>;
type MirrorHook = Box<dyn FnMut(&Url) -> Option<MirrorFault> + Send>;

/// A whole network: [`Nodes`] to send to, and a [`Transport`] that answers as its mirror node at any host.
pub struct Localnet {
    clock: Arc<dyn Clock>,
    inner: Mutex<Inner>,
}

struct Inner {
    ledger: Ledger,
    journal: Option<Journal>,
    pace: Pace,
    usdc_fee: Usdc,
    /// How far the mirror has read. It never goes back, even if the lag grows.
    mirrored: Timestamp,
    nodes: Vec<AccountId>,
    addresses: BTreeMap<AccountId, SocketAddr>,
    node_hook: NodeHook,
    mirror_hook: MirrorHook,
}

impl Localnet {
    /// A new network in memory, in which `faucet` is the key of [`FAUCET`](crate::FAUCET).
    pub fn new(clock: Arc<dyn Clock>, faucet: PublicKey) -> Arc<Self> {
        let ledger = Ledger::new(clock.now(), faucet);
        Self::with(clock, ledger, None)
    }

    /// The network that is kept in the file at `path`, which is created if need be.
    pub fn open(path: &Path, clock: Arc<dyn Clock>, faucet: PublicKey) -> Result<Arc<Self>, JournalError> {
        let (journal, ledger) = Journal::open(path, clock.now(), faucet)?;
        Ok(Self::with(clock, ledger, Some(journal)))
    }

    fn with(clock: Arc<dyn Clock>, ledger: Ledger, journal: Option<Journal>) -> Arc<Self> {
        let inner = Inner {
            mirrored: ledger.now(),
            ledger,
            journal,
            pace: Pace::default(),
            usdc_fee: Usdc::ZERO,
            nodes: NODES.into(),
            addresses: BTreeMap::new(),
            node_hook: Box::new(|_| None),
            mirror_hook: Box::new(|_| None),
        };
        Arc::new(Self { clock, inner: Mutex::new(inner) })
    }

    /// Sets the pace from now on.
    pub fn set_pace(&self, pace: Pace) {
        self.current().pace = pace;
    }

    /// Gives USDC a custom fee from now on: the payee of a transfer gets this much less, and the faucet collects it.
    /// Transfers from and to the faucet are exempt.
    pub fn set_usdc_fee(&self, fee: Usdc) {
        self.current().usdc_fee = fee;
    }

    /// Replaces the node list. Any other node stops answering, and [`serve::node`](crate::serve::node) gives a new one a port.
    pub fn set_nodes(&self, nodes: impl IntoIterator<Item = AccountId>) {
        self.current().nodes = nodes.into_iter().collect();
    }

    /// Lets `hook` see each well-formed request to a node, and choose its fault. It must not call this network.
    pub fn on_node_call(&self, hook: impl FnMut(&NodeCall<'_>) -> Option<NodeFault> + Send + 'static) {
        self.current().node_hook = Box::new(hook);
    }

    /// The same for requests to the mirror.
    pub fn on_mirror_call(&self, hook: impl FnMut(&Url) -> Option<MirrorFault> + Send + 'static) {
        self.current().mirror_hook = Box::new(hook);
    }

    pub(crate) fn announce(&self, node: AccountId, address: SocketAddr) {
        self.current().addresses.insert(node, address);
    }

    /// Consensus has no task of its own: whoever looks first brings the ledger up to the present.
    fn current(&self) -> MutexGuard<'_, Inner> {
        let mut inner = lock(&self.inner);
        inner.ledger.advance(self.clock.now());
        inner.mirrored = inner.mirrored.max(inner.ledger.now() - inner.pace.mirror_lag);
        inner
    }
}

impl Inner {
    /// Applies the faults that any request can meet, around `act`.
    fn through<T>(
        &mut self,
        fault: Option<NodeFault>,
        act: impl FnOnce(&mut Self) -> Result<T, Status>,
    ) -> Result<Result<T, Status>, NodeError> {
        let lost = || NodeError::NoReply("the connection was lost".to_owned());
        match fault {
            Some(NodeFault::Down) => Err(NodeError::Unreachable("connection refused".to_owned())),
            Some(NodeFault::LostRequest) => Err(lost()),
            Some(NodeFault::LostReply) => {
                drop(act(self));
                Err(lost())
            }
            Some(NodeFault::Busy) => Ok(Err(Status::BUSY)),
            Some(NodeFault::Refuses(status)) => Ok(Err(status)),
            _ => Ok(act(self)),
        }
    }

    fn submit(&mut self, node: AccountId, method: Method, request: Bytes) -> Result<Result<(), Status>, NodeError> {
        let transaction = match Parsed::decode(request.clone()) {
            Ok(transaction) => transaction,
            Err(status) => return Ok(Err(status)),
        };
        let fault = (self.node_hook)(&NodeCall { node, method, id: transaction.id, data: Some(&transaction.data) });
        self.through(fault, |Self { ledger, journal, pace, usdc_fee, .. }| {
            ledger.precheck(node, method, &transaction)?;
            let due = match fault {
                Some(NodeFault::Forgotten) => return Ok(()),
                Some(NodeFault::Late(extra)) => ledger.due_after(pace.consensus + extra),
                _ => ledger.due_after(pace.consensus),
            };
            let throttled = fault == Some(NodeFault::Throttled);
            let taken = Taken { transaction, due, throttled, usdc_fee: usdc_fee.micro() };
            if let Some(journal) = journal {
                journal.append(&taken, request).map_err(|_| Status::PLATFORM_TRANSACTION_NOT_CREATED)?;
            }
            ledger.take(taken);
            Ok(())
        })
    }

    fn receipt(&mut self, node: AccountId, request: Bytes) -> Result<Result<proto::Receipt, Status>, NodeError> {
        let Some(id) = proto::Query::decode(request).ok().and_then(|query| query.receipt?.id?.read()) else {
            return Ok(Err(Status::INVALID_TRANSACTION_ID));
        };
        let fault = (self.node_hook)(&NodeCall { node, method: Method::Receipt, id, data: None });
        self.through(fault, |inner| inner.ledger.receipt(node, id))
    }

    /// A node answers once it has taken the transfer that pays it.
    fn topic_info(&mut self, node: AccountId, query: proto::TopicQuery) -> Result<proto::TopicResponse, NodeError> {
        let paid = match query.header.and_then(|header| header.payment) {
            Some(payment) => self.submit(node, Method::Transfer, payment.encode_to_vec().into())?,
            None => Err(Status::INSUFFICIENT_TX_FEE),
        };
        let topic = query.topic.and_then(|id| self.ledger.state.topics.get(&id.topic()?));
        let topic = paid.and(topic.ok_or(Status::INVALID_TOPIC_ID));
        let info = topic.ok().map(|topic| proto::TopicInfo { sequence: topic.messages.len() as u64 });
        Ok(proto::TopicResponse { header: Some(precheck(&topic)), topic: query.topic, info })
    }

    fn call(&mut self, node: AccountId, method: Method, request: Bytes) -> Result<Vec<u8>, NodeError> {
        if !self.nodes.contains(&node) {
            return Err(NodeError::Unreachable(format!("there is no node {node}")));
        }
        let mut response = proto::Response::default();
        match method {
            Method::Receipt => {
                let receipt = self.receipt(node, request)?;
                response.receipt =
                    Some(proto::ReceiptResponse { header: Some(precheck(&receipt)), receipt: receipt.ok() });
            }
            Method::TopicInfo => {
                let query = proto::Query::decode(request).ok().and_then(|query| query.topic);
                response.topic = Some(self.topic_info(node, query.unwrap_or_default())?);
            }
            _ => return Ok(precheck(&self.submit(node, method, request)?).encode_to_vec()),
        }
        Ok(response.encode_to_vec())
    }
}

fn precheck<T>(verdict: &Result<T, Status>) -> proto::Precheck {
    proto::Precheck { status: verdict.as_ref().err().unwrap_or(&Status::OK).0 }
}

impl Nodes for Localnet {
    fn accounts(&self) -> Vec<AccountId> {
        self.current().nodes.clone()
    }

    fn call(&self, node: AccountId, method: Method, request: Bytes) -> BoxFuture<'_, Result<Bytes, NodeError>> {
        Box::pin(ready(self.current().call(node, method, request).map(Bytes::from)))
    }
}

impl Transport for Localnet {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        let inner = &mut *self.current();
        let fault = (inner.mirror_hook)(&request.url);
        let until = if let Some(MirrorFault::Stale(lag)) = fault { inner.mirrored - lag } else { inner.mirrored };
        let view = View { state: &inner.ledger.state, until, nodes: &inner.nodes, addresses: &inner.addresses, fault };
        let mut response = view.answer(&request);
        let date = httpdate::fmt_http_date(UNIX_EPOCH + self.clock.now().since(Timestamp::EPOCH));
        response.headers.extend(date.try_into().ok().map(|date| (DATE, date)));
        let wait = if let Some(MirrorFault::Slow(time)) = fault { Some(self.clock.sleep(time)) } else { None };
        Box::pin(async {
            if let Some(wait) = wait {
                wait.await;
            }
            Ok(response)
        })
    }
}
