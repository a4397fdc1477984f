//! What passing a request on means, for a spend and a sale alike.

use http::{HeaderMap, HeaderName, Method, StatusCode};
use sha2::{Digest, Sha256};
use tab_core::Usdc;
use tab_ledger::RequestHash;
use tab_x402::wire;

/// Headers that describe one connection, not the request.
pub(crate) fn is_hop_header(name: &HeaderName) -> bool {
    let names = "connection content-length expect host keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding upgrade";
    names.split(' ').any(|hop| name == hop)
}

pub(crate) fn is_payment_header(name: &HeaderName) -> bool {
    name == wire::PAYMENT_SIGNATURE || name == wire::X_PAYMENT
}

/// Whether a status says only that the server is busy or down, so that the same request may yet succeed.
pub(crate) fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// Names a request, whatever the order of its headers.
pub(crate) fn fingerprint(
    method: &Method,
    url: &str,
    headers: &HeaderMap,
    body: &[u8],
    max: Option<Usdc>,
) -> RequestHash {
    let mut headers: Vec<_> = headers.iter().map(|(name, value)| [name.as_ref(), value.as_bytes()]).collect();
    headers.sort_unstable();
    let max = max.map(|max| max.to_string()).unwrap_or_default();
    let parts = [method.as_str().as_bytes(), url.as_bytes(), max.as_bytes(), body];
    let mut hash = Sha256::new();
    for part in parts.into_iter().chain(headers.into_iter().flatten()) {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    RequestHash::from_prefix(hash.finalize().into())
}
