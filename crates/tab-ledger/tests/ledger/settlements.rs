use tab_core::Bp;
use tab_core::words::Outcome::{Carried, Clean, Missed};
use tab_core::words::{Discrepancy, Tier};

use super::*;

#[test]
fn a_window_settles_once_and_an_idle_one_not_at_all() {
    let mut tab = Tab::open(Register::default());
    assert_eq!(tab.close(1), None);
    tab.spend("0.05");
    tab.credit(5000, "0.3", true);
    assert_eq!(tab.close(0), None);
    let settled = tab.close(40).unwrap();
    assert_eq!(
        [settled.credits, settled.debits, settled.net, settled.paid],
        ["0.3", "-0.05", "0.25", "0.25"].map(usdc)
    );
    assert_eq!((settled.n, settled.outcome, settled.ramp_from, settled.ramp_to), (2, Clean, Bp(1500), Bp(3000)));
    tab.credit(5000, "0.3", true);
    assert_eq!(tab.close(0), None);
    assert_eq!(tab.close(1).unwrap().n, 1);
    assert_eq!((tab.close(1), tab.book.balance()), (None, Usdc::ZERO));
}

#[test]
fn dust_and_deposits_move_no_ramp() {
    let mut tab = Tab::open(Register::default());
    for (amount, attested, paid, ramp) in [
        ("0.009999", true, "0", 1500),
        ("5", false, "5.009999", 1500),
        ("0.000001", true, "0", 3000),
        ("0.000001", true, "0", 3000),
    ] {
        tab.credit(5000, amount, attested);
        let settled = tab.close(1).unwrap();
        assert_eq!((settled.outcome, settled.paid, settled.ramp_to), (Clean, usdc(paid), Bp(ramp)), "{amount}");
        assert_eq!(tab.book.standing().graduated, ramp > 1500);
    }
}

#[test]
fn a_reversed_debit_is_no_activity() {
    let mut tab = Tab::open(Register::default());
    let hold = tab.hold("0.05");
    tab.publish(debit(hold, "0.05"));
    let why = Discrepancy::MissingTransfer;
    tab.publish(Body::Repair(Repair { cp: SELLER, amt: usdc("0.05"), tx: TX, why, hold: Some(hold) }));
    let settled = tab.close(1).unwrap();
    assert_eq!((settled.outcome, settled.credits, settled.n, settled.ramp_to), (Clean, usdc("0.05"), 2, Bp(1500)));
}

#[test]
fn carried_then_missed_then_repaid() {
    let mut tab = Tab::open(Register::default());
    tab.spend("0.25");
    assert_eq!(tab.close(1).map(|s| (s.outcome, s.interest, s.outstanding)), Some((Carried, usdc("0"), usdc("0.25"))));
    assert_eq!(tab.close(287), None);

    // A day at 12% on 0.25 is 82.19 millionths.
    let missed = tab.close(1).unwrap();
    assert_eq!((missed.outcome, missed.interest, missed.n, missed.ramp_to), (Missed, usdc("-0.000082"), 0, Bp(0)));
    assert_eq!((tab.book.ceiling(), tab.close(1000)), (Usdc::ZERO, None));

    tab.credit(5000, "0.1", false);
    assert_eq!(tab.close(1).map(|s| s.outcome), Some(Carried), "one sum is missed once");
    assert_eq!(tab.book.ceiling(), Usdc::ZERO);
    let owed = tab.book.outstanding();
    tab.credit(5000, "1", false);
    let repaid = tab.close(1).unwrap();
    assert_eq!((repaid.outcome, repaid.interest, Some(repaid.paid)), (Clean, Usdc::ZERO, usdc("1").checked_sub(owed)));
    assert_eq!(tab.book.ceiling(), usdc("0.25"));
}

#[test]
fn a_sum_that_is_paid_down_starts_a_new_one() {
    let mut tab = Tab::open(Register { grace: Some(3), ..Register::default() });
    tab.spend("0.05");
    tab.close(1);
    tab.spend("0.2");
    tab.credit(5000, "0.05", true);
    assert_eq!(tab.close(3).map(|s| s.outcome), Some(Carried));
    tab.credit(5000, "0.199999", true);
    assert_eq!(tab.close(2).map(|s| s.outcome), Some(Carried));
    assert_eq!(tab.close(1).map(|s| s.outcome), Some(Missed));
}

