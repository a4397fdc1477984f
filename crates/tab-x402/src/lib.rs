//! The x402 protocol as Tab speaks it. This crate is internal.
//!
//! A purchase is [`exchange::ask`], [`Challenge::read`], [`Challenge::choose`], [`Scheme::prepare`],
//! [`Scheme::sign`] and [`exchange::pay`]. The steps are apart so that a caller can rule on the offer
//! and store the payment's id before anything is signed.

mod challenge;
pub mod exchange;
mod extensions;
mod offer;
mod scheme;
#[cfg(feature = "system")]
pub mod system;
mod transport;
pub mod webhook;
pub mod wire;

pub use challenge::{Challenge, ChallengeLimits, Unevaluable};
pub use offer::{Declined, Offer, Payment, SchemeError};
pub use scheme::{Scheme, must_match, scheme_for};
pub use transport::{Cut, Opened, Request, Response, Transport, TransportError};
