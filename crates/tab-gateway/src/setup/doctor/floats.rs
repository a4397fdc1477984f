//! What the house's accounts have to pay with.

use std::fmt::Display;

use tab_core::{AccountId, Network, Usdc};
use tab_hedera::HBAR;

use super::{Check, Findings};
use crate::Low;

/// About what a few messages cost.
const FEWEST_TINYBARS: u64 = HBAR / 100;

pub(super) fn check_usdc(float: impl Display, network: Network, balance: Usdc, low: Low, findings: &mut Findings) {
    let found = format!("the float {float} has {} USDC on {}", balance.exact(), network.title());
    let fix = format!("Send USDC on {} to {float}.", network.title());
    if !balance.is_positive() {
        findings.fault(Check::Floats, found, fix);
    } else if balance < low.float {
        findings.warn(Check::Floats, format!("{found}, which is below alerts.low_float"), fix);
    } else {
        findings.ok(Check::Floats, found);
    }
}

/// No spend is booked unless the account that `publishes` can pay for messages.
pub(super) fn check_hbar(
    (role, account): (&str, AccountId),
    publishes: bool,
    tinybars: u64,
    low: Low,
    findings: &mut Findings,
) {
    let found = format!("{role} {account} has {}.{:02} hbar", tinybars / HBAR, tinybars % HBAR / (HBAR / 100));
    let fix = format!("Send hbar to {account}.");
    if publishes && tinybars < FEWEST_TINYBARS {
        findings.fault(Check::Floats, format!("{found}, so it cannot pay for messages"), fix);
    } else if tinybars / HBAR < low.hbar {
        findings.warn(Check::Floats, format!("{found}, which is below alerts.low_hbar"), fix);
    } else {
        findings.ok(Check::Floats, found);
    }
}
