//! `decide`, as tables: a step, its answer, what it publishes, and what the tab can spend after it.

use std::sync::Arc;

use Observation::{Glimpsed, Never, Paid, Succeeded};
use Step::{Call, Hosts, *};
use tab_core::chain::Ticket;
use tab_core::{EvmAddress, Network, TransactionId};
use tab_ledger::machine::{self, *};

use super::*;

const HOME: Network = Network::HederaTestnet;
const FLOAT: AccountId = AccountId::new(1000);
pub const ON_BASE: Address = Address::Evm(EvmAddress([3; 20]));
pub const UNLISTED: Address = Address::Evm(EvmAddress([4; 20]));
const STRANGER: Address = Address::Hedera(AccountId::new(3001));
const CRONY: Address = Address::Hedera(AccountId::new(3002));
const LAG: Duration = Duration::from_secs(300);

/// Payments are numbered from 0 as they are made. One lives for 20 s, and its hold for 10 s more.
pub enum Step {
    Wait(u64),
    /// Our clock alone jumps this many seconds ahead.
    Skew(u64),
    Spend(Address, &'static str),
    /// A spend of up to 0.05 on Base, by the key `scout` if there is one.
    Metered,
    /// A spend of 0.05 with an idempotency key.
    Keyed(&'static str),
    /// A spend of 0.05 from a payee on Base that is not listed, at this URL.
    At(&'static str),
    /// What is decided before this URL is asked.
    Dial(&'static str),
    Hosts(&'static str, &'static str),
    /// One call of 0.05 by the pay URL: whether it is a retry, and which payment its key was seen to remember.
    Call(bool, Option<usize>),
    /// Adds the key `scout` with this limit for each minute, and at most 0.05 for a call.
    Give(&'static str),
    Revoke,
    /// A spend by that key.
    Scout(&'static str),
    /// A spend at https://a.example with the body of this number, which began this many seconds ago.
    Plead(Address, &'static str, u8, u64),
    /// A person decides the approval that was asked in this place.
    Say(usize, Decision),
    Answered(usize, u16),
    Seen(usize, Observation),
    /// A replica that has been read up to now lacks it, and a node says this of it.
    Missing(usize, Option<bool>),
    Deposited(u64, &'static str),
    /// A buyer's payment of 0.10 comes with the request of this number.
    Sell(u8),
    Delivered(bool),
    /// The float holds this much, and every deposit up to so many seconds ago is in.
    Settle(&'static str, u64),
    Keep(&'static str),
    Freeze(bool),
    NewToken,
    Pause(bool),
    /// What other tabs owe, of the house's limit of 1.
    Elsewhere(&'static str),
}

struct Machine {
    house: House,
    state: State,
    rows: Rows,
    now: Now,
    payments: Vec<PaymentKey>,
    asked: Vec<tab_ledger::ApprovalId>,
    published: Vec<&'static str>,
}

fn fact(account: Address, by: AccountId) -> Fact {
    Fact { acct: account.hedera().unwrap(), born: Some(Timestamp::EPOCH), by: Some(by), hub: by != TAB }
}

fn id(number: u64, valid_start: Timestamp) -> TransactionId {
    TransactionId { payer: AccountId::new(100 + number), valid_start }
}

fn said<T>(result: Result<T, Error>, answer: impl Fn(T) -> String) -> String {
    result.map_or_else(|error| format!("{error:?}").split('(').next().unwrap().to_owned(), answer)
}

fn origin(url: &str) -> Origin {
    Origin::of(&url.parse().unwrap(), false)
}

fn scout() -> tab_core::Handle {
    "scout".parse().unwrap()
}

fn state(row: PaymentRow) -> String {
    format!("{:?}", row.state)
}

impl Machine {
    /// A tab with a floor of 0.25 and windows of 30 s.
    fn open(terms: TermsChange) -> Self {
        let floats = [(HOME, FLOAT.into()), (Network::BaseSepolia, EvmAddress([1; 20]).into())].into();
        let (token, exposure, instance) = (TokenId::new(9).into(), Some(usdc("1")), InstanceId("one".into()));
        let (window, span, refusals_per_window, allowlist, routes) = (30, 288, 2, 10, 1);
        let house = House {
            home: HOME,
            publish: Default::default(),
            token,
            floats,
            window,
            span,
            exposure,
            refusals_per_window,
            allowlist,
            routes,
            instance,
        };
        let (start, (rows, payments, asked, published)) = (Timestamp::from_secs(3_000_000), Default::default());
        let now = Now { ours: start, ledger: start };
        let mut machine = Self { house, state: State::new(TAB), rows, now, payments, asked, published };
        let facts = [TAB.into(), SELLER, STRANGER].map(|account| fact(account, FLOAT)).into();
        let terms = TermsChange { allow: vec![SELLER, ON_BASE], ..terms };
        machine.run(Amend::Open(Opening { terms, facts, is_first: true, token: "first".into() })).unwrap();
        machine
    }

    /// Decides twice, since the same arguments must give the same effects, and then applies them.
    fn run<C: Command>(&mut self, command: C) -> Result<C::Answer, Error> {
        let seed = [(self.state.book.last_i() + 100 * self.asked.len() as u64) as u8; 32];
        let decide = || decide(&self.house, (&self.state, &self.rows), &command, self.now, seed);
        let (effects, answer) = decide()?;
        assert_eq!(format!("{effects:?}"), format!("{:?}", decide()?.0));
        for effect in effects {
            self.state.apply(&effect)?;
            effect.apply_to_span(&mut self.rows.span);
            match effect {
                Effect::Publish(stored) => self.published.push(stored.message.body.kind()),
                Effect::Withhold(..) => self.published.push("alert"),
                Effect::Low(_) => self.published.push("low"),
                Effect::Attempt(key, attempt) => _ = self.rows.attempts.insert(key, *attempt.unwrap()),
                Effect::Key(key) => _ = self.rows.keys.insert(key.name, *key),
                Effect::Approval(new) if self.rows.approvals.insert(new.id, (*new).clone()).is_none() => {
                    self.asked.push(new.id);
                    self.published.push("ask");
                }
                Effect::Payment(row) if self.rows.payments.insert(row.key(), (*row).clone()).is_none() => {
                    self.payments.push(row.key())
                }
                _ => {}
            }
        }
        Ok(answer)
    }

    fn ticket(&self, payee: Address, amount: Usdc) -> Ticket {
        let (number, start) = (self.payments.len(), self.now.ours);
        let (network, id) = match payee {
            ON_BASE | UNLISTED => (Network::BaseSepolia, PaymentId::Nonce([number as u8; 32])),
            _ => (HOME, id(number as u64, start).into()),
        };
        Ticket { network, id, payee, amount, start, deadline: start + Duration::from_secs(20), upto: false }
    }

    fn reserve(&self, seller: Address, price: &str) -> Reserve {
        let ticket = self.ticket(seller, usdc(price));
        let ancestry = (seller == CRONY).then(|| Ok(vec![fact(CRONY, TAB)]));
        let purchase = Purchase { seller, price: Some(ticket.amount), max: None, vouched: None };
        Reserve {
            caller: Caller::Bearer("first".into()),
            judge: Judge {
                purchase,
                ancestry,
                errand: Errand::default(),
                fingerprint: RequestHash::default(),
                started: self.now.ours,
            },
            prepare: Arc::new(move |_, _| Ok(ticket)),
            key: None,
            call: None,
            patience: Duration::from_secs(60),
            tried_close: false,
        }
    }

    fn judged<C: Command<Answer = Verdict<T>>, T: std::fmt::Debug>(&mut self, command: C, allowed: &str) -> String {
        said(self.run(command), |verdict| match verdict {
            Verdict::Allowed(_) => allowed.into(),
            Verdict::Refused(tab_ledger::Refusal { approval: Some(asked), .. }, _) => asked.state.to_string(),
            Verdict::Refused(refusal, _) => refusal.rule.to_string(),
            other => format!("{other:?}"),
        })
    }

    fn take(&mut self, step: Step) -> String {
        let (now, amend) = (self.now.ledger, |machine: &mut Self, change| said(machine.run(change), |_| String::new()));
        match step {
            Wait(seconds) => (self.now.ours, self.now.ledger) = [now + Duration::from_secs(seconds); 2].into(),
            Skew(seconds) => self.now.ours = now + Duration::from_secs(seconds),
            Pause(paused) => self.rows.paused = paused,
            Elsewhere(amount) => self.rows.elsewhere = usdc(amount),
            Spend(seller, price) => return self.judged(self.reserve(seller, price), "held"),
            Metered => {
                let ticket = Ticket { upto: true, ..self.ticket(ON_BASE, usdc("0.05")) };
                let mut reserve =
                    Reserve { prepare: Arc::new(move |_, _| Ok(ticket)), ..self.reserve(ON_BASE, "0.05") };
                reserve.judge.errand.key = self.rows.keys.keys().next().copied();
                return self.judged(reserve, "held");
            }
            Keyed(key) => {
                return self.judged(Reserve { key: Some(KeyHash::of(key)), ..self.reserve(SELLER, "0.05") }, "held");
            }
            At(url) => {
                let mut reserve = self.reserve(UNLISTED, "0.05");
                reserve.judge.errand.origin = origin(url);
                return self.judged(reserve, "held");
            }
            Dial(url) => {
                return self.judged(RefuseUnasked(Errand { origin: origin(url), ..Errand::default() }), "asked");
            }
            Hosts(allow, drop) => {
                let [allow_hosts, drop_hosts] =
                    [allow, drop].map(|hosts| hosts.split_whitespace().map(|host| host.parse().unwrap()).collect());
                let drop = self.state.book.terms().allowlist.iter().copied().collect();
                return amend(self, Amend::Terms(TermsChange { allow_hosts, drop_hosts, drop, ..plain() }));
            }
            Call(is_retry, seen) => {
                let seen = seen.map(|payment| self.rows.payments[&self.payments[payment]].ticket.id);
                let (key, call) =
                    (Some(KeyHash::of_call(RequestHash::default())), Some((machine::Call { is_retry }, seen)));
                return self.judged(Reserve { key, call, ..self.reserve(SELLER, "0.05") }, "held");
            }
            Give(limit) => {
                let (limit, per_call) = (Some(usdc(limit)), Some(usdc("0.05")));
                let terms = KeyTerms { limit, per_call, every_seconds: Some(60), ..KeyTerms::default() };
                return said(self.run(ChangeKey(scout(), KeyChange::Add(terms, "own".into()))), |_| String::new());
            }
            Revoke => return said(self.run(ChangeKey(scout(), KeyChange::Revoke)), |_| String::new()),
            Scout(price) => {
                let mut reserve =
                    Reserve { caller: Caller::Key(scout(), "own".into()), ..self.reserve(ON_BASE, price) };
                reserve.judge.errand.key = Some(scout());
                return self.judged(reserve, "held");
            }
            Plead(seller, price, body, ago) => {
                let mut reserve = self.reserve(seller, price);
                reserve.judge.errand.origin = origin("https://a.example");
                (reserve.judge.fingerprint, reserve.judge.started) =
                    (RequestHash([body; 16]), now - Duration::from_secs(ago));
                return self.judged(reserve, "held");
            }
            Say(place, decision) => {
                let decide = Decide { id: self.asked[place], decision, by: scout() };
                return said(self.run(decide), |approval| approval.state.to_string());
            }
            Answered(payment, status) => {
                let (goods, content_type, reason) = Default::default();
                let reply = Some(SellerReply { status, content_type, truncated: false, settled: false, reason, goods });
                let (fingerprint, answered, owner, call, has_twin, resend) = Default::default();
                let attempt = Attempt {
                    fingerprint,
                    started: now,
                    taken: now,
                    answered,
                    payment: None,
                    owner,
                    reply,
                    call,
                    has_twin,
                    resend,
                };
                return said(
                    self.run(Commit { payment: self.payments[payment], key: None, attempt, hash: None }),
                    |(row, _)| state(row),
                );
            }
            Seen(payment, seen) => return said(self.run(Resolve(self.payments[payment], seen)), state),
            Missing(payment, by_node) => {
                let unseen = Unseen { read_to: now, replica_lag: LAG, by_node, is_usurped: false };
                return self.take(Seen(payment, Observation::Unseen(unseen)));
            }
            Deposited(number, amount) => {
                let (id, net) = (id(number, Timestamp::from_secs(1)).into(), usdc(amount));
                let (parties, depositor) = (vec![(STRANGER, net)], Some(TAB));
                let movement = Movement {
                    seal: None,
                    id,
                    at: now,
                    height: 0,
                    hash: None,
                    net,
                    parties,
                    is_signed: true,
                    is_drawn: false,
                    is_house: false,
                    depositor,
                };
                return said(self.run(Deposit(movement)), |()| String::new());
            }
            Sell(request) => {
                let ticket =
                    Ticket { id: id(0, Timestamp::from_secs(1)).into(), ..self.ticket(FLOAT.into(), usdc("0.1")) };
                let (request, lasts) = (RequestHash::from_prefix([request; 32]), Duration::from_secs(60));
                return said(self.run(Claim { ticket, request, last_owner: None, lasts }), |won| won.to_string());
            }
            Delivered(delivered) => {
                let release = Release { key: self.payments[0], paid: true, answered: delivered, delivered };
                return said(self.run(release), state);
            }
            Settle(float, behind) => {
                let solvency = Some(Solvency { float: usdc(float), can_receive: true });
                let (deposits_sure_to, payout) = (now - Duration::from_secs(behind), id(900, now));
                let findings = Findings { payers: Vec::new(), solvency, deposits_sure_to, payout };
                return said(self.run(Close(Some(findings))), |closing| match closing {
                    Closing::Done => "done".into(),
                    Closing::Ask(_) => "ask".into(),
                });
            }
            Keep(keep) => return amend(self, Amend::Terms(TermsChange { keep: Some(usdc(keep)), ..plain() })),
            Freeze(frozen) => return amend(self, Amend::Frozen(frozen)),
            NewToken => return amend(self, Amend::Token("second".into())),
        }
        String::new()
    }
}

pub fn scenario<const N: usize>(terms: TermsChange, rows: [(Step, &str, &str, &str); N]) {
    let mut machine = Machine::open(terms);
    for (row, (step, answer, published, available)) in (1..).zip(rows) {
        machine.published.clear();
        let found = (machine.take(step), machine.published.join(" "), machine.state.available(machine.now.ours));
        assert_eq!(found, (answer.to_owned(), published.to_owned(), usdc(available)), "row {row}");
    }
}

pub fn plain() -> TermsChange {
    TermsChange::default()
}

#[test]
#[rustfmt::skip]
fn a_spend_is_debited_once_on_the_sellers_word_or_the_ledgers() {
    scenario(plain(), [
        (Spend(SELLER, "0.05"),           "held",      "hold",  "0.20"),
        (Answered(0, 200),                "Booked",    "debit", "0.20"),
        (Seen(0, Paid(usdc("0.05"))),     "Confirmed", "",      "0.20"),
        (Spend(SELLER, "0.04"),           "held",      "hold",  "0.16"),
        (Answered(1, 500),                "Open",      "",      "0.16"),
        (Seen(1, Paid(usdc("0.04"))),     "Confirmed", "debit", "0.16"),
        (Seen(1, Paid(usdc("0.04"))),     "Confirmed", "",      "0.16"),
        (Seen(1, Never),                  "Confirmed", "",      "0.16"),
    ]);
}

#[test]
#[rustfmt::skip]
fn headroom_comes_back_by_the_ledgers_word_and_never_by_the_clock() {
    scenario(plain(), [
        (Spend(SELLER, "0.05"),           "held",      "hold",   "0.20"),
        (Spend(SELLER, "0.03"),           "held",      "hold",   "0.17"),
        (Wait(3600),                      "",          "",       "0.17"),
        (Seen(0, Never),                  "Lapsed",    "",       "0.22"),
        (Seen(1, Paid(usdc("0.03"))),     "Confirmed", "repair", "0.22"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_block_that_is_not_final_brings_a_debit_that_can_be_reversed() {
    scenario(plain(), [
        (Spend(ON_BASE, "0.05"),          "held",      "hold",   "0.20"),
        (Seen(0, Glimpsed(usdc("0.05"))), "Booked",    "debit",  "0.20"),
        (Wait(900),                       "",          "",       "0.20"),
        (Seen(0, Never),                  "Reversed",  "repair", "0.25"),
        (Seen(0, Never),                  "Reversed",  "",       "0.25"),
    ]);
}

#[test]
#[rustfmt::skip]
fn an_upto_spend_is_debited_for_what_the_chain_shows_and_never_on_the_sellers_word() {
    scenario(plain(), [
        (Metered,                         "held",      "hold",   "0.20"),
        (Answered(0, 200),                "Open",      "",       "0.20"),
        (Seen(0, Glimpsed(usdc("0.01"))), "Booked",    "debit",  "0.24"),
        (Seen(0, Paid(usdc("0.01"))),     "Confirmed", "",       "0.24"),
        // The block that is final has another amount, or lacks it.
        (Metered,                         "held",      "hold",   "0.19"),
        (Seen(1, Glimpsed(usdc("0.01"))), "Booked",    "debit",  "0.23"),
        (Seen(1, Paid(usdc("0.03"))),     "Confirmed", "repair", "0.21"),
        (Metered,                         "held",      "hold",   "0.16"),
        (Seen(2, Glimpsed(usdc("0.02"))), "Booked",    "debit",  "0.19"),
        (Seen(2, Never),                  "Reversed",  "repair", "0.21"),
        // These are seen only after their holds have lapsed.
        (Metered,                         "held",      "hold",   "0.16"),
        (Metered,                         "held",      "hold",   "0.11"),
        (Wait(31),                        "",          "",       "0.11"),
        (Seen(3, Paid(usdc("0.01"))),     "Confirmed", "repair", "0.15"),
        (Seen(4, Observation::Untied),    "Confirmed", "repair", "0.15"),
    ]);
}

#[test]
#[rustfmt::skip]
fn what_an_upto_seller_leaves_comes_back_to_the_key_and_the_window() {
    scenario(TermsChange { window_cap: Some(usdc("0.06")), ..plain() }, [
        (Give("0.07"),                    "",           "",         "0.25"),
        (Metered,                         "held",       "hold",     "0.20"),
        (Metered,                         "KEY_LIMIT",  "",         "0.20"),
        (Seen(0, Glimpsed(usdc("0.01"))), "Booked",     "debit",    "0.24"),
        (Metered,                         "held",       "hold low", "0.19"),
        (Seen(1, Glimpsed(usdc("0.01"))), "Booked",     "debit",    "0.23"),
        (Metered,                         "WINDOW_CAP", "refused",  "0.23"),
    ]);
}

#[test]
fn a_tab_is_stored_in_a_later_version_only_once_it_has_had_an_upto_hold() {
    let mut machine = Machine::open(plain());
    for (step, version) in [(Spend(ON_BASE, "0.05"), 3), (Metered, 4), (Spend(ON_BASE, "0.05"), 4)] {
        machine.take(step);
        let json = serde_json::to_string(&machine.state).unwrap();
        assert!(json.starts_with(&format!("{{\"v\":{version},")) && json.contains("upto") == (version == 4), "{json}");
        assert_eq!(State::read(&json).unwrap().book, machine.state.book);
    }
}

#[test]
#[rustfmt::skip]
fn a_debit_is_reversed_only_after_the_longest_lag_and_a_second_look() {
    scenario(plain(), [
        (Spend(SELLER, "0.05"),           "held",      "hold",   "0.20"),
        (Answered(0, 200),                "Booked",    "debit",  "0.20"),
        (Spend(SELLER, "0.01"),           "held",      "hold",   "0.19"),
        (Wait(31),                        "",          "",       "0.19"),
        (Missing(1, Some(false)),         "Lapsed",    "",       "0.20"),
        (Missing(0, Some(false)),         "Booked",    "",       "0.20"),
        (Wait(299),                       "",          "",       "0.20"),
        (Missing(0, None),                "Booked",    "",       "0.20"),
        (Wait(3),                         "",          "",       "0.20"),
        (Missing(0, None),                "Reversed",  "repair", "0.25"),
    ]);
}

#[test]
#[rustfmt::skip]
fn each_rule_refuses_and_refusals_past_the_limit_are_counted() {
    scenario(TermsChange { window_cap: Some(usdc("0.08")), sellers: Some(tab_core::words::Sellers::Listed), ..plain() }, [
        (Spend(CRONY, "0.01"),            "CONTROL_CLUSTER",        "fact refused", "0.25"),
        (Spend(STRANGER, "0.01"),         "SELLER_NOT_ALLOWLISTED", "refused",      "0.25"),
        (Spend(SELLER, "0.050001"),       "PER_CALL_CAP",           "",             "0.25"),
        (Spend(SELLER, "0.05"),           "held",                   "hold",         "0.20"),
        (Spend(SELLER, "0.030001"),       "WINDOW_CAP",             "",             "0.20"),
        (Wait(30),                        "",                       "",             "0.20"),
        (Settle("100", 0),                "done",                   "refused refused", "0.20"),
        (Freeze(true),                    "",                       "register",     "0.20"),
        (Spend(SELLER, "0.01"),           "TAB_FROZEN",             "refused",      "0.20"),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_ceiling_is_reached_exactly() {
    scenario(TermsChange { floor: Some(usdc("0.07")), ..plain() }, [
        (Spend(SELLER, "0.05"),           "held",             "hold",    "0.02"),
        (Spend(SELLER, "0.020001"),       "CEILING_EXCEEDED", "refused", "0.02"),
        (Spend(SELLER, "0.02"),           "held",             "hold",    "0"),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_house_a_key_a_clock_and_a_token_can_each_stop_a_hold() {
    scenario(plain(), [
        (Keyed("a"),                      "held",          "hold", "0.20"),
        (Keyed("a"),                      "KeyTaken",      "",     "0.20"),
        (Pause(true),                     "",              "",     "0.20"),
        (Keyed("b"),                      "Paused",        "",     "0.20"),
        (Pause(false),                    "",              "",     "0.20"),
        (Elsewhere("0.900001"),           "",              "",     "0.20"),
        (Keyed("b"),                      "ExposureLimit", "",     "0.20"),
        (Elsewhere("0.9"),                "",              "",     "0.20"),
        (Skew(31),                        "",              "",     "0.20"),
        (Keyed("b"),                      "ClockAhead",    "",     "0.20"),
        (Skew(0),                         "",              "",     "0.20"),
        (Keyed("b"),                      "held",          "hold", "0.15"),
        (NewToken,                        "",              "",     "0.15"),
        (Keyed("c"),                      "WrongToken",    "",     "0.15"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_debt_is_missed_only_once_every_deposit_up_to_its_due_date_is_in() {
    scenario(TermsChange { grace: Some(1), ..plain() }, [
        (Spend(SELLER, "0.05"),           "held",   "hold",               "0.20"),
        (Answered(0, 200),                "Booked", "debit",              "0.20"),
        (Wait(30),                        "",       "",                   "0.20"),
        (Spend(SELLER, "0.01"),           "Close",  "",                   "0.20"),
        (Settle("100", 0),                "done",   "settlement",         "0.20"),
        (Wait(30),                        "",       "",                   "0.20"),
        (Settle("100", 1),                "ask",    "",                   "0.20"),
        (Settle("100", 0),                "done",   "settlement ceiling", "0"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_deposit_is_credited_once_and_a_payout_that_succeeded_is_never_reversed() {
    scenario(plain(), [
        (Deposited(0, "2"),               "",          "credit",           "0.25"),
        (Deposited(0, "2"),               "",          "",                 "0.25"),
        (Wait(30),                        "",          "",                 "0.25"),
        (Settle("1.99", 0),               "done",      "alert settlement", "0.25"),
        (Wait(60),                        "",          "",                 "0.25"),
        (Settle("2", 0),                  "done",      "settlement",       "0.25"),
        (Seen(1, Succeeded),              "Booked",    "",                 "0.25"),
        (Wait(1000),                      "",          "",                 "0.25"),
        (Missing(1, None),                "Booked",    "",                 "0.25"),
        (Wait(1000),                      "",          "",                 "0.25"),
        (Missing(1, None),                "Booked",    "",                 "0.25"),
        (Seen(1, Paid(usdc("2"))),        "Confirmed", "",                 "0.25"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_balance_that_is_no_longer_kept_is_paid_out() {
    scenario(TermsChange { keep: Some(usdc("50")), ..plain() }, [
        (Deposited(0, "10"),              "",     "credit",             "10.25"),
        (Wait(30),                        "",     "",                   "10.25"),
        (Settle("100", 0),                "done", "settlement",         "10.25"),
        (Keep("0"),                       "",     "register",           "0.25"),
        (Wait(30),                        "",     "",                   "0.25"),
        (Settle("100", 0),                "done", "settlement",         "0.25"),
        (Seen(1, Paid(usdc("10"))),       "Confirmed", "",              "0.25"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_buyers_payment_buys_one_answer_to_one_request() {
    scenario(TermsChange { keep: Some(usdc("1")), ..plain() }, [
        (Sell(1),                         "true",      "",       "0.25"),
        (Sell(1),                         "false",     "",       "0.25"),
        (Seen(0, Observation::Arrived(STRANGER, usdc("0.1"))), "Open", "", "0.25"),
        (Delivered(false),                "Open",      "",       "0.25"),
        (Sell(2),                         "false",     "",       "0.25"),
        (Sell(1),                         "true",      "",       "0.25"),
        (Delivered(true),                 "Open",      "",       "0.25"),
        (Seen(0, Observation::Received(STRANGER, usdc("0.1"))), "Confirmed", "credit", "0.35"),
        (Sell(1),                         "false",     "",       "0.35"),
        (Deposited(0, "0.1"),             "",          "",       "0.35"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_listed_host_waives_the_allowlist_and_nothing_else() {
    const UNLISTED: &str = "SELLER_NOT_ALLOWLISTED";
    scenario(plain(), [
        (Dial("https://b.example"),       "asked",     "",         "0.25"),
        (Hosts("a.example", ""),          "",          "register", "0.25"),
        (At("https://a.example/v1"),      "held",      "hold",     "0.20"),
        (At("http://a.example/v1"),       UNLISTED,    "refused",  "0.20"),
        (Dial("https://b.example"),       UNLISTED,    "refused",  "0.20"),
        (Dial("https://a.example"),       "asked",     "",         "0.20"),
        (Hosts("b.example", "a.example"), "",          "",         "0.20"),
        (At("https://a.example/v1"),      UNLISTED,    "",         "0.20"),
        (Freeze(true),                    "",          "register", "0.20"),
        (At("https://b.example"),         "TAB_FROZEN", "",        "0.20"),
    ]);
}

#[test]
#[rustfmt::skip]
fn two_first_tries_are_two_purchases_and_a_retry_that_races_is_none() {
    scenario(plain(), [
        (Call(false, None),               "held",      "hold", "0.20"),
        (Call(false, None),               "held",      "hold", "0.15"),
        (Call(true, None),                "KeyTaken",  "",     "0.15"),
        (Call(true, Some(0)),             "KeyTaken",  "",     "0.15"),
        (Call(true, Some(1)),             "held",      "hold", "0.10"),
        (Call(false, Some(1)),            "KeyTaken",  "",     "0.10"),
    ]);
}
