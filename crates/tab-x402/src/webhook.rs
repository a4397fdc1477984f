//! Signed webhooks, for the guard and the gateway alike.

use hmac::{Hmac, KeyInit, Mac};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};
use sha2::Sha256;
use tab_core::Timestamp;

use crate::{Request, Transport, TransportError};

/// Posts JSON once, with `Tab-Signature: t=UNIX,v1=HEX`. `HEX` is the HMAC-SHA256 of `t`, a dot and the body.
pub async fn post(
    web: &dyn Transport,
    to: Request,
    secret: &str,
    body: &str,
    now: Timestamp,
) -> Result<StatusCode, TransportError> {
    let (time, unsigned) = (now.secs(), || TransportError::Forbidden("it cannot be signed".to_owned()));
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(|_| unsigned())?;
    let signature = hex::encode(mac.chain_update(format!("{time}.{body}")).finalize().into_bytes());
    let mut request = Request { method: Method::POST, body: body.to_owned().into(), ..to };
    request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    request.headers.insert("tab-signature", format!("t={time},v1={signature}").parse().map_err(|_| unsigned())?);
    Ok(web.send(request).await?.status)
}
