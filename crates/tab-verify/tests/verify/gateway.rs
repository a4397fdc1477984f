//! A gateway that a test steers. It is honest until the test publishes something else.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tab_core::words::{Cause, Discrepancy};
use tab_core::{AccountId, Address, Network, PaymentId, Timestamp, TransactionId, Usdc};
use tab_ledger::*;
use tab_scoring::{Fact, Graph, Score};
use tab_verify::Report;

use crate::ledger::{Ledger, Post, Transaction, USDC};

pub const FLOAT: AccountId = AccountId::new(1001);
pub const EXCHANGE: AccountId = AccountId::new(1002);
pub const FACILITATOR: AccountId = AccountId::new(1003);
pub const OWNER: AccountId = AccountId::new(1500);
pub const TAB: AccountId = AccountId::new(2000);
pub const SELLER: AccountId = AccountId::new(3000);
pub const STRANGER: AccountId = AccountId::new(3001);
pub const PAYERS: [AccountId; 3] = [AccountId::new(4000), AccountId::new(4001), AccountId::new(4002)];

pub fn usdc(text: &str) -> Usdc {
    text.parse().unwrap()
}

pub fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The terms of a Starter Tab whose funding root is `OWNER`.
pub fn starter() -> Register {
    let floats = [(Network::HederaTestnet, FLOAT.into())].into();
    Register {
        root: Some(OWNER),
        ceil: Some(usdc("0.25")),
        allowlist: vec![SELLER.into()],
        floats,
        ..Register::default()
    }
}

pub fn granted(floor: &str) -> Register {
    Register { ceil: Some(usdc(floor)), granted: Some(true), ..starter() }
}

pub fn debit_of(hold: Hold) -> Debit {
    Debit { cp: hold.cp, amt: -hold.amt, hold: hold.hold, req: hold.req, tx: hold.pay }
}

#[derive(Clone)]
pub struct State {
    pub book: Book,
    pub graph: Graph,
    flows: FlowLog,
    weights: Weights,
    i: u64,
    pub seal: Option<Seal>,
}

#[derive(Clone)]
pub struct Gateway {
    pub ledger: Ledger,
    /// The tab that it acts for.
    pub tab: AccountId,
    /// The payers that it takes to pay nobody else.
    pub sole: BTreeSet<Address>,
    /// Its clock, which only [`Gateway::wait`] moves.
    pub now: Timestamp,
    /// The ledger's clock, which also moves a little with each transaction.
    pub consensus: Timestamp,
    /// The receipts of sealed books that wait for a frame.
    pub lingering: Vec<(Message, frame::Link)>,
    /// Each sealed hold's `i` and seal.
    seals: BTreeMap<HoldId, (u64, Seal)>,
    tabs: BTreeMap<AccountId, State>,
    ids: u64,
}

impl Gateway {
    /// A network with old, unrelated accounts, and no tab yet.
    pub fn new() -> Self {
        let now = Timestamp::from_secs(1_800_000_000);
        let (ledger, sole, tabs, lingering, seals) = Default::default();
        let mut gateway = Self { ledger, tab: TAB, sole, now, consensus: now, lingering, seals, tabs, ids: 0 };
        for account in [OWNER, SELLER, STRANGER].into_iter().chain(PAYERS) {
            gateway.create(account, EXCHANGE);
        }
        gateway.create(TAB, OWNER);
        gateway
    }

    pub fn with(terms: Register) -> Self {
        let mut gateway = Self::new();
        gateway.open(TAB, terms);
        gateway
    }

    /// A tab that has sold 1.00 to each of three payers, at the start of the next window.
    pub fn with_revenue() -> Self {
        let mut gateway = Self::with(starter());
        for payer in PAYERS {
            gateway.earn(payer, "1.00");
        }
        gateway.wait(300);
        gateway
    }

    pub fn create(&mut self, account: AccountId, funder: AccountId) {
        self.ledger.accounts.insert(account, (Timestamp::from_secs(1_700_000_000 + account.num), funder));
    }

    pub fn state(&mut self) -> &mut State {
        let (book, (graph, flows, weights)) = (Book::new(self.tab), Default::default());
        self.tabs.entry(self.tab).or_insert(State { book, graph, flows, weights, i: 0, seal: None })
    }

    pub fn wait(&mut self, time: u64) {
        self.now = self.now + seconds(time);
    }

    fn tick(&mut self) -> Timestamp {
        self.consensus = self.consensus.max(self.now) + Duration::from_micros(1);
        self.consensus
    }