fn earner() -> Tab {
    let mut tab = Tab::open(Register::default());
    for payer in 5000..5003 {
        tab.funded(payer, 2);
        tab.credit(payer, "1", true);
    }
    tab.close(1);
    assert_eq!((tab.book.ceiling(), tab.book.published_ceiling().unwrap().inputs.tier), (usdc("0.9"), Tier::C));
    tab
}

#[test]
fn growth_is_held_until_a_clean_settlement() {
    let mut tab = earner();
    tab.spend("0.5");
    tab.credit(5000, "0.4", true);
    assert_eq!(tab.close(1).unwrap().outcome, Carried);
    let held = tab.book.published_ceiling().unwrap();
    assert_eq!((held.ceil, held.computed), (usdc("0.9"), Some(usdc("0.936"))));
    tab.credit(5001, "0.4", true);
    tab.close(1);
    assert_eq!(tab.book.ceiling(), usdc("1.71"));
}

#[test]
fn a_ceiling_shrinks_at_once() {
    let mut tab = earner();
    tab.funded(5000, 2000);
    assert_eq!(tab.review().ceil, usdc("0.48"), "a third is blocked, and the rest is concentrated");
    tab.close(287);
    assert_eq!(tab.book.ceiling(), usdc("0.48"));
    tab.close(1);
    assert_eq!(tab.book.ceiling(), usdc("0.25"), "the revenue has left the span");
}

#[test]
fn a_weight_is_published_when_its_reasons_change() {
    let (mut tab, mut weights) = (earner(), Weights::default());
    let first = weights.changes(&tab.score());
    first.iter().for_each(|weight| weights.record(weight));
    tab.credit(5000, "0.1", true);
    tab.close(1);
    assert_eq!((first.len(), weights.changes(&tab.score())), (3, vec![]));
    tab.credit(5000, "1", true);
    tab.close(1);
    assert_eq!(weights.changes(&tab.score()).iter().map(|weight| weight.bp).collect::<Vec<_>>(), [Bp(8000)]);
}

fn under(rules: Rules, terms: Register) -> Tab {
    Tab::open(Register { rules: Some(rules), ..terms })
}

fn reverse(tab: &mut Tab, amount: &str) {
    let (why, hold) = (Discrepancy::MissingTransfer, Some(HoldId::default()));
    tab.publish(Body::Repair(Repair { cp: SELLER, amt: usdc(amount), tx: TX, why, hold }));
}

#[test]
fn a_reversed_debit_repays_a_debt_only_under_the_first_rules() {
    for (rules, expected) in [(Rules::First, Carried), (Rules::Second, Missed)] {
        let mut tab = under(rules, Register { grace: Some(2), ..Register::default() });
        tab.spend("0.05");
        tab.close(1);
        tab.spend("0.05");
        reverse(&mut tab, "0.05");
        assert_eq!(tab.close(2).unwrap().outcome, expected);
    }
}

#[test]
fn a_debt_whose_own_debit_is_reversed_falls_due_no_more() {
    let mut tab = under(Rules::Second, Register { grace: Some(2), ..Register::default() });
    tab.spend("0.05");
    tab.close(1);
    reverse(&mut tab, "0.05");
    tab.spend("0.05");
    assert_eq!(tab.close(2).unwrap().outcome, Carried);
}

#[test]
fn a_lower_keep_frees_its_surplus_only_under_the_second_rules() {
    for (rules, expected) in [(Rules::First, None), (Rules::Second, Some(usdc("10")))] {
        let mut tab = under(rules, Register { keep: Some(usdc("50")), ..Register::default() });
        tab.credit(5000, "10", false);
        assert_eq!(tab.close(1).unwrap().paid, Usdc::ZERO);
        tab.register(Register { keep: Some(Usdc::ZERO), ..Register::default() });
        assert_eq!((tab.book.next_settlement(), tab.close(0)), (None, None), "one settlement in a window");
        assert_eq!(tab.close(1).map(|settlement| settlement.paid), expected);
        assert_eq!(tab.close(1), None);
    }
}

#[test]
fn a_book_never_goes_back_to_earlier_rules() {
    let mut tab = under(Rules::Second, Register::default());
    let back = tab.message(Body::Register(Register { rules: Some(Rules::First), ..Register::default() }.into()));
    assert!(matches!(tab.book.apply(&back), Err(BookError::Invalid(_))));
}
