//! An honest gateway verifies, however consensus treats its messages and wherever the cut falls.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRng, TestRunner};
use tab_core::words::{Cause, Discrepancy, Outcome, Rule, Tier};
use tab_core::{AccountId, Timestamp, Usdc};
use tab_ledger::{Body, Message, Refused, Register, Repair, Settlement};

use crate::*;

const SIBLING: AccountId = AccountId::new(2001);

/// Two tabs, with every kind of message, repair and outcome.
fn long_history() -> Gateway {
    let mut g = Gateway::new();
    g.send(FLOAT, STRANGER, "9.00", "before the gateway");
    g.open(TAB, Register { span: Some(6), grace: Some(2), ..starter() });
    g.send(EXCHANGE, FLOAT, "100.00", "");
    g.send(FLOAT, OWNER, "1.00", "house");

    g.spend("0.05");
    g.hold(SELLER, "0.01");
    let (unpaid, unbooked, taxed) = (g.hold(SELLER, "0.02"), g.hold(SELLER, "0.03"), g.hold(SELLER, "0.04"));
    g.debit(unpaid);
    g.pay(unpaid).result = "INSUFFICIENT_PAYER_BALANCE";
    g.pay(unbooked);
    g.debit(taxed);
    g.pay_with_fee(taxed);
    g.publish(Body::Refused(Refused { cp: None, amt: None, rule: Rule::WindowCap, ev: [].into(), count: Some(9) }));
    g.wait(80);
    g.repair(unpaid, "0.02", Discrepancy::MissingTransfer);
    g.repair(unbooked, "-0.03", Discrepancy::MissingDebit);
    g.repair(taxed, "-0.001", Discrepancy::AmountMismatch);

    g.create(SIBLING, OWNER);
    g.open(SIBLING, Register { ceil: Some(Usdc::ZERO), grace: Some(1), ..starter() });
    g.register(Register { ceil: Some(usdc("0.50")), granted: Some(true), ..Register::default() });
    g.spend("0.05");
    for outcome in [Outcome::Carried, Outcome::Missed] {
        g.wait(300);
        assert_eq!(g.due().unwrap().outcome, outcome);
        g.settle();
    }
    g.deposit(OWNER, "0.10");
    g.wait(300);
    g.settle();

    g.tab = TAB;
    g.settle();
    for round in 0..4 {
        for payer in PAYERS {
            g.earn(payer, if payer == PAYERS[2] { "3.00" } else { "1.00" });
        }
        g.deposit(PAYERS[2], "0.10");
        g.wait(300);
        let due = g.due().unwrap();
        match round {
            0 => g.publish(Body::Settlement(Settlement { paid: Usdc::ZERO, tx: None, ..due })),
            1 => g.publish(Body::Settlement(due)),
            _ => g.pay_out(due),
        }
        g.review(Cause::CleanSettlement);
        if round == 1 {
            g.wait(180);
            let (tx, why) = (due.tx.unwrap().into(), Discrepancy::MissingTransfer);
            g.publish(Body::Repair(Repair { cp: TAB.into(), amt: due.paid, tx, why, hold: None }));
            g.wait(120);
            g.settle();
        }
    }
    assert_eq!(g.state().book.published_ceiling().unwrap().inputs.tier, Tier::B);
    g.look_up(STRANGER);
    let large = g.hold(STRANGER, "0.60");
    g.pay(large);
    g.debit(large);

    // Blocking the last payer makes the first two concentrated, in weights that come before its own.
    g.sole.insert(PAYERS[2].into());
    g.review(Cause::GraphChange);
    g.deposit(OWNER, "0.60");
    g.wait(7 * 300);
    g.settle();
    assert_eq!(g.state().book.ceiling(), usdc("0.25"));
    g.spend("0.01");
    g.wait(300);
    g.settle();
    g
}

fn moments(ledger: &Ledger) -> Vec<Timestamp> {
    ledger.posts.iter().map(|post| post.at).chain(ledger.transactions.iter().map(|row| row.at)).collect()
}

#[test]
fn a_long_history_verifies_and_is_described() {
    let report = long_history().report_after(200);
    assert_valid(&report);
    assert_eq!(report.pending, []);
    assert_eq!((report.counts.tabs, report.counts.holds, report.counts.debits, report.counts.repairs), (2, 8, 6, 4));
    assert_eq!((report.floats.clone(), report.hubs.clone()), ([FLOAT.into()].into(), [EXCHANGE].into()));
    let house: Vec<_> = report.house_outflows.iter().map(|outflow| (outflow.amount, outflow.to)).collect();
    assert_eq!(house, [(usdc("1.00"), Some(OWNER.into()))]);

    let (text, json) = (report.to_string(), serde_json::to_value(&report).unwrap());
    assert!(text.contains("Declared hubs: 0.0.1002\nHouse outflow: 1.0000 to 0.0.1500 in 0.0.1001@"), "{text}");
    assert!(text.ends_with("VALID: all 16 checks hold."), "{text}");
    assert_eq!((&json["verdict"], &json["houseOutflows"][0]["amount"]), (&"valid".into(), &"1.000000".into()));
}

