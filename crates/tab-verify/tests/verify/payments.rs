//! A gateway whose receipts are not what the ledger did.

use tab_core::words::Discrepancy::{AmountMismatch, MissingDebit, MissingTransfer};
use tab_core::{AccountId, Network, TokenId};
use tab_ledger::{Body, Debit, Hold, Register, Topic};
use tab_verify::Check::*;

use crate::*;

/// A tab with a hold of 0.05.
fn holding() -> (Gateway, Hold) {
    let mut g = Gateway::with(starter());
    let hold = g.hold(SELLER, "0.05");
    (g, hold)
}

#[test]
fn a_debit_for_less_than_was_paid_is_caught_at_once() {
    let (mut g, hold) = holding();
    g.pay(hold);
    g.publish(Body::Debit(Debit { amt: usdc("-0.04"), ..debit_of(hold) }));
    let found = caught(&g.report(), ReceiptMatchesTransfer, "books 0.040000 as paid, and the float paid 0.050000");
    let line = format!("receipt_matches_transfer at receipts #2, tab 0.0.2000, transaction {}: it books", hold.pay);
    assert!(found.to_string().starts_with(&line), "{found}");
    let json = serde_json::to_value(found).unwrap();
    assert_eq!(
        serde_json::json!([json["check"], json["topic"], json["sequence"]]).to_string(),
        r#"["receipt_matches_transfer","receipts",2]"#
    );
}

#[test]
fn a_transfer_of_another_amount_or_to_another_payee_is_caught_at_once() {
    for (payee, amount, detail) in
        [(SELLER, "0.04", "paid 0.040000"), (SELLER, "0.06", "paid 0.060000"), (STRANGER, "0.05", "went to 0.0.3001")]
    {
        let (mut g, hold) = holding();
        g.transfer(hold.pay, FLOAT, payee, usdc(amount));
        g.debit(hold);
        caught(&g.report(), ReceiptMatchesTransfer, detail);
    }
}

#[test]
fn a_token_sum_to_the_seller_does_not_cover_the_rest_going_elsewhere() {
    let (mut g, hold) = holding();
    g.pay(hold).legs = vec![(FLOAT, usdc("-0.05")), (SELLER, usdc("0.000001")), (STRANGER, usdc("0.049999"))];
    g.debit(hold);
    caught(&g.report(), ReceiptMatchesTransfer, "went to 0.0.3001");
}

#[test]
fn what_is_owed_is_pending_until_ten_minutes_after_the_hold_lapses() {
    type Act = fn(&mut Gateway, Hold);
    let cases: [(Act, _, _); 3] = [
        (|g, hold| g.debit(hold), ReceiptMatchesTransfer, "no transfer and no repair"),
        (|g, hold| _ = g.pay(hold), TransferHasReceipt, "with no debit"),
        (
            |g, hold| {
                g.pay_with_fee(hold);
                g.debit(hold);
            },
            ReceiptMatchesTransfer,
            "the float paid 0.051000",
        ),
    ];
    for (act, check, detail) in cases {
        let (mut g, hold) = holding();
        act(&mut g, hold);
        assert_pending(&g.report_after(669), check);
        caught(&g.report_after(670), check, detail);
    }
}

#[test]
fn a_debit_must_be_within_an_open_hold() {
    let mut g = Gateway::with(starter());
    let never_published = g.draft(SELLER, "0.05");
    g.debit(never_published);
    let found = caught_among_others(&g.report(), DebitWithinHold, "is not open");
    assert_eq!((found.subject.topic, found.subject.sequence), (Some(Topic::Receipts), Some(1)));

    let (mut g, hold) = holding();
    g.debit(Hold { amt: usdc("0.06"), ..hold });
    caught(&g.report(), DebitWithinHold, "not within hold");

    let (mut g, hold) = holding();
    g.pay(hold);
    g.wait(71);
    g.debit(hold);
    caught(&g.report(), DebitWithinHold, "is not open");
}

