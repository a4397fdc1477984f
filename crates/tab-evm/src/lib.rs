//! USDC payments and log anchors on EVM chains. This crate is internal.
//!
//! [`EvmScheme`] pays x402 `exact` offers with EIP-3009 authorizations, and [`UptoScheme`] `upto` offers with Permit2's
//! permits. [`EvmChain`] reads what became of them, and [`AnchorContract`] speaks to `contracts/Tab.sol`. All reach the
//! chain through [`Rpc`], over any [`tab_x402::Transport`].

mod authorization;
mod calls;
mod chain;
mod contract;
mod flows;
mod key;
mod nodes;
mod nonce;
mod pacing;
mod permit;
mod rpc;
mod scheme;
mod search;
mod sender;
mod upto;

pub use authorization::{Authorization, Deployment};
pub use chain::EvmChain;
pub use contract::{AnchorContract, Anchored};
pub use key::EvmKey;
pub use rpc::{EvmError, Rpc};
pub use scheme::EvmScheme;
pub use sender::Sender;
pub use upto::UptoScheme;
