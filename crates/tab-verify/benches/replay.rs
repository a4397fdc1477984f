//! How fast histories verify, and how the time grows with their length. The mirror answers from memory.
#![cfg(test)]
#![expect(dead_code, reason = "the tests' gateway can do more than this needs")]

#[path = "../tests/verify/gateway.rs"]
mod gateway;
#[path = "../tests/verify/ledger.rs"]
mod ledger;

use std::time::Instant;

use gateway::{Gateway, OWNER, PAYERS, SELLER, granted};
use tab_core::AccountId;
use tab_verify::Verdict;

const SHORT: usize = 30_000;
const SPENDS_A_WINDOW: u64 = 1000;
const RUNS: usize = 5;

/// Each window, every tab sells once, buys its share and settles.
fn history(messages: usize, tabs: u64, in_flight: u64) -> Gateway {
    let mut g = Gateway::new();
    let ids: Vec<_> = (0..tabs).map(|n| AccountId::new(10_000 + n)).collect();
    for tab in &ids {
        g.create(*tab, OWNER);
        g.open(*tab, granted("1.00"));
    }
    for payer in PAYERS.into_iter().cycle() {
        if g.ledger.posts.len() >= messages {
            break;
        }
        for tab in &ids {
            g.tab = *tab;
            g.settle();
            g.earn(payer, "0.50");
            for _ in 0..SPENDS_A_WINDOW / tabs / in_flight {
                for hold in (0..in_flight).map(|_| g.hold(SELLER, "0.0001")).collect::<Vec<_>>() {
                    g.pay(hold);
                    g.debit(hold);
                }
            }
        }
        g.wait(300);
    }
    g
}

/// Messages a second, in the fastest run.
fn rate(g: &Gateway) -> f64 {
    let mirror = g.ledger.mirror_at(g.consensus).client();
    let run = |_| {
        let start = Instant::now();
        let report = ledger::finish(tab_verify::verify(&mirror, ledger::TOPICS, |_| {})).unwrap();
        assert_eq!(report.verdict, Verdict::Valid, "{report}");
        report.counts.messages as f64 / start.elapsed().as_secs_f64()
    };
    (0..RUNS).map(run).fold(0.0, f64::max)
}

fn main() {
    println!("tabs  in flight  messages/s at {SHORT}  at ten times that  time for ten times the history");
    for (tabs, in_flight) in [(1, 1), (1, 1000), (1000, 1)] {
        let [short, long] = [SHORT, 10 * SHORT].map(|messages| rate(&history(messages, tabs, in_flight)));
        println!("{tabs:>4}  {in_flight:>9}  {short:>19.0}  {long:>17.0}  {:>29.1}x", 10.0 * short / long);
    }
}