    pub fn report(&self) -> Report {
        self.report_after(0)
    }

    pub fn report_after(&self, time: u64) -> Report {
        self.ledger.mirror_at(self.consensus.max(self.now) + seconds(time)).verify()
    }

    pub fn post(&mut self, topic: Topic, bytes: impl Into<Vec<u8>>) {
        let at = self.tick();
        self.ledger.posts.push(Post { topic, at, bytes: bytes.into() });
    }

    pub fn publish(&mut self, body: Body) {
        self.publish_altered(body, |_| {});
    }

    pub fn publish_altered(&mut self, body: Body, alter: impl FnOnce(&mut Message)) {
        let (tab, now, state) = (self.tab, self.now, self.state());
        state.i += 1;
        let mut message = Message::new(tab, USDC, state.i, now, state.book.terms().window(now), body);
        alter(&mut message);
        state.i += message.last_i() - message.i;
        // A dishonest gateway also publishes what no book accepts.
        drop(state.book.apply(&message));
        state.flows.record(&message);
        match &message.body {
            Body::Fact(fact) => state.graph.learn(*fact),
            Body::Weight(weight) => state.weights.record(weight),
            _ => {}
        }
        let (json, before) = (message.encode().unwrap(), state.seal);
        state.seal = Seal::after(before, &message, &json).unwrap();
        match (before, &message.body) {
            (Some(Seal(before)), body) if body.topic() == Topic::Receipts => {
                let hold =
                    if let Body::Debit(debit) = body { self.seals.get(&debit.hold).map(|hold| hold.0) } else { None };
                self.lingering.push((message, frame::Link { before, hold, part_of: None }));
            }
            (_, body) => self.post(body.topic(), json),
        }
    }

    /// Publishes the receipts that linger.
    pub fn flush(&mut self) {
        for frame in frame::pack(std::mem::take(&mut self.lingering), DEFAULT_WINDOW_SECONDS).unwrap() {
            self.post(Topic::Receipts, frame.bytes);
        }
    }

    pub fn register(&mut self, terms: Register) {
        self.publish(Body::Register(terms.into()));
        self.review(Cause::Registration);
    }

    pub fn open(&mut self, tab: AccountId, terms: Register) {
        self.tab = tab;
        self.register(terms);
        self.look_up(tab);
    }

    pub fn fact(&self, acct: AccountId) -> Fact {
        let origin = self.ledger.accounts.get(&acct);
        let (born, by) = (origin.map(|origin| origin.0), origin.map(|origin| origin.1));
        Fact { acct, born, by, hub: by == Some(EXCHANGE) }
    }

    pub fn look_up(&mut self, account: AccountId) {
        let fact = self.fact(account);
        if self.state().graph.fact(account).is_none() {
            self.publish(Body::Fact(fact));
            fact.link().into_iter().for_each(|funder| self.look_up(funder));
        }
    }

    pub fn new_id(&mut self, payer: AccountId) -> TransactionId {
        self.ids += 1;
        TransactionId { payer, valid_start: self.now - seconds(5) + Duration::from_nanos(self.ids) }
    }

    pub fn transfer(&mut self, id: PaymentId, from: AccountId, to: AccountId, amount: Usdc) -> &mut Transaction {
        let (id, at, legs) = (id.hedera().unwrap(), self.tick(), vec![(from, -amount), (to, amount)]);
        self.ledger.transactions.push(Transaction { id, at, legs, memo: String::new(), result: "SUCCESS", nonce: 0 });
        self.ledger.transactions.last_mut().unwrap()
    }

    /// A transfer that no message has announced.
    pub fn send(&mut self, from: AccountId, to: AccountId, amount: &str, memo: &str) -> PaymentId {
        let id = self.new_id(from).into();
        self.transfer(id, from, to, usdc(amount)).memo = memo.to_owned();
        id
    }

    /// A hold that is not published yet.
    pub fn draft(&mut self, seller: AccountId, amount: &str) -> Hold {
        let (pay, exp) = (self.new_id(FACILITATOR).into(), self.now + seconds(70));
        let hold = HoldId(u128::from(self.ids).to_be_bytes());
        Hold {
            hold,
            cp: seller.into(),
            amt: usdc(amount),
            exp,
            req: RequestHash::default(),
            pay,
            net: None,
            vouched: None,
            upto: false,
        }
    }

    pub fn hold(&mut self, seller: AccountId, amount: &str) -> Hold {
        let hold = self.draft(seller, amount);
        self.take(hold)
    }

