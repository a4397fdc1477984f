//! Who may spend, and who may administer.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::HeaderMap;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::request::Parts;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use url::{Host, Url};

use super::Api;
use crate::{Caller, Code, Fault};

/// The credentials that the API asks for.
pub struct Access {
    /// The bearer token of the operator's routes.
    pub admin_token: SecretString,
    /// Lets any program on this machine, but no web page, spend with no token. For `tab dev` alone.
    pub waive_tab_tokens: bool,
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A page on another site sends its own `Origin`, and one that rebinds its name to loopback sends its own `Host`.
fn is_local(headers: &HeaderMap) -> bool {
    let own_origin =
        headers.get(HOST).and_then(|host| host.to_str().ok()).map(|host| format!("http://{host}")).unwrap_or_default();
    let is_loopback = Url::parse(&own_origin).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    });
    is_loopback && headers.get(ORIGIN).is_none_or(|origin| *origin == *own_origin)
}

/// Who a spend or a quote says that it is from.
pub(super) struct Agent(pub(super) Caller);

impl FromRequestParts<Arc<Api>> for Agent {
    type Rejection = Fault;

    async fn from_request_parts(Parts { headers, .. }: &mut Parts, api: &Arc<Api>) -> Result<Self, Fault> {
        match (api.access.waive_tab_tokens, bearer(headers)) {
            (true, _) if is_local(headers) => Ok(Self(Caller::Trusted)),
            (true, _) => {
                Err(Code::ForbiddenOrigin
                    .because("`tab dev` spends only for programs on this machine, not for a web page"))
            }
            (false, Some(token)) => Ok(Self(Caller::Bearer(token.to_owned()))),
            (false, None) => {
                Err(Code::Unauthorized.because("send the tab's token as `Authorization: Bearer …` (TAB_TOKEN)"))
            }
        }
    }
}

/// Proof that a request carries the admin token.
pub(super) struct Operator;

impl FromRequestParts<Arc<Api>> for Operator {
    type Rejection = Fault;

    /// Hashes are compared, so the time that this takes says nothing of the token.
    async fn from_request_parts(Parts { headers, .. }: &mut Parts, api: &Arc<Api>) -> Result<Self, Fault> {
        if bearer(headers).map(Sha256::digest) == Some(Sha256::digest(api.access.admin_token.expose_secret())) {
            return Ok(Self);
        }
        Err(Code::Unauthorized.because("send the admin token as `Authorization: Bearer …` (TAB_ADMIN_TOKEN)"))
    }
}
