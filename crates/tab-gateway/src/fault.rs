//! Why a request has no result. A refusal is not a fault.

use std::fmt::Display;

use http::StatusCode;
use serde::Serialize;
use tab_core::chain::ChainError;
use tab_hedera::MirrorError;
use tab_ledger::machine::Error;
use tab_ledger::{HoldId, MessageError};
use tab_x402::Unevaluable;

use crate::store::StoreError;

/// The `code` of an error reply. `docs/api.md` says what to do about each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[expect(missing_docs, reason = "the names say it, and the manual explains each")]
pub enum Code {
    BadRequest,
    UrlNotAllowed,
    Unauthorized,
    ForbiddenOrigin,
    NotFound,
    TabNotFound,
    MethodNotAllowed,
    RequestTimeout,
    TabExists,
    IdempotencyConflict,
    RequestTooLarge,
    ChallengeUnevaluable,
    AccountNotFound,
    RateLimited,
    Internal,
    SellerUnreachable,
    OutcomeUnknown,
    NotPaid,
    AgentFailed,
    AgentUnreachable,
    FacilitatorUnavailable,
    ConsensusUnavailable,
    MirrorUnavailable,
    StoreUnavailable,
    ClockAhead,
    SettlementPending,
    GatewayPaused,
    ExposureLimit,
}

impl Code {
    /// The HTTP status that goes with it.
    pub const fn status(self) -> StatusCode {
        match self {
            Self::BadRequest | Self::UrlNotAllowed => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::ForbiddenOrigin => StatusCode::FORBIDDEN,
            Self::NotFound | Self::TabNotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::TabExists | Self::IdempotencyConflict => StatusCode::CONFLICT,
            Self::RequestTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::ChallengeUnevaluable | Self::AccountNotFound => StatusCode::UNPROCESSABLE_ENTITY,
            Self::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::SellerUnreachable | Self::OutcomeUnknown | Self::NotPaid | Self::AgentFailed => {
                StatusCode::BAD_GATEWAY
            }
            Self::AgentUnreachable
            | Self::FacilitatorUnavailable
            | Self::ConsensusUnavailable
            | Self::MirrorUnavailable
            | Self::StoreUnavailable
            | Self::ClockAhead
            | Self::SettlementPending
            | Self::GatewayPaused
            | Self::ExposureLimit => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// A fault with this code.
    pub fn because(self, sentence: impl Display) -> Fault {
        Fault { code: self, error: sentence.to_string(), hold_id: None, reasons: Vec::new(), seller_reason: None }
    }
}

/// A fault. It serializes as the API's `ApiError`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{error}")]
pub struct Fault {
    /// What went wrong.
    pub error: String,
    /// Its stable name.
    pub code: Code,
    /// The hold of the payment concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_id: Option<HoldId>,
    /// Why each offer was declined.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// Why the seller failed the request with the payment, in its own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seller_reason: Option<String>,
}

impl Fault {
    pub(crate) fn about(self, hold: HoldId) -> Self {
        Self { hold_id: Some(hold), ..self }
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        // The cause can name a path or a host, which is the operator's business alone.
        tracing::error!(%error, "the store failed");
        Code::StoreUnavailable.because("the gateway's database is unavailable; try again")
    }
}

impl From<MirrorError> for Fault {
    fn from(error: MirrorError) -> Self {
        Code::MirrorUnavailable.because(error)
    }
}

impl From<ChainError> for Fault {
    fn from(error: ChainError) -> Self {
        Code::MirrorUnavailable.because(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::NoTab(_) => Code::TabNotFound,
            Error::TabExists(_) => Code::TabExists,
            Error::WrongToken => Code::Unauthorized,
            Error::Paused => Code::GatewayPaused,
            Error::ExposureLimit => Code::ExposureLimit,
            Error::NoLedgerTime | Error::Unvouched(..) => Code::MirrorUnavailable,
            Error::ClockAhead(_) => Code::ClockAhead,
            Error::SettlementPending => Code::SettlementPending,
            Error::Invalid(_) | Error::Message(MessageError::TooLarge(_)) => Code::BadRequest,
            Error::NoRoute(_) => Code::NotFound,
            Error::Unpayable(_) | Error::NoPayment(_) | Error::Book(..) | Error::Message(_) => Code::Internal,
        };
        code.because(error)
    }
}

impl From<Unevaluable> for Fault {
    fn from(error: Unevaluable) -> Self {
        let reasons = match &error {
            Unevaluable::Challenge(_) => Vec::new(),
            Unevaluable::Offers(declined) => declined.iter().map(ToString::to_string).collect(),
        };
        Self { reasons, ..Code::ChallengeUnevaluable.because(error) }
    }
}
