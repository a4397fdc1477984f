//! A local stand-in for Hedera, with an x402 facilitator and a demo seller. This crate is internal.
//!
//! The ledger and its mirror are a pure state machine. [`Localnet`] gives it a clock, a journal and faults, and
//! implements the traits by which Tab reaches a network, so a simulation needs no socket. [`serve`] puts the same
//! value behind real gRPC and HTTP.

mod facilitator;
mod faults;
mod journal;
mod ledger;
mod localnet;
mod mirror;
mod reply;
mod seller;
pub mod serve;
mod stage;
mod teller;

pub use facilitator::FacilitatorApi;
pub use faults::{MirrorFault, NodeCall, NodeFault};
pub use journal::JournalError;
pub use localnet::{Localnet, Pace};
pub use seller::Seller;
pub use stage::Stage;
use tab_core::{AccountId, Network, TokenId};
pub use teller::Teller;

/// The network that it passes for, so that stock clients work.
pub const NETWORK: Network = Network::HederaTestnet;
/// Its only token, under the id that USDC has on that network.
pub const USDC: TokenId = TokenId::new(429_274);
/// The account that starts with all hbar and USDC.
pub const FAUCET: AccountId = AccountId::new(1001);
/// The consensus nodes that it starts with.
pub const NODES: [AccountId; 3] = [AccountId::new(3), AccountId::new(4), AccountId::new(5)];
