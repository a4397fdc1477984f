//! Verifying and settling a buyer's payment, on our own facilitator or another's.

use std::sync::{Arc, OnceLock};

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use tab_core::text::excerpt;
use tab_core::{AccountId, Network};
use tab_hedera::{Checked, Facilitator, Inspected, Invalid, Requirements, SettleError, SubmitError, inspect};
use tab_x402::wire::{FacilitatorRequest, Settled, Verified};
use tab_x402::{Request, Transport};
use tokio::sync::Semaphore;
use url::Url;

use crate::{Code, Fault};

/// Who pays the network's fee for a buyer, and submits its payment.
pub enum Settler {
    /// This gateway, from an account that is not the float.
    Own(Box<Facilitator>),
    Remote(RemoteFacilitator),
}

/// Somebody else's facilitator. Its word is never enough: only the ledger shows that a buyer paid.
pub struct RemoteFacilitator {
    url: Url,
    transport: Arc<dyn Transport>,
    network: Network,
    fee_payer: OnceLock<AccountId>,
}

/// A payment that should settle.
pub(super) enum Accepted<'a> {
    Own(&'a Facilitator, Checked),
    Remote(&'a RemoteFacilitator, Inspected, FacilitatorRequest),
}

/// What is known of a payment after it was submitted.
pub(super) enum Submitted {
    /// A consensus node's receipt says that it succeeded.
    Paid,
    /// A consensus node says that it did not, for this reason.
    Failed(String),
    /// Only the ledger can say. The facilitator gave this reason, if it reported a failure.
    Unknown(Option<String>),
}

fn unavailable(why: impl std::fmt::Display) -> Fault {
    Code::FacilitatorUnavailable.because(format!("the facilitator {why}"))
}

async fn call<T: DeserializeOwned>(
    transport: &dyn Transport,
    base: &Url,
    name: &str,
    body: Option<&FacilitatorRequest>,
) -> Result<T, Fault> {
    let mut request = Request::get(base.clone());
    request.url.set_path(&format!("{}/{name}", base.path().trim_end_matches('/')));
    if let Some(body) = body {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let body = serde_json::to_vec(body).map_err(|error| Code::Internal.because(error))?.into();
        request = Request { method: Method::POST, headers, body, ..request };
    }
    let reply = transport.send(request).await.map_err(|error| unavailable(format_args!("did not answer: {error}")))?;
    serde_json::from_slice(&reply.body)
        .map_err(|_| unavailable(format_args!("gave an unreadable {} to /{name}", reply.status)))
}

impl RemoteFacilitator {
    /// A facilitator that is asked nothing until a buyer comes.
    pub fn new(url: Url, transport: Arc<dyn Transport>, network: Network) -> Self {
        Self { url, transport, network, fee_payer: OnceLock::new() }
    }

    /// Asks a facilitator which account pays its fees on `network`.
    pub async fn connect(url: Url, transport: Arc<dyn Transport>, network: Network) -> Result<Self, Fault> {
        let remote = Self::new(url, transport, network);
        remote.fee_payer().await?;
        Ok(remote)
    }

    pub(crate) async fn fee_payer(&self) -> Result<AccountId, Fault> {
        let Self { url, transport, network, fee_payer: known } = self;
        if let Some(fee_payer) = known.get() {
            return Ok(*fee_payer);
        }
        let supported: serde_json::Value = call(&**transport, url, "supported", None).await?;
        let mut kinds = supported.get("kinds").and_then(|kinds| kinds.as_array()).into_iter().flatten();
        let fee_payer = kinds.find_map(|kind| {
            let text = |pointer| kind.pointer(pointer)?.as_str();
            (text("/scheme")? == "exact" && text("/network")? == network.id())
                .then(|| text("/extra/feePayer")?.parse().ok())?
        });
        let fee_payer = fee_payer.ok_or_else(|| unavailable(format_args!("does not settle `exact` on {network}")))?;
        Ok(*known.get_or_init(|| fee_payer))
    }

    async fn post<T: DeserializeOwned>(&self, name: &str, body: &FacilitatorRequest) -> Result<T, Fault> {
        call(&*self.transport, &self.url, name, Some(body)).await
    }
}

impl Settler {
    pub(super) async fn fee_payer(&self) -> Result<AccountId, Fault> {
        match self {
            Self::Own(facilitator) => Ok(facilitator.fee_payer()),
            Self::Remote(remote) => remote.fee_payer().await,
        }
    }

    /// The inner error is the buyer's to mend. A check that asks our mirror waits for one of `places`.
    pub(super) async fn verify(
        &self,
        payment: &[u8],
        asked: &Requirements,
        places: &Semaphore,
    ) -> Result<Result<Accepted<'_>, String>, Fault> {
        let remote = match self {
            Self::Remote(remote) => remote,
            Self::Own(facilitator) => {
                let _place = places.acquire().await;
                return match facilitator.check(payment, asked).await {
                    Ok(checked) => Ok(Ok(Accepted::Own(facilitator, checked))),
                    Err(invalid) if invalid.code == Invalid::UNAVAILABLE => {
                        Err(Code::MirrorUnavailable.because(invalid.detail))
                    }
                    Err(invalid) => Ok(Err(invalid.to_string())),
                };
            }
        };
        let inspected = match inspect(payment, asked) {
            Ok(inspected) => inspected,
            Err(invalid) => return Ok(Err(invalid.to_string())),
        };
        let request = serde_json::from_slice::<Box<RawValue>>(payment).and_then(|payment_payload| {
            Ok(FacilitatorRequest { x402_version: 2, payment_payload, payment_requirements: to_raw_value(asked)? })
        });
        let request = request.map_err(|error| Code::Internal.because(error))?;
        Ok(match remote.post("verify", &request).await? {
            Verified { is_valid: true, .. } => Ok(Accepted::Remote(remote, inspected, request)),
            Verified { invalid_reason, .. } => Err(excerpt(invalid_reason.as_deref().unwrap_or("invalid_payment"))),
        })
    }
}

impl Accepted<'_> {
    pub(super) fn payment(&self) -> &Inspected {
        match self {
            Self::Own(_, checked) => checked.payment(),
            Self::Remote(_, inspected, _) => inspected,
        }
    }

    pub(super) async fn submit(self) -> Submitted {
        match self {
            Self::Own(facilitator, checked) => match facilitator.submit(checked).await {
                Ok(()) => Submitted::Paid,
                Err(SettleError::Submit(
                    error @ (SubmitError::Failed(_) | SubmitError::NeedsNewId | SubmitError::NotExecuted { .. }),
                )) => Submitted::Failed(error.to_string()),
                Err(_) => Submitted::Unknown(None),
            },
            Self::Remote(remote, _, request) => Submitted::Unknown(match remote.post("settle", &request).await {
                Ok(Settled { success: false, error_reason, .. }) => {
                    Some(excerpt(error_reason.as_deref().unwrap_or("settle_failed")))
                }
                Ok(_) | Err(_) => None,
            }),
        }
    }
}
