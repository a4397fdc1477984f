//! USDC payments and log anchors on EVM chains. This crate is internal.
//!
//! [`EvmRail`] pays x402 `exact` offers with EIP-3009 authorizations, [`History`] lists what an account
//! paid, and [`AnchorContract`] speaks to `contracts/Tab.sol`. All reach the chain through [`Rpc`], over any
//! [`tab_x402::Transport`].

mod authorization;
mod contract;
mod key;
mod outflows;
mod pacing;
mod rail;
mod rpc;
mod search;
mod sender;
mod usdc;

pub use authorization::{Authorization, Chain};
pub use contract::{AnchorContract, Anchored};
pub use key::EvmKey;
pub use outflows::{History, Means, Outflow, Outflows};
pub use rail::EvmRail;
pub use rpc::{EvmError, Rpc};
pub use sender::Sender;
pub use usdc::UsdcContract;
