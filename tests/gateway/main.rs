//! The gateway as a real process, over HTTP, on a local network that the tests hold and can break.
#![cfg(test)]

mod allowances;
mod crashes;
mod credit;
mod dev;
mod earning;
mod mirror;
mod networks;
mod operator;
mod rebuilding;
mod requests;
mod rig;
mod rules;
mod setup;
mod spending;
mod verifying;
