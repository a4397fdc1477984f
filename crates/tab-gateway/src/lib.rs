//! The gateway pays sellers for agents that have no wallet, and keeps books that others can check. This crate is internal.
//!
//! [`Gateway`] builds the parts and runs their jobs. They reach the clock, randomness, store, nodes, chains and sellers
//! only through [`Parts`], so that they can be simulated, and every rule about money is `tab-ledger`'s. [`setup`]
//! builds the real parts from a `gateway.toml`, and [`http`] serves the result.
#![expect(missing_docs, reason = "a name that says it all needs no comment")]

pub mod admin;
mod alerts;
mod books;
mod chains;
mod closer;
mod exporter;
mod fault;
mod gateway;
mod hedera;
mod host;
pub mod http;
mod identity;
mod jobs;
mod journal;
mod leases;
mod ledger_clock;
mod limits;
pub mod lost;
mod meters;
mod monitor;
pub mod operators;
mod paging;
mod parts;
mod pause;
mod reader;
mod reading;
pub mod rebuild;
mod reconciler;
mod relay;
pub mod report;
mod room;
pub mod seller;
mod settings;
pub mod setup;
mod spender;
pub mod store;
mod sums;
mod sync;
pub mod team;
mod throttle;
mod vitals;
mod watcher;

pub use alerts::Webhook;
use alerts::{Alerts, Event};
use books::{Actor, Books};
use chains::{Chains, Home, Purse, Tracer};
use closer::Closer;
use exporter::Exporter;
pub use fault::{Code, Fault};
pub use gateway::Gateway;
pub use hedera::Hedera;
use host::Host;
pub use host::Spawner;
use journal::{Brake, Fees, Follower, Journal, Packer};
use leases::{Leases, OWNER_POLL};
use ledger_clock::LedgerClock;
pub use limits::Limits;
use lost::Lost;
use meters::Meters;
use monitor::Monitor;
pub use parts::Parts;
use pause::Pause;
use reader::{Reader, view};
use reading::{Outlet, Reading};
use reconciler::Reconciler;
use room::{Room, Share};
pub use settings::{Low, Settings};
pub use spender::{Answer, Passed, PayRequest, Presence, Relayed};
pub use tab_ledger::machine::Caller;
use throttle::Throttle;
use vitals::Vitals;
use watcher::Watcher;