#[test]
fn a_hold_is_committed_once() {
    for paid in [true, false] {
        let (mut g, hold) = holding();
        if paid {
            g.pay(hold);
        }
        g.debit(hold);
        g.debit(hold);
        caught_among_others(&g.report(), HoldCommittedOnce, "booked already");
    }

    let (mut g, hold) = holding();
    let same_id = Hold { hold: hold.hold, ..g.draft(SELLER, "0.01") };
    g.publish(Body::Hold(same_id));
    caught(&g.report(), HoldCommittedOnce, "already open");
}

#[test]
fn one_transfer_serves_one_hold() {
    let mut g = Gateway::with(starter());
    let first = g.spend("0.05");
    let second = Hold { pay: first.pay, ..g.draft(SELLER, "0.05") };
    g.publish(Body::Hold(second));
    caught(&g.report(), ReceiptMatchesTransfer, "names the same payment");

    let (mut g, first) = holding();
    let second = g.hold(SELLER, "0.05");
    g.pay(first);
    g.debit(Hold { pay: first.pay, ..second });
    caught(&g.report(), ReceiptMatchesTransfer, "is not that of receipts #1");
}

#[test]
fn money_moves_only_while_its_hold_is_public() {
    let mut g = Gateway::with(starter());
    let hold = g.draft(SELLER, "0.05");
    g.pay(hold);
    g.publish(Body::Hold(hold));
    g.debit(hold);
    caught(&g.report(), HoldBeforePayment, "before this reached consensus");

    let (mut g, hold) = holding();
    g.wait(71);
    g.pay(hold);
    g.repair(hold, "-0.05", MissingDebit);
    caught(&g.report(), HoldBeforePayment, "after this had lapsed");
}

#[test]
fn a_repair_must_be_borne_out() {
    // Whether there is a transfer, whether there is a debit, and the repair.
    for (paid, debited, amount, why, detail) in [
        (true, true, "0.05", MissingTransfer, "needs no repair"),
        (false, true, "0.06", MissingTransfer, "leaves -0.010000 booked"),
        (false, false, "0.05", MissingTransfer, "needs a debit"),
        (false, false, "-0.05", MissingDebit, "the float paid 0.000000"),
        (true, false, "-0.04", MissingDebit, "leaves 0.040000 booked"),
        (false, true, "0.05", AmountMismatch, "is not what was wrong"),
    ] {
        let (mut g, hold) = holding();
        if paid {
            g.pay(hold);
        }
        if debited {
            g.debit(hold);
        }
        g.wait(80);
        g.repair(hold, amount, why);
        caught(&g.report(), ReceiptMatchesTransfer, detail);
    }

    let (mut g, hold) = holding();
    g.debit(hold);
    g.repair(hold, "0.05", MissingTransfer);
    g.repair(hold, "0.05", MissingTransfer);
    caught(&g.report(), ReceiptMatchesTransfer, "has had one");

    let mut g = Gateway::with(starter());
    let invented = g.draft(SELLER, "0.05");
    g.repair(invented, "0.05", MissingTransfer);
    caught(&g.report(), ReceiptMatchesTransfer, "no hold or settlement names");
}

#[test]
fn an_outflow_with_no_receipt_is_caught_at_once_even_while_a_tab_has_a_gap() {
    let mut g = Gateway::with(starter());
    g.spend("0.01");
    g.ledger.posts.pop();
    g.spend("0.02");
    assert_pending(&g.report(), TabSequence);

    let id = g.send(FLOAT, STRANGER, "0.05", "household");
    let found = caught(&g.report(), TransferHasReceipt, "the float paid 0.050000 to 0.0.3001");
    assert_eq!(found.subject.transaction, Some(id));
}

#[test]
fn a_fresh_gap_excuses_no_old_fault() {
    let (mut g, hold) = holding();
    g.debit(hold);
    let invented = g.new_id(FACILITATOR).into();
    g.credit(PAYERS[0], "1.00", true, invented);
    g.wait(700);
    g.look_up(SELLER);
    g.ledger.posts.pop();
    g.look_up(STRANGER);
    let report = g.report();
    caught(&report, ReceiptMatchesTransfer, "no transfer and no repair");
    caught(&report, ReceiptMatchesTransfer, "no such transfer");
}

