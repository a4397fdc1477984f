//! Taking no new hold while publishing is too far behind, or has cost too much.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::Timestamp;
use tab_core::host::lock;
use tab_core::words::Publish;

use super::fees::Tally;
use crate::store::{Store, outbox};
use crate::{Code, Fault, LedgerClock};

/// Half the time that a verifier gives a payment's hold to come.
const LONGEST_BACKLOG: Duration = Duration::from_secs(300);

pub(crate) struct Brake {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) clock: Arc<LedgerClock>,
    pub(crate) publish: Publish,
    /// The most tinybars for a day's messages.
    pub(crate) fee_limit: Option<u64>,
    pub(crate) seen: Mutex<Seen>,
}

/// What the store said when this instance last looked.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seen {
    oldest_unpublished: Option<Timestamp>,
    fees: Tally,
}

impl Brake {
    pub(crate) fn is_in_use(&self) -> bool {
        self.publish == Publish::After || self.fee_limit.is_some()
    }

    pub(crate) async fn watch(self: Arc<Self>) -> Result<(), Fault> {
        let oldest_unpublished =
            if self.publish == Publish::After { outbox::oldest(&*self.store).await? } else { None };
        let fees = if self.fee_limit.is_some() { Tally::read(&*self.store).await? } else { Tally::default() };
        *lock(&self.seen) = Seen { oldest_unpublished, fees };
        Ok(())
    }

    /// It reads nothing.
    pub(crate) fn check(&self) -> Result<(), Fault> {
        let (Seen { oldest_unpublished, fees }, now) = (*lock(&self.seen), self.clock.now());
        if oldest_unpublished.is_some_and(|ts| ts + LONGEST_BACKLOG <= now.later()) {
            let sentence =
                "a message has waited 5 minutes to be published, so nothing is signed until it has been; try again";
            Err(Code::ConsensusUnavailable.because(sentence))
        } else if self.fee_limit.is_some_and(|limit| fees.has_reached(limit, now.ledger)) {
            let sentence =
                "today's messages have cost all of limits.fees_per_day, so nothing is paid until midnight UTC";
            Err(Code::FeeLimit.because(sentence))
        } else {
            Ok(())
        }
    }
}
