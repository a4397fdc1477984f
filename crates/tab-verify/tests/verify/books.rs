//! A gateway whose holds, settlements, floors or facts do not follow from what it published before.

use tab_core::words::{Cause, Discrepancy, Outcome, Sellers};
use tab_core::{AccountId, Bp, Timestamp, Usdc};
use tab_ledger::{Body, Hold, Register, Rules, Settlement};
use tab_scoring::Fact;
use tab_verify::Check::*;

use crate::*;

const SIBLING: AccountId = AccountId::new(2001);

#[test]
fn a_hold_must_pass_each_rule() {
    let any = Register { sellers: Some(Sellers::Any), ..starter() };
    for (terms, seller, amount, detail) in [
        (Register { frozen: Some(true), ..starter() }, SELLER, "0.01", "TAB_FROZEN"),
        (starter(), SELLER, "0.050001", "PER_CALL_CAP"),
        (any.clone(), OWNER, "0.01", "CONTROL_CLUSTER"),
        (starter(), STRANGER, "0.01", "SELLER_NOT_ALLOWLISTED"),
        (Register { per_window: Some(usdc("0.09")), ..starter() }, SELLER, "0.05", "WINDOW_CAP"),
        (granted("0.09"), SELLER, "0.05", "CEILING_EXCEEDED"),
        (any, STRANGER, "0.01", "its ancestry was not published"),
    ] {
        let mut g = Gateway::with(terms);
        g.hold(seller, amount);
        g.hold(seller, amount);
        caught(&g.report(), HoldWithinLimits, detail);
    }
}

#[test]
fn a_hold_cannot_stay_pending_for_good() {
    let mut g = Gateway::with(starter());
    let hold = Hold { exp: g.now + seconds(131), ..g.draft(SELLER, "0.01") };
    g.publish(Body::Hold(hold));
    caught(&g.report(), HoldWithinLimits, "not within 130 s");
}

#[test]
fn a_settlement_that_is_due_comes_before_the_next_hold() {
    let mut g = Gateway::with(starter());
    g.spend("0.01");
    g.wait(300);
    assert_pending(&g.report_after(9000), WindowSettledOnce);
    g.spend("0.01");
    caught(&g.report(), HoldWithinLimits, "a settlement has been due");
}

#[test]
fn a_shrink_that_is_due_comes_before_the_next_hold() {
    let shrinks: [fn(&mut Gateway); 4] = [
        |g| g.wait(288 * 300),
        |g| {
            g.sole.insert(PAYERS[0].into());
            g.publish_weights();
        },
        |g| {
            for account in [PAYERS[0], OWNER] {
                g.publish(Body::Fact(Fact { hub: false, ..g.fact(account) }));
            }
        },
        |g| {
            g.register(granted("5.00"));
            g.hold(SELLER, "0.01");
            g.publish(Body::Register(granted("0.10").into()));
        },
    ];
    for shrink in shrinks {
        let mut g = Gateway::with_revenue();
        g.settle();
        g.hold(SELLER, "0.01");
        shrink(&mut g);
        assert_valid(&g.report());
        g.hold(SELLER, "0.01");
        caught(&g.report(), HoldWithinLimits, "should first have shrunk");
    }
}

#[test]
fn a_window_is_settled_once() {
    let mut g = Gateway::with(starter());
    g.spend("0.05");
    g.wait(300);
    let due = g.due().unwrap();
    g.pay_out(due);
    g.spend("0.05");
    g.pay_out(Settlement { outstanding: usdc("0.10"), ..due });
    caught(&g.report(), WindowSettledOnce, "already");
}

