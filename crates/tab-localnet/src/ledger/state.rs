//! Accounts, topics, and the record of every transaction.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;
use tab_core::{AccountId, EvmAddress, Timestamp, TopicId, TransactionId};
use tab_hedera::{HBAR, Method, PublicKey, RunningHash, Status, proto};

use crate::{FAUCET, NODES, USDC};

/// The account that fees go to.
pub(super) const FEE_COLLECTOR: AccountId = AccountId::new(98);
const ALL_TINYBARS: i64 = 50_000_000_000 * HBAR.cast_signed();
const ALL_MICRO_USDC: i64 = 1_000_000_000 * 1_000_000;

#[derive(Default)]
pub(crate) struct Account {
    pub(crate) key: Option<PublicKey>,
    /// The address that it was created for. Such an account is hollow, with no key, until it first pays a fee.
    pub(crate) address: Option<EvmAddress>,
    /// When it stopped being hollow.
    pub(crate) keyed: Option<Timestamp>,
    pub(crate) created: Timestamp,
    pub(crate) tinybars: i64,
    pub(crate) usdc: Option<Holding>,
    pub(crate) automatic_associations: i32,
    pub(crate) receiver_signature_required: bool,
    pub(crate) auto_renew_seconds: i64,
    pub(crate) memo: String,
    /// The records that name it, oldest first.
    pub(crate) history: Vec<usize>,
}

pub(crate) struct Holding {
    pub(crate) balance: i64,
    pub(crate) since: Timestamp,
    pub(crate) automatic: bool,
}

pub(crate) struct Topic {
    pub(crate) created: Timestamp,
    pub(crate) memo: String,
    pub(crate) admin_key: Option<PublicKey>,
    pub(crate) submit_key: Option<PublicKey>,
    pub(crate) auto_renew_account: Option<AccountId>,
    pub(crate) auto_renew_seconds: i64,
    pub(crate) messages: Vec<Posted>,
}

pub(crate) struct Posted {
    pub(crate) consensus: Timestamp,
    pub(crate) payer: AccountId,
    pub(crate) message: Bytes,
    pub(crate) running_hash: RunningHash,
    /// The first chunk's id, this one's number, and their count.
    pub(crate) chunk: Option<(TransactionId, i32, i32)>,
}

/// What a transaction did, apart from its fee.
#[derive(Default)]
pub(crate) struct Effects {
    /// The number of the account or topic that it created or acted on.
    pub(crate) entity: Option<u64>,
    pub(crate) sequence: usize,
    /// The address that it paid, and that had no account.
    pub(super) hollow: Option<EvmAddress>,
    pub(crate) hbar: Vec<(AccountId, i64)>,
    pub(crate) usdc: Vec<(AccountId, i64)>,
}

impl Effects {
    /// A fractional fee: it comes out of what each payee gets. The faucet collects it, and what it sends is exempt.
    pub(super) fn less_usdc_fee(mut self, fee: i64) -> Self {
        if self.usdc.iter().any(|(account, _)| *account == FAUCET) {
            return self;
        }
        let mut collected = 0;
        for (_, amount) in self.usdc.iter_mut().filter(|(_, amount)| *amount > 0) {
            let taken = fee.clamp(0, *amount);
            (*amount, collected) = (*amount - taken, collected + taken);
        }
        self.usdc.extend((collected > 0).then_some((FAUCET, collected)));
        self
    }
}

pub(crate) struct Record {
    pub(crate) id: TransactionId,
    /// 0 for what a user submitted, and more for its children.
    pub(crate) nonce: u32,
    pub(crate) parent: Option<Timestamp>,
    pub(crate) consensus: Timestamp,
    pub(crate) node: AccountId,
    pub(crate) method: Method,
    pub(crate) status: Status,
    pub(crate) memo: String,
    pub(crate) max_fee: u64,
    pub(crate) valid_seconds: u64,
    pub(crate) hash: [u8; 48],
    pub(crate) fee: i64,
    pub(crate) effects: Effects,
}

