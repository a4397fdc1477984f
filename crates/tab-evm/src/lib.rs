//! USDC payments and log anchors on EVM chains. This crate is internal.
//!
//! [`EvmRail`] pays x402 `exact` offers with EIP-3009 authorizations, and [`AnchorContract`] speaks to
//! `contracts/Tab.sol`. Both reach the chain through [`Rpc`], over any [`tab_x402::Transport`].

mod authorization;
mod contract;
mod key;
mod rail;
mod resolve;
mod rpc;
mod sender;

pub use authorization::{Authorization, Chain};
pub use contract::{AnchorContract, Anchored};
pub use key::EvmKey;
pub use rail::EvmRail;
pub use resolve::{Finality, resolve};
pub use rpc::{EvmError, Rpc};
pub use sender::Sender;
