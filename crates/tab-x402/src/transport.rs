//! One HTTP request and its reply, apart from any socket.

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::{HeaderMap, Method, StatusCode};
use tab_core::host::BoxFuture;
use url::Url;

/// A whole request.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its method.
    pub method: Method,
    /// Where it goes.
    pub url: Url,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body, which may be empty.
    pub body: Bytes,
}

impl Request {
    /// A `GET` with no headers.
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: Bytes::new() }
    }
}

/// A reply, with as much of its body as was read.
#[derive(Clone, Debug, Default)]
pub struct Response {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
    /// Why the body is incomplete, if it is. The status and headers still count: they may say that money moved.
    pub cut: Option<Cut>,
}

/// A reply whose body is still to come.
pub struct Opened {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body's length, if it says.
    pub length: Option<u64>,
    /// Its body, in pieces. Nothing follows an error.
    pub body: BoxStream<'static, Result<Bytes, Cut>>,
}

impl From<Response> for Opened {
    fn from(Response { status, headers, body, cut }: Response) -> Self {
        let length = Some(body.len() as u64);
        Self { status, headers, length, body: stream::iter([Ok(body)].into_iter().chain(cut.map(Err))).boxed() }
    }
}

/// Why a body is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// It passed the size limit.
    TooLarge,
    /// The connection broke, or time ran out.
    Interrupted,
}

/// Why there is no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransportError {
    /// The URL may not be dialled. Nothing was sent.
    #[error("{0}")]
    Forbidden(String),
    /// No connection was made. Nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    /// The request may have arrived, but no reply did.
    #[error("{0}")]
    NoReply(String),
}

/// Sends one request, once, and follows no redirect.
pub trait Transport: Send + Sync {
    /// Sends `request`. It finishes in bounded time.
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>>;

    /// Sends `request`, and leaves the limits of time and size to the caller.
    fn open(&self, request: Request) -> BoxFuture<'_, Result<Opened, TransportError>> {
        Box::pin(async { self.send(request).await.map(Opened::from) })
    }
}
