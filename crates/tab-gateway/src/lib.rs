//! The gateway pays sellers for agents that have no wallet, and publishes its books. This crate is internal.
//!
//! [`Gateway`] holds the logic. It reaches the clock, randomness, store, nodes, mirror and sellers only
//! through [`Parts`], so that it can be simulated. [`setup`] builds the real parts from a `gateway.toml`,
//! and [`http`] serves the result.

pub mod admin;
mod alerts;
mod ancestry;
mod books;
pub mod earn;
mod fault;
mod gateway;
mod house;
pub mod http;
mod jobs;
mod keeper;
mod ledger_clock;
mod limits;
mod meters;
mod moving;
mod publisher;
mod reading;
mod rebuild;
mod room;
mod settle;
pub mod setup;
mod spend;
pub mod store;
mod sync;
mod throttle;
mod views;
mod vitals;

pub use alerts::{Low, Webhook};
pub use fault::{Code, Fault};
pub use gateway::{Gateway, Parts, Settings, Spawner};
pub use limits::Limits;
pub use rebuild::Rebuilt;
pub use spend::{Answer, Caller};
