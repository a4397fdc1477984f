//! What a command is decided on, beside the tab's own state.

use std::collections::BTreeMap;

use tab_core::words::Publish;
use tab_core::{Address, Asset, Handle, Network, Timestamp, Usdc};

use super::{AgentKey, Approval, Attempt, Error, Gate, InstanceId, KeyHash, PaymentKey, PaymentRow, Span};
use crate::{ApprovalId, CLOCK_LEAD, Register};

/// What is the same for every tab of a gateway.
#[derive(Clone, Debug)]
pub struct House {
    /// The network whose clock dates the books. Tabs' own accounts are on it, if they have any.
    pub home: Network,
    pub publish: Publish,
    pub token: Asset,
    pub floats: BTreeMap<Network, Address>,
    /// A window's length in seconds.
    pub window: u64,
    /// How many closed windows are scored.
    pub span: u64,
    /// The most that all tabs together may owe or have on hold.
    pub exposure: Option<Usdc>,
    /// How many of a tab's refusals in a window are published one by one.
    pub refusals_per_window: u32,
    pub allowlist: usize,
    pub routes: usize,
    pub instance: InstanceId,
}

impl House {
    /// What a reader needs to know of this gateway.
    pub fn terms(&self) -> Register {
        let (floats, publish) = (self.floats.clone(), Some(self.publish).filter(|mode| mode.is_sealed()));
        Register { floats, win: Some(self.window), span: Some(self.span), publish, ..Register::default() }
    }
}

/// The time, by two clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// By the machine's, which can jump either way.
    pub ours: Timestamp,
    /// One that the ledger has surely reached, or the epoch if it has not been heard from.
    pub ledger: Timestamp,
}

impl Now {
    /// The later of the two, so that a machine's clock that is behind lengthens no wait.
    pub fn later(self) -> Timestamp {
        self.ours.max(self.ledger)
    }

    /// Whether our time can be stamped. A tab's `ts` never goes back, so one from the future would spoil every later one.
    pub fn check(self) -> Result<(), Error> {
        match self.ours.since(self.ledger) {
            _ if self.ledger == Timestamp::EPOCH => Err(Error::NoLedgerTime),
            ahead if ahead > CLOCK_LEAD => Err(Error::ClockAhead(ahead)),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub attempt: Option<KeyHash>,
    /// An agent's key. The key of each needed payment comes with that.
    pub key: Option<Handle>,
    /// Whether it reads the approvals that still stand for `key` or, with none, for the tab's own token.
    pub approvals: bool,
    pub approval: Option<ApprovalId>,
    /// Payments, of whichever tab.
    pub payments: Vec<PaymentKey>,
    pub span: bool,
    /// Whether it may run on a tab that does not exist.
    pub opens: bool,
}

impl From<PaymentKey> for Needs {
    fn from(key: PaymentKey) -> Self {
        Self { payments: vec![key], ..Self::default() }
    }
}

/// What the store has said: those of the needed rows that exist.
///
/// The pause and the exposure are taken to be out of the way until it says otherwise, so a spend pays for no read of them.
#[derive(Debug, Default)]
pub struct Rows {
    pub attempts: BTreeMap<KeyHash, Attempt>,
    pub keys: BTreeMap<Handle, AgentKey>,
    pub approvals: BTreeMap<ApprovalId, Approval>,
    pub payments: BTreeMap<PaymentKey, PaymentRow>,
    pub span: Span,
    pub paused: bool,
    /// The exposure of all other tabs.
    pub elsewhere: Usdc,
}

impl Rows {
    /// The gate for letting money out, if that leaves the tab with `exposure` and the house allows it.
    pub fn gate(&self, exposure: Usdc, limit: Option<Usdc>) -> Result<Gate, Error> {
        match limit.map(|limit| limit.saturating_sub(exposure)) {
            _ if self.paused => Err(Error::Paused),
            Some(room) if room < self.elsewhere => Err(Error::ExposureLimit),
            most_elsewhere => Ok(Gate { most_elsewhere }),
        }
    }
}
