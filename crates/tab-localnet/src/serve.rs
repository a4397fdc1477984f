//! The same network, facilitator and seller behind real sockets. Each server runs until its runtime ends.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use bytes::Bytes;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tab_core::AccountId;
use tab_core::host::BoxFuture;
use tab_hedera::grpc::RawCodec;
use tab_hedera::{CALLS_PER_CONNECTION, Method, Nodes};
use tab_x402::{Request, Response, Transport};
use tokio::net::{TcpListener, TcpStream};
use tonic::server::{Grpc, UnaryService};

use crate::Localnet;

const MOST_BODY_BYTES: usize = 16 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const FREE_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Where a network listens.
#[derive(Clone, Debug)]
pub struct Listening {
    /// Each node's `host:port`.
    pub nodes: BTreeMap<AccountId, String>,
    /// The mirror's URL.
    pub mirror_url: String,
}

/// Serves each node's gRPC and the mirror's REST API, on free loopback ports.
pub async fn network(net: &Arc<Localnet>) -> io::Result<Listening> {
    let mut nodes = BTreeMap::new();
    for account in net.accounts() {
        nodes.insert(account, node(net, account).await?);
    }
    Ok(Listening { nodes, mirror_url: loopback(net.clone()).await? })
}

/// Serves one node's gRPC on a free loopback port, and gives its `host:port`, which the mirror then lists.
pub async fn node(net: &Arc<Localnet>, node: AccountId) -> io::Result<String> {
    let (listener, net) = (TcpListener::bind(FREE_PORT).await?, Arc::clone(net));
    let address = listener.local_addr()?;
    net.announce(node, address);
    accept(listener, move |socket| {
        let net = Arc::clone(&net);
        let service = service_fn(move |request| grpc(Arc::clone(&net), node, request));
        let mut connection = http2::Builder::new(TokioExecutor::new());
        connection.max_concurrent_streams(u32::from(CALLS_PER_CONNECTION)).serve_connection(socket, service)
    });
    Ok(address.to_string())
}

/// Serves `site` on a free loopback port, and gives its URL.
pub async fn loopback(site: Arc<dyn Transport>) -> io::Result<String> {
    at(FREE_PORT.into(), site).await
}

/// Serves `site` at `address`, and gives its URL. If the site gives no reply, the connection is closed.
pub async fn at(address: SocketAddr, site: Arc<dyn Transport>) -> io::Result<String> {
    let listener = TcpListener::bind(address).await?;
    let address = listener.local_addr()?;
    accept(listener, move |socket| {
        let site = Arc::clone(&site);
        let service = service_fn(move |request| web(Arc::clone(&site), address, request));
        http1::Builder::new().timer(TokioTimer::new()).serve_connection(socket, service)
    });
    Ok(format!("http://{address}"))
}

fn accept<F>(listener: TcpListener, serve: impl Fn(TokioIo<TcpStream>) -> F + Send + 'static)
where
    F: Future<Output = hyper::Result<()>> + Send + 'static,
{
    tokio::spawn(async move {
        loop {
            match listener.accept().await.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
                Ok(socket) => drop(tokio::spawn(serve(TokioIo::new(socket)))),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    });
}

async fn web(
    site: Arc<dyn Transport>,
    address: SocketAddr,
    request: http::Request<Incoming>,
) -> Result<http::Response<Body>, Failure> {
    let (head, body) = request.into_parts();
    let url = format!("http://{address}{}", head.uri.path_and_query().map_or("/", |path| path.as_str())).parse()?;
    let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(Body::new(body), MOST_BODY_BYTES)).await??;
    let request = Request { method: head.method, url, headers: head.headers, body };
    // A task of its own, since a real seller goes on settling when its buyer hangs up.
    let Response { status, headers, body, .. } = tokio::spawn(async move { site.send(request).await }).await??;
    let mut response = http::Response::new(Body::from(body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

async fn grpc(
    net: Arc<Localnet>,
    node: AccountId,
    request: http::Request<Incoming>,
) -> Result<http::Response<tonic::body::Body>, Failure> {
    Ok(match Method::ALL.into_iter().find(|method| method.path() == request.uri().path()) {
        Some(method) => Grpc::new(RawCodec).unary(Call { net, node, method }, request).await,
        None => tonic::Status::unimplemented("the local network does not serve this method").into_http(),
    })
}

struct Call {
    net: Arc<Localnet>,
    node: AccountId,
    method: Method,
}

impl UnaryService<Bytes> for Call {
    type Response = Bytes;
    type Future = BoxFuture<'static, Result<tonic::Response<Bytes>, tonic::Status>>;

    fn call(&mut self, request: tonic::Request<Bytes>) -> Self::Future {
        let (net, node, method) = (Arc::clone(&self.net), self.node, self.method);
        Box::pin(async move {
            let reply = net.call(node, method, request.into_inner()).await;
            reply.map(tonic::Response::new).map_err(|error| tonic::Status::unavailable(error.to_string()))
        })
    }
}
