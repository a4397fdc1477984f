//! This machine's clock against the ledger's.

use std::time::Duration;

use tab_core::Timestamp;
use tab_core::chain::Tip;
use tab_hedera::BACKDATE;
use tab_ledger::CLOCK_LEAD;

use super::{Check, Findings};

const SET_IT: &str = "Set it by NTP, as with `timedatectl set-ntp true`.";

/// A node's newest block, and our time just before and after asking for it.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub(super) tip: Tip,
    pub(super) asked: Timestamp,
    pub(super) answered: Timestamp,
}

impl Sighting {
    /// How old the block is, if that is too old and the node's own time of day shows that our clock is not the cause.
    pub(super) fn lag(self) -> Option<Duration> {
        Some(self.tip.date?.min(self.asked).since(self.tip.time)).filter(|lag| *lag > CLOCK_LEAD)
    }
}

pub(super) fn check(Sighting { tip, asked, answered }: Sighting, is_hedera: bool, findings: &mut Findings) {
    // A date is cut to the second.
    let ahead_of_server = tip.date.map(|date| asked.since(date + Duration::from_secs(1)));
    let (ahead, behind) = (asked.since(tip.time), tip.time.max(tip.date.unwrap_or_default()).since(answered));
    let off = |by: Duration, way| format!("this machine's clock is {} s {way} the ledger's", by.as_secs());
    match ahead_of_server {
        _ if behind > CLOCK_LEAD => findings.fault(Check::Clock, off(behind, "behind"), SET_IT),
        _ if behind > BACKDATE => findings.warn(Check::Clock, off(behind, "behind"), SET_IT),
        Some(lead) if lead > BACKDATE && (is_hedera || ahead > CLOCK_LEAD) => {
            findings.fault(Check::Clock, off(lead, "ahead of"), SET_IT);
        }
        Some(lead) if lead > BACKDATE => findings.warn(Check::Clock, off(lead, "ahead of"), SET_IT),
        None if ahead > CLOCK_LEAD => {
            findings.fault(
                Check::Clock,
                off(ahead, "ahead of"),
                format!("{SET_IT} If it is right, the node is behind."),
            );
        }
        _ => findings.ok(Check::Clock, "this machine's clock agrees with the network's"),
    }
}
