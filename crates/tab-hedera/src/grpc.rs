//! [`Nodes`] over real connections.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::uri::PathAndQuery;
use tab_core::AccountId;
use tab_core::host::BoxFuture;
use tab_core::text::with_causes;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tonic::Status;
use tonic::codec::{BufferSettings, Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Channel, Endpoint};

use crate::{CALLS_PER_CONNECTION, Method, NodeError, Nodes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// To each node. One is opened only when those before it are full.
const CONNECTIONS: usize = 4;
/// Tonic allocates two buffers for each call, and ours are small.
const BUFFER_BYTES: usize = 1024;

/// Plain-text HTTP/2 connections to each node, made when they are first needed and again when they break.
#[derive(Clone, Debug, Default)]
pub struct GrpcNodes(BTreeMap<AccountId, Arc<Node>>);

#[derive(Debug)]
struct Node {
    address: String,
    /// Each with its free places.
    connections: [(Channel, Semaphore); CONNECTIONS],
    /// The free places of them all.
    places: Semaphore,
}

impl GrpcNodes {
    /// Takes each node's account and `host:port`, as [`Mirror::nodes`](crate::Mirror::nodes) gives them.
    ///
    /// It must be called within a Tokio runtime.
    pub fn new(nodes: impl IntoIterator<Item = (AccountId, String)>) -> Result<Self, NodeError> {
        let node = |(account, address): (AccountId, String)| {
            let hint = || {
                format!("node {account} has the address {address:?}: write it as host:port, most often with port 50211")
            };
            Ok((account, Node::at(&address).ok_or_else(|| NodeError::Unreachable(hint()))?))
        };
        let nodes = nodes.into_iter().map(node).collect::<Result<BTreeMap<_, _>, _>>()?;
        if nodes.is_empty() {
            return Err(NodeError::Unreachable("the list of Hedera nodes is empty: name at least one".to_owned()));
        }
        Ok(Self(nodes))
    }

    /// The usable nodes of a newer list, if it has any. One that has not moved keeps its connections.
    pub(crate) fn relisted(&self, nodes: Vec<(AccountId, String)>) -> Option<Self> {
        let node = |(account, address): (AccountId, String)| {
            let unmoved = self.0.get(&account).filter(|node| node.address == address);
            Some((account, unmoved.cloned().or_else(|| Node::at(&address))?))
        };
        Some(Self(nodes.into_iter().filter_map(node).collect())).filter(|listed| !listed.0.is_empty())
    }
}

impl Node {
    fn at(address: &str) -> Option<Arc<Self>> {
        let endpoint = Endpoint::from_shared(format!("http://{}", address.trim())).ok();
        let endpoint = endpoint.filter(|endpoint| endpoint.uri().port().is_some())?.connect_timeout(CONNECT_TIMEOUT);
        // Pings find a connection that died in silence, which would otherwise time out every call.
        let endpoint = endpoint.http2_keep_alive_interval(Duration::from_secs(10)).keep_alive_timeout(CALL_TIMEOUT);
        let calls = usize::from(CALLS_PER_CONNECTION);
        let connections = std::array::from_fn(|_| (endpoint.connect_lazy(), Semaphore::new(calls)));
        Some(Arc::new(Self { address: address.to_owned(), connections, places: Semaphore::new(CONNECTIONS * calls) }))
    }

    /// A call waits here for a place, and not inside a connection, so one that gives up is known not to have been sent.
    async fn call(&self, method: Method, request: Bytes) -> Result<Bytes, NodeError> {
        let full = || NodeError::Unreachable(format!("its connections were all busy for {CALL_TIMEOUT:?}"));
        let _turn = timeout(CALL_TIMEOUT, self.places.acquire()).await.map_err(|_| full())?;
        // Others come and go meanwhile, so one pass can miss the place that this turn stands for.
        let mut connections = self.connections.iter().cycle();
        let free = connections.find_map(|(channel, places)| Some((channel, places.try_acquire().ok()?)));
        let (channel, _place) = free.ok_or_else(full)?;
        let reply = timeout(CALL_TIMEOUT, unary(channel.clone(), method, request)).await;
        reply.unwrap_or_else(|_| Err(NodeError::NoReply(format!("no reply in {CALL_TIMEOUT:?}"))))
    }
}

async fn unary(channel: Channel, method: Method, request: Bytes) -> Result<Bytes, NodeError> {
    let mut grpc = tonic::client::Grpc::new(channel);
    grpc.ready().await.map_err(|error| NodeError::Unreachable(with_causes(&error)))?;
    let reply = grpc.unary(tonic::Request::new(request), PathAndQuery::from_static(method.path()), RawCodec).await;
    reply.map(tonic::Response::into_inner).map_err(|status| {
        let mut causes = std::iter::successors(status.source(), |cause| (*cause).source());
        match causes.find(|cause| cause.is::<tonic::ConnectError>()) {
            Some(cause) => NodeError::Unreachable(cause.source().map_or_else(|| cause.to_string(), with_causes)),
            None => NodeError::NoReply(format!("gRPC {:?}: {}", status.code(), status.message())),
        }
    })
}

impl Nodes for GrpcNodes {
    fn accounts(&self) -> Vec<AccountId> {
        self.0.keys().copied().collect()
    }

    fn call(&self, node: AccountId, method: Method, request: Bytes) -> BoxFuture<'_, Result<Bytes, NodeError>> {
        Box::pin(async move {
            let node = self.0.get(&node).ok_or_else(|| NodeError::Unreachable("its address is unknown".to_owned()))?;
            node.call(method, request).await
        })
    }
}

/// Passes gRPC messages through as bytes.
#[derive(Clone, Copy, Debug)]
pub struct RawCodec;

impl Codec for RawCodec {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, to: &mut EncodeBuf<'_>) -> Result<(), Status> {
        to.put_slice(&item);
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(BUFFER_BYTES, 32 * BUFFER_BYTES)
    }
}

impl Decoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(from.copy_to_bytes(from.remaining())))
    }

    fn buffer_settings(&self) -> BufferSettings {
        Encoder::buffer_settings(self)
    }
}