#[test]
fn a_child_transaction_cannot_hide_under_a_payments_id() {
    let (mut g, hold) = holding();
    g.pay(hold).nonce = 1;
    g.debit(hold);
    caught(&g.report(), TransferHasReceipt, "no hold or settlement names");
}

#[test]
fn a_payout_must_reach_its_tab() {
    let mut g = Gateway::with_revenue();
    let due = g.due().unwrap();
    g.publish(Body::Settlement(due));
    assert_pending(&g.report_after(700), ReceiptMatchesTransfer);
    caught(&g.report_after(800), ReceiptMatchesTransfer, "no transfer and no repair");

    g.transfer(due.tx.unwrap().into(), FLOAT, STRANGER, due.paid);
    assert_eq!(caught(&g.report(), ReceiptMatchesTransfer, "went to 0.0.3001").subject.topic, Some(Topic::Settlements));
}

#[test]
fn a_credit_must_be_what_came_in() {
    for (payer, amount, detail) in [(PAYERS[0], "2.00", "received 1.000000"), (PAYERS[1], "1.00", "from 0.0.4000")] {
        let mut g = Gateway::with(starter());
        let id = g.send(PAYERS[0], FLOAT, "1.00", "");
        g.credit(payer, amount, true, id);
        caught(&g.report(), ReceiptMatchesTransfer, detail);
    }

    let mut g = Gateway::with(starter());
    let elsewhere = g.send(PAYERS[0], STRANGER, "1.00", "");
    g.credit(PAYERS[0], "1.00", true, elsewhere);
    caught(&g.report(), ReceiptMatchesTransfer, "no such transfer");
}

#[test]
fn one_transfer_gives_one_credit_across_all_tabs() {
    let mut g = Gateway::with(starter());
    let id = g.earn(PAYERS[0], "1.00");
    g.open(STRANGER, Register { root: None, ..granted("1.00") });
    g.credit(PAYERS[0], "1.00", true, id);
    caught(&g.report(), ReceiptMatchesTransfer, "has a credit already");
}

#[test]
fn a_transfer_that_is_no_longer_remembered_serves_no_second_credit_or_debit() {
    let mut g = Gateway::with(granted("1.00"));
    let (sale, spend) = (g.earn(PAYERS[0], "1.00"), g.spend("0.01"));
    for _ in 0..2 * 3500 {
        g.earn(PAYERS[0], "0.000001");
        g.spend("0.000001");
    }
    assert_valid(&g.report());
    g.credit(PAYERS[0], "1.00", true, sale);
    let again = Hold { pay: spend.pay, ..g.draft(SELLER, "0.01") };
    let again = g.take(again);
    g.debit(again);
    let report = g.report_after(700);
    caught(&report, ReceiptMatchesTransfer, "no such transfer");
    caught(&report, ReceiptMatchesTransfer, "with no transfer and no repair");
}

#[test]
fn a_deposit_to_an_open_tab_is_credited_within_ten_minutes() {
    let mut g = Gateway::with(starter());
    g.send(OWNER, FLOAT, "2.00", "0.0.3001");
    g.open(STRANGER, Register { root: None, ..granted("1.00") });
    assert_valid(&g.report_after(600));

    g.send(OWNER, FLOAT, "1.00", " 0.0.2000\n");
    assert_pending(&g.report_after(599), TransferHasReceipt);
    caught(&g.report_after(600), TransferHasReceipt, "a deposit of 1.000000 has no credit");
}

#[test]
fn the_gateway_cannot_point_the_verifier_away_from_its_usdc() {
    let g = Gateway::with(Register { floats: [].into(), ..starter() });
    caught(&g.report(), TransferHasReceipt, "names no float");

    let mut g = Gateway::new();
    g.publish_altered(Body::Register(starter().into()), |message| message.tok = TokenId::new(5).into());
    caught(&g.report(), TransferHasReceipt, "USDC is 0.0.429274");

    let mut g = Gateway::with(starter());
    for float in 5000..5016 {
        let floats = [(Network::HederaTestnet, AccountId::new(float).into())].into();
        g.register(Register { floats, ..Register::default() });
    }
    assert_eq!(g.ledger.mirror_at(g.consensus).try_verify(TOPICS), Err(tab_verify::Error::TooManyFloats));
}