#[test]
fn a_settlement_must_follow_from_the_receipts() {
    let lies: [(fn(&mut Settlement), _); 9] = [
        (|s| s.credits = usdc("2.00"), r#"credits is "2.000000" and should be "3.000000""#),
        (|s| s.interest = usdc("-0.01"), "interest is"),
        (|s| s.n = 2, "n is 2 and should be 3"),
        (|s| s.paid = usdc("2.99"), "paid is"),
        (|s| s.paid = usdc("3.01"), "paid is"),
        (|s| s.outcome = Outcome::Missed, "outcome is"),
        (|s| s.ramp_to = Bp::WHOLE, "rampTo is 10000 and should be 3000"),
        (|s| s.tx = None, "must name a transaction"),
        (|s| s.tx.as_mut().unwrap().valid_start = Timestamp::from_secs(1_900_000_000), "dated far ahead"),
    ];
    for (lie, detail) in lies {
        let mut g = Gateway::with_revenue();
        let mut due = g.due().unwrap();
        lie(&mut due);
        g.pay_out(due);
        caught(&g.report(), SettlementArithmetic, detail);
    }
}

#[test]
fn a_tab_that_repaid_in_time_cannot_be_made_to_miss() {
    for in_time in [true, false] {
        let mut g = Gateway::with(Register { grace: Some(1), ..starter() });
        g.spend("0.05");
        g.wait(300);
        g.settle();
        g.wait(if in_time { 299 } else { 301 });
        let id = g.send(OWNER, FLOAT, "0.06", "0.0.2000");
        g.wait(2);
        g.settle();
        g.credit(OWNER, "0.06", false, id);
        if in_time {
            caught(&g.report(), SettlementArithmetic, "it is missed, but a deposit");
        } else {
            assert_valid(&g.report());
        }
    }
}

#[test]
fn a_root_has_one_starter_floor_and_it_is_its_first_tabs() {
    for (first, later) in [(starter(), 0), (granted("5.00"), 60)] {
        let mut g = Gateway::with(first);
        g.wait(later);
        g.create(SIBLING, OWNER);
        g.open(SIBLING, starter());
        caught(&g.report(), OneStarterPerRoot, "belongs to tab 0.0.2000");
    }
}

#[test]
fn the_first_tab_of_a_root_may_go_back_to_the_starter_floor() {
    let mut g = Gateway::with(granted("5.00"));
    g.create(SIBLING, OWNER);
    g.open(SIBLING, Register { ceil: Some(Usdc::ZERO), ..starter() });
    g.wait(60);
    g.tab = TAB;
    g.register(Register { ceil: Some(usdc("0.25")), ..Register::default() });
    assert_valid(&g.report());
}

#[test]
fn a_tab_that_opens_with_no_floor_leaves_its_root_to_another() {
    let mut g = Gateway::with(Register { ceil: Some(Usdc::ZERO), ..starter() });
    g.wait(60);
    g.create(SIBLING, OWNER);
    g.open(SIBLING, starter());
    assert_valid(&g.report());
}

#[test]
fn a_floor_that_is_not_granted_needs_a_true_root() {
    for (terms, detail) in [
        (Register { ceil: Some(usdc("0.26")), ..starter() }, "must be granted"),
        (Register { root: None, ..starter() }, "names no funding root"),
        (Register { root: Some(TAB), ..starter() }, "do not lead to the root"),
    ] {
        caught(&Gateway::with(terms).report(), OneStarterPerRoot, detail);
    }

    let mut without_facts = Gateway::new();
    without_facts.register(starter());
    assert_pending(&without_facts.report(), OneStarterPerRoot);
    caught(&without_facts.report_after(600), OneStarterPerRoot, "do not lead to the root");
    without_facts.spend("0.01");
    caught(&without_facts.report(), OneStarterPerRoot, "spends before its facts");
}

#[test]
fn a_fact_must_be_the_ledgers() {
    let lies: [(fn(&mut Fact), _); 5] = [
        (|fact| fact.by = Some(STRANGER), "was funded by 0.0.1002, and this says 0.0.3001"),
        (|fact| fact.by = None, "leaves that out"),
        (|fact| fact.born = Some(Timestamp::from_secs(1)), "was created at"),
        (|fact| (fact.born, fact.by) = (None, None), "was created at"),
        (|fact| fact.acct = AccountId::new(9999), "has no origin"),
    ];
    for (lie, detail) in lies {
        let mut g = Gateway::with(starter());
        let mut fact = g.fact(PAYERS[0]);
        lie(&mut fact);
        g.publish(Body::Fact(fact));
        caught(&g.report(), FactsMatchLedger, detail);
    }
}

#[test]
fn a_fact_may_be_silent_on_what_is_new_unknown_or_already_said() {
    let (mut g, new) = (Gateway::with(starter()), AccountId::new(9000));
    g.ledger.accounts.insert(new, (g.now - seconds(3), OWNER));
    for acct in [new, AccountId::new(9999), OWNER] {
        g.publish(Body::Fact(Fact { acct, born: None, by: None, hub: false }));
    }
    g.review(Cause::GraphChange);
    assert_valid(&g.report_after(1000));
}

#[test]
fn a_reversed_debit_pays_a_debt_down_under_the_first_rules_alone() {
    for (rules, honest, lie) in
        [(None, Outcome::Carried, Outcome::Missed), (Some(Rules::Second), Outcome::Missed, Outcome::Carried)]
    {
        let mut g = Gateway::with(Register { grace: Some(1), ..starter() });
        g.spend("0.05");
        g.wait(300);
        g.settle();
        g.publish(Body::Register(Register { rules, ..Register::default() }.into()));
        let unpaid = g.hold(SELLER, "0.05");
        g.debit(unpaid);
        g.wait(100);
        g.repair(unpaid, "0.05", Discrepancy::MissingTransfer);
        g.wait(200);

        let (due, mut liar) = (g.due().unwrap(), g.clone());
        assert_eq!(due.outcome, honest);
        g.settle();
        assert_valid(&g.report());
        liar.pay_out(Settlement { outcome: lie, ..due });
        caught(&liar.report(), SettlementArithmetic, "outcome is");
    }
}
