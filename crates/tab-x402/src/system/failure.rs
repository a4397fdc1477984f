//! What a client's error says of whether a request was sent.

use std::error::Error;

use tab_core::text::with_causes;

use crate::TransportError;

/// What rustls says of a server that answers in plain HTTP.
const NOT_TLS: &str = "received corrupt message of type InvalidContentType";
const NOT_TLS_PLAINLY: &str = "it did not answer in TLS, so its URL may need http:// in place of https://";

/// A refusal of the address guard's is among the causes, and is passed on as it is.
pub(super) fn classify(error: &(dyn Error + 'static), is_unsent: bool) -> TransportError {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    match causes.find_map(|cause| cause.downcast_ref::<TransportError>()) {
        Some(refusal) => refusal.clone(),
        None if is_unsent => TransportError::Unreachable(with_causes(error).replace(NOT_TLS, NOT_TLS_PLAINLY)),
        None => TransportError::NoReply(with_causes(error)),
    }
}
