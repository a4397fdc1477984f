//! Hedera as Tab uses it. This crate is internal.
//!
//! [`Client`] sends transactions to consensus nodes, and [`Mirror`] reads what became of them.
//! [`HederaScheme`] pays x402 `exact` offers, and [`Facilitator`] checks and settles such payments.
//!
//! All of them reach the outside through traits alone and spawn nothing, so they can be simulated. Only the
//! [`Nodes`] of the `grpc` feature need Tokio.

mod chain;
mod client;
#[cfg(feature = "grpc")]
pub mod grpc;
mod keys;
#[cfg(feature = "grpc")]
mod listed;
pub mod mirror;
mod nodes;
pub mod proto;
mod running_hash;
mod status;
mod x402;

pub use chain::HederaChain;
pub use client::{Client, ClientOptions, NewAccount, Receipt, SubmitError};
#[cfg(feature = "grpc")]
pub use grpc::GrpcNodes;
pub use keys::{KeyError, KeyKind, PastedKey, PrivateKey, PublicKey, Signer};
#[cfg(feature = "grpc")]
pub use listed::ListedNodes;
pub use mirror::{Mirror, MirrorError, MirrorOptions};
pub use nodes::{Method, NodeError, Nodes};
pub use running_hash::{RunningHash, running_hash};
pub use status::Status;
pub use x402::{Checked, Facilitator, HederaScheme, Inspected, Invalid, Requirements, SettleError, inspect};

/// Tinybars in one hbar.
pub const HBAR: u64 = 100_000_000;
/// The most bytes in one topic message.
pub const MAX_MESSAGE_BYTES: usize = 1024;
/// The most bytes in one signed transaction.
pub const MAX_TRANSACTION_BYTES: usize = 6144;
/// The most bytes in a memo.
pub const MAX_MEMO_BYTES: usize = 100;
/// The seconds for which a transaction may be valid.
pub const VALID_SECONDS: std::ops::RangeInclusive<i64> = 15..=180;
/// A node takes no transaction that has less than this left of its validity.
pub const LEAST_VALIDITY_LEFT: std::time::Duration = std::time::Duration::from_secs(10);
/// How many calls a node takes at a time on one connection.
pub const CALLS_PER_CONNECTION: u8 = 10;

/// How far a valid start is set back, for nodes whose clocks are behind ours.
pub const BACKDATE: std::time::Duration = std::time::Duration::from_secs(5);

use tab_core::host::lock;
