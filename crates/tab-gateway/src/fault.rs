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

macro_rules! codes {
    ($($status:ident: $($code:ident $meaning:literal),+;)+) => {
        /// The `code` of an error reply.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub enum Code { $($($code,)+)+ }

        impl Code {
            /// Each, with what it means and what to do.
            pub const ALL: &[(Self, &str)] = &[$($((Self::$code, $meaning),)+)+];

            pub const fn status(self) -> StatusCode {
                match self { $($(Self::$code)|+ => StatusCode::$status,)+ }
            }
        }
    };
}

codes! {
    BAD_REQUEST:
        BadRequest "The sentence names the field that is wrong.",
        UrlNotAllowed "The URL, or a redirect, leads to an address that is not public and not in allow_hosts.";
    UNAUTHORIZED: Unauthorized "The token is missing, is another's, or has been replaced, revoked or has expired. In private books, also an unknown tab.";
    FORBIDDEN:
        ForbiddenOrigin "A page on another site asked for an operator's action, or for a spend of `tab dev`.",
        ForbiddenRole "The operator's role is too small for this.";
    NOT_FOUND:
        NotFound "There is no such route, key, approval or operator, or search is turned off.",
        TabNotFound "There is no such tab.";
    METHOD_NOT_ALLOWED: MethodNotAllowed "The route does not take that method.";
    REQUEST_TIMEOUT: RequestTimeout "The body took too long to arrive.";
    CONFLICT:
        TabExists "The tab is open already. Change its terms instead.",
        NameTaken "A key or an operator that is not revoked has that name.",
        ApprovalClosed "The approval was denied, used or has lapsed. The agent has to ask again.",
        IdempotencyConflict "The idempotency key was used with another URL, method, header, body or `max`. Use a new one.",
        AlreadySigned "A payment was signed for this request or an equal one, so a retry gets no other.",
        TransfersUnbooked "The gateway cannot resume until what `tab lost` lists is booked.";
    PAYLOAD_TOO_LARGE: RequestTooLarge "The body is over the limit.";
    UNPROCESSABLE_ENTITY:
        ChallengeUnevaluable "None of the seller's offers can be paid. `reasons` has a line for each.",
        AccountNotFound "The mirror node knows no such account.";
    TOO_MANY_REQUESTS: RateLimited "The tab has too many requests at once, or there is no room for a large body. Try again.";
    INTERNAL_SERVER_ERROR: Internal "A fault of the gateway's own.";
    BAD_GATEWAY:
        SellerUnreachable "The seller could not be asked, and nothing was paid.",
        OutcomeUnknown "A payment may be signed, and the ledger has not shown it. It has a `holdId`, and perhaps a `sellerReason`: a 402 often means an empty float. Repeat the same idempotency key: a new one can pay twice.",
        ReplyLost "The seller was paid, and its reply did not arrive.",
        NotPaid "The payment expired unused, and cost nothing. Try again with a new idempotency key.",
        AgentFailed "The agent that sells this did not deliver.",
        DiscoveryUnavailable "The discovery service could not be asked, or gave no list.";
    SERVICE_UNAVAILABLE:
        AgentUnreachable "The agent that sells this cannot be reached.",
        FacilitatorUnavailable "The buyer's payment could not be checked or settled. Present it again.",
        ConsensusUnavailable "Messages are not reaching consensus in time, and nothing was paid.",
        FeeLimit "Today's messages have cost all that the operator allows. Spends go on at midnight UTC.",
        MirrorUnavailable "The mirror or the node did not answer, at the start or about a new seller, and nothing was paid.",
        StoreUnavailable "The database is down. Try again.",
        ClockAhead "The gateway's clock is over 30 s ahead of the ledger's.",
        SettlementPending "A debt has just fallen due, and the mirror has yet to show the deposits up to then.",
        GatewayPaused "The operator has paused the gateway, or it has paused itself.",
        ExposureLimit "All tabs together have reached the house's limit.",
        FloatShort "The float on Base has less than the price, and books are not published ahead. The sentence gives the address and the network to fund.";
}

impl Code {
    pub fn because(self, sentence: impl Display) -> Fault {
        Fault { code: self, error: sentence.to_string(), hold_id: None, reasons: Vec::new(), seller_reason: None }
    }
}

/// A fault. It serializes as the API's `ApiError`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{error}")]
pub struct Fault {
    pub error: String,
    pub code: Code,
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
            Error::WrongToken | Error::KeyEnded(..) => Code::Unauthorized,
            Error::KeyExists(_) => Code::NameTaken,
            Error::ApprovalClosed(_) => Code::ApprovalClosed,
            Error::Paused => Code::GatewayPaused,
            Error::ExposureLimit => Code::ExposureLimit,
            Error::NoLedgerTime | Error::Unvouched(..) => Code::MirrorUnavailable,
            Error::ClockAhead(_) => Code::ClockAhead,
            Error::SettlementPending => Code::SettlementPending,
            Error::Invalid(_) | Error::Message(MessageError::TooLarge(_)) => Code::BadRequest,
            Error::NoRoute(_) | Error::NoKey(_) | Error::NoApproval(_) => Code::NotFound,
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