    /// Publishes a hold, sealed if its book is.
    pub fn take(&mut self, mut hold: Hold) -> Hold {
        let (tab, now, State { book, i, seal, .. }) = (self.tab, self.now, &*self.state());
        let next = Message::new(tab, USDC, i + 1, now, book.terms().window(now), Body::Hold(hold));
        if let Some(seal) = seal.map(|seal| seal.then(&next, &next.encode().unwrap()).unwrap()) {
            hold = hold.sealed(seal);
            self.seals.insert(hold.hold, (next.i, seal));
        }
        self.publish(Body::Hold(hold));
        hold
    }

    pub fn pay(&mut self, hold: Hold) -> &mut Transaction {
        let memo = self.seals.get(&hold.hold).map(|(_, seal)| seal.memo()).unwrap_or_default();
        let transfer = self.transfer(hold.pay, FLOAT, hold.cp.hedera().unwrap(), hold.amt);
        transfer.memo = memo;
        transfer
    }

    /// Pays the seller, and 0.001 more to a token's fee collector.
    pub fn pay_with_fee(&mut self, hold: Hold) {
        let legs = &mut self.pay(hold).legs;
        legs[0].1 = legs[0].1.saturating_sub(usdc("0.001"));
        legs.push((EXCHANGE, usdc("0.001")));
    }

    pub fn debit(&mut self, hold: Hold) {
        self.publish(Body::Debit(debit_of(hold)));
    }

    pub fn spend(&mut self, amount: &str) -> Hold {
        let hold = self.hold(SELLER, amount);
        self.pay(hold);
        self.debit(hold);
        hold
    }

    pub fn repair(&mut self, hold: Hold, amount: &str, why: Discrepancy) {
        self.publish(Body::Repair(Repair { cp: hold.cp, amt: usdc(amount), tx: hold.pay, why, hold: Some(hold.hold) }));
    }

    pub fn credit(&mut self, payer: AccountId, amount: &str, att: bool, tx: PaymentId) {
        self.publish(Body::Credit(Credit {
            short: None,
            cp: payer.into(),
            amt: usdc(amount),
            att,
            req: RequestHash::default(),
            tx,
        }));
    }

    pub fn earn(&mut self, payer: AccountId, amount: &str) -> PaymentId {
        let id = self.new_id(FACILITATOR).into();
        self.transfer(id, payer, FLOAT, usdc(amount));
        self.credit(payer, amount, true, id);
        self.look_up(payer);
        id
    }

    pub fn deposit(&mut self, payer: AccountId, amount: &str) {
        let id = self.send(payer, FLOAT, amount, &self.tab.to_string());
        self.credit(payer, amount, false, id);
    }

    /// The settlement that is due, not published yet.
    pub fn due(&mut self) -> Option<Settlement> {
        let (now, id) = (self.now, self.new_id(FLOAT));
        let due = self.state().book.settlement(now).unwrap()?;
        Some(Settlement { tx: due.paid.is_positive().then_some(id), ..due })
    }

    pub fn pay_out(&mut self, settlement: Settlement) {
        self.publish(Body::Settlement(settlement));
        if let Some(tx) = settlement.tx {
            self.transfer(tx.into(), FLOAT, self.tab, settlement.paid);
        }
    }

    /// Publishes whatever is due.
    pub fn settle(&mut self) {
        self.due().into_iter().for_each(|due| self.pay_out(due));
        self.review(Cause::RevenueChange);
    }

    fn score(&mut self) -> Score {
        let (now, sole, state) = (self.now, self.sole.clone(), self.state());
        let flows = state.flows.totals(state.book.terms().scored_windows(now));
        state.book.score(&state.graph, &flows, |payer| sole.contains(&payer), now)
    }

    /// The weights that are due, not published yet.
    pub fn weights(&mut self) -> Vec<Weight> {
        let score = self.score();
        self.state().weights.changes(&score)
    }

    /// The ceiling that is due, not published yet.
    pub fn ceiling(&mut self, cause: Cause) -> Ceiling {
        let (score, book) = (self.score(), &self.state().book);
        book.next_ceiling(book.inputs(&score), true, cause).unwrap()
    }

    pub fn publish_weights(&mut self) {
        self.weights().into_iter().for_each(|weight| self.publish(Body::Weight(weight)));
    }

    pub fn review(&mut self, cause: Cause) {
        self.publish_weights();
        let next = self.ceiling(cause);
        if self.state().book.published_ceiling().is_none_or(|last| (last.inputs, last.ceil) != (next.inputs, next.ceil))
        {
            self.publish(Body::Ceiling(next));
        }
    }
}
