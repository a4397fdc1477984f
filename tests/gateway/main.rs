//! The gateway as a real process, over HTTP, on a local network that the tests hold and can break.
#![cfg(test)]

mod operator;
mod rig;
mod rules;
mod spending;