impl Record {
    pub(super) fn child(&self, nonce: u32, consensus: Timestamp, method: Method, effects: Effects) -> Self {
        let (parent, memo) = (Some(self.consensus), String::new());
        Self { nonce, parent, consensus, method, memo, max_fee: 0, fee: 0, effects, ..*self }
    }

    /// Every movement of hbar, the fee's included. An account may be named twice.
    pub(crate) fn hbar(&self) -> impl Iterator<Item = (AccountId, i64)> {
        self.effects.hbar.iter().copied().chain([(self.id.payer, -self.fee), (FEE_COLLECTOR, self.fee)])
    }
}

/// No map here is ever iterated, so their order cannot show.
pub(crate) struct State {
    pub(crate) genesis: Timestamp,
    pub(crate) accounts: HashMap<AccountId, Account>,
    pub(crate) topics: HashMap<TopicId, Topic>,
    /// In consensus order.
    pub(crate) records: Vec<Record>,
    pub(super) by_address: HashMap<EvmAddress, AccountId>,
    by_id: HashMap<TransactionId, Vec<usize>>,
    last_entity: u64,
}

impl State {
    pub(super) fn new(genesis: Timestamp, faucet: PublicKey) -> Self {
        let system = || Account { created: genesis, ..Account::default() };
        let usdc = Some(Holding { balance: ALL_MICRO_USDC, since: genesis, automatic: false });
        let faucet = (FAUCET, Account { key: Some(faucet), tinybars: ALL_TINYBARS, usdc, ..system() });
        let accounts = NODES.into_iter().chain([FEE_COLLECTOR]).map(|id| (id, system())).chain([faucet]).collect();
        let (topics, by_address, by_id) = Default::default();
        Self { genesis, accounts, topics, records: Vec::new(), by_address, by_id, last_entity: FAUCET.num }
    }

    pub(super) fn next_entity(&self) -> u64 {
        self.last_entity + if self.last_entity + 1 == USDC.num { 2 } else { 1 }
    }

    pub(super) fn new_entity(&mut self) -> u64 {
        self.last_entity = self.next_entity();
        self.last_entity
    }

    pub(crate) fn under(&self, id: TransactionId) -> impl Iterator<Item = &Record> {
        self.by_id.get(&id).into_iter().flatten().filter_map(|index| self.records.get(*index))
    }

    pub(super) fn first_under(&self, id: TransactionId) -> Option<&Record> {
        self.under(id).find(|record| record.nonce == 0)
    }

    /// Moves what the record says, and files it.
    pub(super) fn post(&mut self, record: Record) {
        let mut named = BTreeSet::new();
        for (id, amount) in record.hbar() {
            self.accounts.entry(id).and_modify(|account| account.tinybars += amount);
            named.insert(id);
        }
        for &(id, amount) in &record.effects.usdc {
            self.accounts.entry(id).and_modify(|account| {
                let automatic = Holding { balance: 0, since: record.consensus, automatic: true };
                account.usdc.get_or_insert(automatic).balance += amount;
            });
            named.insert(id);
        }
        for id in named {
            self.accounts.entry(id).and_modify(|account| account.history.push(self.records.len()));
        }
        self.by_id.entry(record.id).or_default().push(self.records.len());
        self.records.push(record);
    }

    pub(super) fn receipt(&self, record: &Record) -> proto::Receipt {
        let mut receipt = proto::Receipt { status: record.status.0, ..Default::default() };
        match (record.method, record.effects.entity) {
            (Method::CreateAccount, Some(number)) => receipt.account = Some(AccountId::new(number).into()),
            (Method::CreateTopic, Some(number)) => receipt.topic = Some(TopicId::new(number).into()),
            (Method::SubmitMessage, Some(number)) => {
                let (topic, sequence) = (self.topics.get(&TopicId::new(number)), record.effects.sequence);
                if let Some(posted) = topic.and_then(|topic| topic.messages.get(sequence.checked_sub(1)?)) {
                    receipt.sequence = sequence as u64;
                    receipt.running_hash = Bytes::copy_from_slice(&posted.running_hash);
                    receipt.running_hash_version = 3;
                }
            }
            _ => {}
        }
        receipt
    }
}
