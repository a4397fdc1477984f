//! Keys, the node and mirror clients, the payer and the facilitator, against the local network on a virtual clock.
#![cfg(test)]

mod challenges;
mod client;
mod facilitator;
mod keys;
mod mirror;
mod payer;

use std::time::Duration;

use tab_core::Usdc;
use tab_hedera::Signer;
use tab_localnet::{Stage, Teller};

const SECOND: Duration = Duration::from_secs(1);

fn usdc(micro: i64) -> Usdc {
    Usdc::from_micro(micro)
}

/// A new network, with an account for each of these balances in millionths.
fn scene<const N: usize>(balances: [i64; N]) -> (Stage, Teller, [Signer; N]) {
    let stage = Stage::default();
    let teller = Teller::on(&stage).unwrap();
    let accounts = balances.map(|micro| stage.run(teller.account(usdc(micro))).unwrap());
    (stage, teller, accounts)
}
