//! From nothing to a running gateway: its accounts and topics, its config file, and its real parts.

mod alerts;
mod bootstrap;
mod capacity;
mod config;
mod connect;
mod database;
pub mod doctor;
mod evm;
mod house;
mod init;
mod journal;
mod mistakes;
mod on_base;
mod outage;
mod permit2;
mod proxy;
mod rekey;
mod secrets;
mod start;
mod withdraw;

pub use alerts::Alerts;
pub use bootstrap::{Bootstrap, Bootstrapped, key_in, seller_account};
pub use config::{Account, Config, Earn, listen_address, way_to_publish};
pub use connect::{Connected, Ledger, TokioSpawner};
pub use database::Database;
pub use evm::Evm;
pub use init::{Init, KeyPlace};
pub use permit2::Permit2;
pub use proxy::OutboundProxy;
pub use secrets::{Secret, read_or_create, replace_file, without_comments};
pub use start::Started;

/// Why a gateway cannot be set up, and what to do about it. It never holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

/// Says what was being done when an error happened.
trait Doing<T> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T, SetupError>;
}

impl<T, E: std::fmt::Display> Doing<T> for Result<T, E> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T, SetupError> {
        self.map_err(|error| SetupError(format!("{what}: {error}")))
    }
}
