//! Whose token a request has, and whether it may spend or read. `actions` has what an operator may change.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::HeaderMap;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::request::Parts;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use tab_core::words::{KeyState, Role};
use tab_core::{Handle, TabId};
use tab_ledger::machine::{AgentKey, Error};
use url::{Host, Url};

use super::Api;
use super::extract::InPath;
use crate::operators::ADMIN;
use crate::{Caller, Code, Fault};

/// The credentials that the API asks for.
pub struct Access {
    /// The bearer token of the operator's routes.
    pub admin_token: SecretString,
    /// Lets any program on this machine, but no web page, spend with no token. For `tab dev` alone.
    pub waive_tab_tokens: bool,
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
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

/// Whose token a request has.
pub(super) enum Who {
    Operator(Handle, Role),
    /// A tab's own, or one of its keys'.
    Agent(TabId, Option<Box<AgentKey>>),
    /// There is none, or it is nobody's.
    Stranger,
}

impl Who {
    /// The token of a key that has ended is an error, which says so.
    pub(super) async fn of(token: Option<&str>, api: &Api) -> Result<Self, Fault> {
        let (gateway, Some(token)) = (&api.gateway, token) else { return Ok(Self::Stranger) };
        // Hashes are compared, so the time that this takes says nothing of the token.
        if Sha256::digest(token) == Sha256::digest(api.access.admin_token.expose_secret()) {
            return Ok(Self::Operator(ADMIN.parse().map_err(|error| Code::Internal.because(error))?, Role::Admin));
        }
        Ok(match gateway.team.holder(token).await? {
            Some((_, Some(key)))
                if let state @ (KeyState::Expired | KeyState::Revoked) = key.state(gateway.jobs.host.now()) =>
            {
                return Err(Error::KeyEnded(key.name, state).into());
            }
            Some((tab, key)) => Self::Agent(tab, key.map(Box::new)),
            None => {
                gateway.operators.holder(token).await?.map_or(Self::Stranger, |one| Self::Operator(one.name, one.role))
            }
        })
    }

    /// How this token spends.
    pub(super) fn caller(&self, token: &str) -> Caller {
        match self {
            Self::Agent(_, Some(key)) => Caller::Key(key.name, token.to_owned()),
            _ => Caller::Bearer(token.to_owned()),
        }
    }
}

/// Who a spend or a quote says that it is from.
pub(super) struct Agent(pub(super) Caller);

impl FromRequestParts<Arc<Api>> for Agent {
    type Rejection = Fault;

    async fn from_request_parts(Parts { headers, .. }: &mut Parts, api: &Arc<Api>) -> Result<Self, Fault> {
        match (api.access.waive_tab_tokens, bearer(headers)) {
            // No token is needed, and still a key is held to its limits.
            (true, token) if is_local(headers) => Ok(Self(match (Who::of(token, api).await?, token) {
                (Who::Agent(_, Some(_)), Some(token)) => Caller::Bearer(token.to_owned()),
                _ => Caller::Trusted,
            })),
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

/// Says which token is wanted and, if one was sent, that it will not do.
fn unauthorized(headers: &HeaderMap, wanted: &str) -> Fault {
    let sent = if bearer(headers).is_some() { "; the token that was sent is not that" } else { "" };
    Code::Unauthorized.because(format!("{wanted}{sent}"))
}

/// An operator, of any role.
#[derive(Clone, Copy)]
pub(super) struct Operator(pub(super) Handle, pub(super) Role);

impl FromRequestParts<Arc<Api>> for Operator {
    type Rejection = Fault;

    async fn from_request_parts(Parts { headers, extensions, .. }: &mut Parts, api: &Arc<Api>) -> Result<Self, Fault> {
        if let Some(known) = extensions.get() {
            return Ok(*known);
        }
        let sentence = "send the admin token or an operator's as `Authorization: Bearer …` (TAB_ADMIN_TOKEN)";
        let Who::Operator(name, role) = Who::of(bearer(headers), api).await? else {
            return Err(unauthorized(headers, sentence));
        };
        extensions.insert(Self(name, role));
        Ok(Self(name, role))
    }
}

/// How much a request may see of what is private.
pub(super) enum Sight {
    Nothing,
    /// The tab itself, and this key's own purchases and approvals.
    Key(Box<AgentKey>),
    All,
}

impl Sight {
    /// Of one tab or, with none, of all.
    pub(super) fn of(who: Who, headers: &HeaderMap, api: &Api, tab: Option<TabId>) -> Self {
        match who {
            Who::Operator(..) => Self::All,
            Who::Agent(own, key) if Some(own) == tab => key.map_or(Self::All, Self::Key),
            _ if api.access.waive_tab_tokens && is_local(headers) => Self::All,
            _ => Self::Nothing,
        }
    }

    /// What the request may see, where it may read at all. Public books need no token, and mind no bad one.
    pub(super) async fn for_reading(headers: &HeaderMap, api: &Api, tab: Option<TabId>) -> Result<Self, Fault> {
        match (Who::of(bearer(headers), api).await, api.gateway.settings.publish.is_public()) {
            (Err(fault), true) if fault.code == Code::Unauthorized => Ok(Self::Nothing),
            (who, true) => Ok(Self::of(who?, headers, api, tab)),
            (who, false) => Self::of(who?, headers, api, tab).needed(headers, api, tab),
        }
    }

    pub(super) fn needed(self, headers: &HeaderMap, api: &Api, tab: Option<TabId>) -> Result<Self, Fault> {
        let Self::Nothing = self else { return Ok(self) };
        let what = if api.gateway.settings.publish.is_public() { "this is" } else { "these books are" };
        let tokens = if tab.is_some() {
            "this tab's token (TAB_TOKEN) or the admin token"
        } else {
            "the admin token (TAB_ADMIN_TOKEN)"
        };
        Err(unauthorized(headers, &format!("{what} private: send {tokens} as `Authorization: Bearer …`")))
    }

    /// The key whose rows are all that it may see.
    pub(super) fn key(&self) -> Option<Handle> {
        if let Self::Key(key) = self { Some(key.name) } else { None }
    }
}

/// The `{tab}` of a route, which the request may read. A stranger cannot tell whether a private one exists.
pub(super) struct Readable(pub(super) TabId, pub(super) Sight);

impl FromRequestParts<Arc<Api>> for Readable {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Fault> {
        let InPath(tab) = InPath::from_request_parts(parts, api).await?;
        Ok(Self(tab, Sight::for_reading(&parts.headers, api, Some(tab)).await?))
    }
}

/// The same, for what is private even where the books are not.
pub(super) struct Private(pub(super) TabId, pub(super) Sight);

impl FromRequestParts<Arc<Api>> for Private {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Fault> {
        let (InPath(tab), headers) = (InPath::from_request_parts(parts, api).await?, &parts.headers);
        Ok(Self(
            tab,
            Sight::of(Who::of(bearer(headers), api).await?, headers, api, Some(tab)).needed(headers, api, Some(tab))?,
        ))
    }
}
