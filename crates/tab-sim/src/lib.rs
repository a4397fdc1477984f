//! Runs real gateways on a virtual clock, among seeded faults, and audits what they did. This crate is internal.
//!
//! A [`Rig`] is one small world: a network, gateways on one store, sellers, buyers and agents. [`run`] puts a rig
//! through the storm that a seed gives. Nothing here has a thread or a socket, so a seed always gives the same run.

mod audit;
mod backups;
mod diary;
mod executor;
mod faults;
mod link;
mod machine;
mod outside;
mod rig;
mod store;
mod storm;
mod team;

pub use audit::{Audit, Entry, Failure, Record, Transfer};
pub use backups::Backup;
pub use diary::{Conduct, Meter, Order, Told};
pub use executor::World;
pub use faults::Fault;
pub use machine::Machine;
pub use rig::{Rig, Setup};
pub use storm::{Outcome, run};
use tab_core::host::lock;
