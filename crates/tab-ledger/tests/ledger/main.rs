//! The book, as scenarios with clock ticks.
#![cfg(test)]

mod allowances;
mod frames;
mod handles;
mod hosts;
mod machine;
mod messages;
mod rules;
mod settlements;
mod team;

use std::time::Duration;

use tab_core::words::Cause;
use tab_core::{AccountId, Address, PaymentId, Timestamp, TokenId, Usdc};
use tab_ledger::*;
use tab_scoring::{Fact, Graph, Score};

const TAB: AccountId = AccountId::new(2000);
const SELLER: Address = Address::Hedera(AccountId::new(3000));
const TX: PaymentId = PaymentId::Nonce([7; 32]);

fn usdc(text: &str) -> Usdc {
    text.parse().unwrap()
}

/// A tab with the starter floor and one listed seller, on a clock that the test moves.
struct Tab {
    book: Book,
    graph: Graph,
    flows: FlowLog,
    now: Timestamp,
}

impl Tab {
    fn open(terms: Register) -> Self {
        let now = Timestamp::from_secs(3_000_000);
        let mut tab = Self { book: Book::new(TAB), graph: Graph::default(), flows: FlowLog::default(), now };
        tab.register(Register { ceil: terms.ceil.or(Some(usdc("0.25"))), allowlist: vec![SELLER], ..terms });
        tab
    }

    fn message(&self, body: Body) -> Message {
        let window = self.book.terms().window(self.now);
        Message::new(TAB, TokenId::new(9), self.book.last_i() + 1, self.now, window, body)
    }

    fn publish(&mut self, body: Body) {
        let message = self.message(body);
        assert_eq!(Message::decode(message.encode().unwrap().as_bytes()).unwrap(), message);
        self.book.apply(&message).unwrap();
        self.flows.record(&message);
    }

    fn register(&mut self, terms: Register) {
        self.publish(Body::Register(terms.into()));
        self.review();
    }

    fn funded(&mut self, acct: u64, by: u64) {
        let (acct, by) = (AccountId::new(acct), Some(AccountId::new(by)));
        self.graph.learn(Fact { acct, born: Some(Timestamp::EPOCH), by, hub: false });
    }

    fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    fn hold(&mut self, amount: &str) -> HoldId {
        let hold = HoldId(u128::from(self.book.last_i()).to_be_bytes());
        let (amt, exp, req) = (usdc(amount), self.now + Duration::from_secs(70), RequestHash::default());
        self.publish(Body::Hold(Hold {
            hold,
            cp: SELLER,
            amt,
            exp,
            req,
            pay: TX,
            net: None,
            vouched: None,
            upto: false,
        }));
        hold
    }

    fn spend(&mut self, amount: &str) {
        let hold = self.hold(amount);
        self.publish(debit(hold, amount));
    }

    fn credit(&mut self, payer: u64, amount: &str, att: bool) {
        let (cp, amt) = (AccountId::new(payer).into(), usdc(amount));
        self.publish(Body::Credit(Credit { cp, amt, short: None, att, req: RequestHash::default(), tx: TX }));
    }

    fn score(&mut self) -> Score {
        let flows = self.flows.totals(self.book.terms().scored_windows(self.now));
        self.book.score(&self.graph, &flows, |_| false, self.now)
    }

    fn review(&mut self) -> Ceiling {
        let score = self.score();
        let ceiling = self.book.next_ceiling(self.book.inputs(&score), true, Cause::RevenueChange).unwrap();
        self.publish(Body::Ceiling(ceiling.clone()));
        ceiling
    }

    /// Lets some windows pass, and publishes what is due.
    fn close(&mut self, windows: u64) -> Option<Settlement> {
        self.wait(windows * 300);
        let settlement = self.book.settlement(self.now).unwrap();
        if let Some(settlement) = settlement {
            self.publish(Body::Settlement(settlement));
        }
        self.review();
        settlement
    }
}

fn debit(hold: HoldId, amount: &str) -> Body {
    Body::Debit(Debit { cp: SELLER, amt: -usdc(amount), hold, req: RequestHash::default(), tx: TX })
}

#[test]
fn running_totals_equal_a_fresh_sum_of_the_span() {
    let (mut log, mut recorded) = (FlowLog::default(), Vec::new());
    for (step, w) in (0..300).map(|step| (step, step / 7 + step / 100 * 9)) {
        let (cp, amt) = (AccountId::new(step % 5).into(), Usdc::from_micro(step as i64 + 1));
        let credit =
            Body::Credit(Credit { cp, amt, short: None, att: step % 3 == 0, req: RequestHash::default(), tx: TX });
        recorded.push((w, credit.flow().unwrap()));
        log.record(&Message::new(TAB, TokenId::new(1), step + 1, Timestamp::EPOCH, w, credit));

        let span = w.saturating_sub(4)..w + u64::from(step % 4 == 0);
        let mut fresh = std::collections::BTreeMap::<_, tab_scoring::Flow>::new();
        for (_, (cp, flow)) in recorded.iter().filter(|(w, _)| span.contains(w)) {
            fresh.entry(*cp).or_default().add(*flow);
        }
        assert_eq!(log.totals(span), fresh, "step {step}");
    }
}
