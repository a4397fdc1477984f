//! Faults. A refusal is not one: it is a [`SpendOutcome`](crate::SpendOutcome).

api_types! {
    /// The gateway's account of a fault.
    pub struct ApiError {
        /// What went wrong, as a sentence.
        pub error: String,
        /// A stable name for it, such as `OUTCOME_UNKNOWN`.
        pub code: String,
        /// The hold of the payment concerned.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub hold_id: Option<String>,
        /// With `CHALLENGE_UNEVALUABLE`, why each offer was declined.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub reasons: Vec<String>,
        /// Why the seller turned the payment down, in its own words.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub seller_reason: Option<String>,
    }
}

/// Why a call has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The client cannot be set up.
    #[error("{0}")]
    Setup(String),
    /// No connection was made, so the gateway did nothing.
    #[error("cannot reach the gateway at {0}")]
    Unreachable(String),
    /// The request may have arrived, but no readable reply did.
    #[error("no readable reply from the gateway at {0}")]
    NoReply(String),
    /// The gateway reported a fault.
    #[error("{} ({})", .body.error, .body.code)]
    #[non_exhaustive]
    Gateway {
        /// The HTTP status.
        status: u16,
        /// What it said.
        body: ApiError,
    },
}

impl Error {
    /// The gateway's code for the fault, if it gave one.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Gateway { body, .. } => Some(&body.code),
            Self::Setup(_) | Self::Unreachable(_) | Self::NoReply(_) => None,
        }
    }

    /// Why the seller turned the payment down, if it said. It is the seller's text, so escape it before showing it.
    pub fn seller_reason(&self) -> Option<&str> {
        match self {
            Self::Gateway { body, .. } => body.seller_reason.as_deref(),
            Self::Setup(_) | Self::Unreachable(_) | Self::NoReply(_) => None,
        }
    }

    /// Whether a spend that ended this way may have paid. If so, repeat it with the same idempotency key.
    pub fn may_have_paid(&self) -> bool {
        matches!(self, Self::NoReply(_)) || self.code() == Some("OUTCOME_UNKNOWN")
    }
}
