//! [`Nodes`] over real connections.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::uri::PathAndQuery;
use tab_core::AccountId;
use tab_core::host::BoxFuture;
use tab_core::text::with_causes;
use tonic::Status;
use tonic::codec::{BufferSettings, Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Channel, Endpoint};

use crate::{Method, NodeError, Nodes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// Tonic allocates two buffers for each call, and ours are small.
const BUFFER_BYTES: usize = 1024;

/// One plain-text HTTP/2 connection to each node, made when it is first needed and again when it breaks.
#[derive(Clone, Debug)]
pub struct GrpcNodes(BTreeMap<AccountId, Channel>);

impl GrpcNodes {
    /// Takes each node's account and `host:port`, as [`Mirror::nodes`](crate::Mirror::nodes) gives them.
    ///
    /// It must be called within a Tokio runtime.
    pub fn new(nodes: impl IntoIterator<Item = (AccountId, String)>) -> Result<Self, NodeError> {
        let channel = |(node, address): (AccountId, String)| {
            let endpoint = Endpoint::from_shared(format!("http://{}", address.trim()));
            let endpoint = endpoint.ok().filter(|endpoint| endpoint.uri().port().is_some()).ok_or_else(|| {
                NodeError::Unreachable(format!("node {node} has the address {address:?}: write it as host:port"))
            })?;
            // Pings find a connection that died in silence, which would otherwise time out every call.
            let endpoint = endpoint.http2_keep_alive_interval(Duration::from_secs(10)).keep_alive_timeout(CALL_TIMEOUT);
            Ok((node, endpoint.connect_timeout(CONNECT_TIMEOUT).connect_lazy()))
        };
        let channels = nodes.into_iter().map(channel).collect::<Result<BTreeMap<_, _>, _>>()?;
        if channels.is_empty() {
            return Err(NodeError::Unreachable("the list of Hedera nodes is empty: name at least one".to_owned()));
        }
        Ok(Self(channels))
    }

    async fn unary(&self, node: AccountId, method: Method, request: Bytes) -> Result<Bytes, NodeError> {
        let channel = self.0.get(&node).ok_or_else(|| NodeError::Unreachable("its address is unknown".to_owned()))?;
        let mut grpc = tonic::client::Grpc::new(channel.clone());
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
}

impl Nodes for GrpcNodes {
    fn accounts(&self) -> Vec<AccountId> {
        self.0.keys().copied().collect()
    }

    fn call(&self, node: AccountId, method: Method, request: Bytes) -> BoxFuture<'_, Result<Bytes, NodeError>> {
        Box::pin(async move {
            let reply = tokio::time::timeout(CALL_TIMEOUT, self.unary(node, method, request)).await;
            reply.unwrap_or_else(|_| Err(NodeError::NoReply(format!("no reply in {CALL_TIMEOUT:?}"))))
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
