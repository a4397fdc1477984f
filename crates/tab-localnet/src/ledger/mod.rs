//! The network as a state machine: transactions are taken, wait their turn, and are handled. Time is an argument.

mod handle;
mod precheck;
pub(crate) mod prices;
mod state;
mod transfers;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

pub(crate) use precheck::Parsed;
pub(crate) use state::{Account, Posted, Record, State, Topic};
use tab_core::{AccountId, Timestamp, TransactionId};
use tab_hedera::{Method, PublicKey, Status, proto};
pub(crate) use transfers::TRANSFER_SELECTOR;

/// How long nodes remember a transaction's outcome.
const RECEIPT_LIFE: Duration = Duration::from_secs(180);
const TICK: Duration = Duration::from_nanos(1);

/// A transaction on its way to consensus.
pub(crate) struct Taken {
    pub(crate) transaction: Parsed,
    pub(crate) due: Timestamp,
    pub(crate) throttled: bool,
    /// What USDC takes from each payee, in millionths.
    pub(crate) usdc_fee: i64,
}

pub(crate) struct Ledger {
    pub(crate) state: State,
    /// Keyed by when each is due, then by arrival.
    queue: BTreeMap<(Timestamp, u64), Taken>,
    /// The nodes that hold a copy of each queued id.
    holders: HashMap<TransactionId, Vec<AccountId>>,
    arrivals: u64,
    /// Everything up to here is final. It never goes back, whatever the clock does.
    now: Timestamp,
}

impl Ledger {
    pub(crate) fn new(genesis: Timestamp, faucet: PublicKey) -> Self {
        let state = State::new(genesis, faucet);
        Self { state, queue: BTreeMap::new(), holders: HashMap::new(), arrivals: 0, now: genesis }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    /// Handles all that is due by `now`.
    pub(crate) fn advance(&mut self, now: Timestamp) {
        while let Some(next) = self.queue.first_entry().filter(|next| next.key().0 <= now.max(self.now)) {
            let Taken { transaction, due, throttled, usdc_fee } = next.remove();
            if let Some(holders) = self.holders.get_mut(&transaction.id) {
                holders.retain(|node| *node != transaction.node);
                if holders.is_empty() {
                    self.holders.remove(&transaction.id);
                }
            }
            let consensus = self.state.records.last().map_or(due, |last| due.max(last.consensus + TICK));
            self.now = self.now.max(self.state.handle(transaction, consensus, throttled, usdc_fee));
        }
        self.now = self.now.max(now);
    }

    /// A node's own verdict on a transaction. A node knows nothing of what other nodes hold.
    pub(crate) fn precheck(&self, node: AccountId, method: Method, transaction: &Parsed) -> Result<(), Status> {
        transaction.check_envelope(node, method, self.now)?;
        if self.holds(node, transaction.id) || self.state.first_under(transaction.id).is_some() {
            return Err(Status::DUPLICATE_TRANSACTION);
        }
        transaction.check_payer(&self.state)?;
        transaction.check_data()
    }

    /// When a transaction taken now reaches consensus: always after everything that is final.
    pub(crate) fn due_after(&self, delay: Duration) -> Timestamp {
        self.now + delay.max(TICK)
    }

    pub(crate) fn take(&mut self, taken: Taken) {
        self.arrivals += 1;
        self.holders.entry(taken.transaction.id).or_default().push(taken.transaction.node);
        self.queue.insert((taken.due, self.arrivals), taken);
    }

    fn holds(&self, node: AccountId, id: TransactionId) -> bool {
        self.holders.get(&id).is_some_and(|holders| holders.contains(&node))
    }

    pub(crate) fn receipt(&self, node: AccountId, id: TransactionId) -> Result<proto::Receipt, Status> {
        match self.state.first_under(id) {
            Some(record) if self.now.since(record.consensus) <= RECEIPT_LIFE => Ok(self.state.receipt(record)),
            _ if self.holds(node, id) => Ok(proto::Receipt { status: Status::UNKNOWN.0, ..Default::default() }),
            _ => Err(Status::RECEIPT_NOT_FOUND),
        }
    }
}

fn require(condition: bool, otherwise: Status) -> Result<(), Status> {
    if condition { Ok(()) } else { Err(otherwise) }
}