#[test]
fn it_verifies_wherever_it_is_cut() {
    let ledger = long_history().ledger;
    let reports: Vec<_> = moments(&ledger).into_iter().map(|cut| ledger.mirror_at(cut).verify()).collect();
    reports.iter().for_each(assert_valid);
    for check in [Check::TransferHasReceipt, Check::ReceiptMatchesTransfer, Check::WeightFollowsReasons] {
        assert!(reports.iter().flat_map(|report| &report.pending).any(|finding| finding.check == check), "{check}");
    }
}

#[test]
fn it_verifies_when_messages_are_late_or_repeated() {
    let history = long_history();
    let fate =
        (prop_oneof![Just(0_u64), 0..60_000_u64, 0..400_000_u64], proptest::option::weighted(0.2, 1..900_000_u64));
    let cases = (proptest::collection::vec(fate, history.ledger.posts.len()), any::<[prop::sample::Index; 4]>());
    let config = Config { cases: 24, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config.clone(), TestRng::deterministic_rng(config.rng_algorithm));
    let outcome = runner.run(&cases, |(fates, cuts)| {
        let mut ledger = history.ledger.clone();
        for (index, (late, again)) in fates.into_iter().enumerate() {
            let post = &mut ledger.posts[index];
            // Money waits for these two, so they cannot fall behind it.
            if !matches!(Message::decode(&post.bytes).unwrap().body, Body::Hold(_) | Body::Settlement(_)) {
                post.at = post.at + Duration::from_millis(late);
            }
            let repeat = again.map(|later| Post { at: post.at + Duration::from_millis(later), ..post.clone() });
            ledger.posts.extend(repeat);
        }
        let moments = moments(&ledger);
        cuts.iter().for_each(|cut| assert_valid(&ledger.mirror_at(*cut.get(&moments)).verify()));
        let whole = ledger.mirror_at(history.now + seconds(1000)).verify();
        assert_valid(&whole);
        prop_assert_eq!(whole.counts.debits, 6);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_history_of_many_pages_is_read_to_its_end_with_progress() {
    let mut g = Gateway::with(starter());
    for _ in 0..250 {
        g.spend("0.0001");
    }
    let (mirror, mut seen) = (g.ledger.mirror_at(g.consensus).client(), Vec::new());
    let report = finish(tab_verify::verify(&mirror, TOPICS, |progress| seen.push(progress.counts.messages))).unwrap();
    assert_valid(&report);
    assert_eq!((report.counts.messages, report.counts.transfers), (504, 250));
    assert!(seen.len() > 5 && seen.is_sorted() && seen.last() == Some(&504), "{seen:?}");
}

#[test]
fn a_gateway_that_has_published_nothing_is_valid() {
    assert_valid(&Gateway::new().report());
}

#[test]
fn a_sale_may_be_paid_before_the_first_message_is_public() {
    let mut g = Gateway::new();
    let id = g.send(PAYERS[0], FLOAT, "1.00", "");
    g.open(TAB, starter());
    g.credit(PAYERS[0], "1.00", true, id);
    assert_valid(&g.report());
}

#[test]
fn a_seller_cannot_frame_the_gateway_by_depositing_under_a_payments_id() {
    let mut g = Gateway::with(starter());
    let hold = g.hold(SELLER, "0.05");
    g.transfer(hold.pay, SELLER, FLOAT, usdc("0.01")).memo = TAB.to_string();
    g.debit(hold);
    g.credit(SELLER, "0.01", false, hold.pay);
    g.wait(80);
    g.repair(hold, "0.05", Discrepancy::MissingTransfer);
    assert_valid(&g.report_after(1000));
}

#[test]
fn a_sale_is_credited_to_its_tab_whatever_its_memo_says() {
    let mut g = Gateway::with(starter());
    g.create(SIBLING, OWNER);
    g.open(SIBLING, granted("1.00"));
    g.earn(PAYERS[0], "1.00");
    g.ledger.transactions[0].memo = TAB.to_string();
    assert_valid(&g.report_after(1000));
}

#[test]
fn the_house_may_move_to_another_float() {
    let (mut g, next) = (Gateway::with(starter()), AccountId::new(1100));
    g.send(next, STRANGER, "5.00", "before it was a float");
    g.register(Register { floats: [(tab_core::Network::HederaTestnet, next.into())].into(), ..Register::default() });
    g.send(FLOAT, next, "50.00", "");
    let hold = g.hold(SELLER, "0.05");
    g.transfer(hold.pay, next, SELLER, hold.amt);
    g.debit(hold);
    assert_valid(&g.report_after(1000));

    g.send(next, STRANGER, "5.00", "");
    caught(&g.report(), Check::TransferHasReceipt, "the float paid 5.000000 to 0.0.3001");
}
