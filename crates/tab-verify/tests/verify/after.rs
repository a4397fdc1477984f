//! Books that are published after: frames, seals in memos, late holds and lost tails.

use tab_core::words::Publish;
use tab_ledger::export::Stray;
use tab_ledger::{Body, Hold, Posted, Register, Seal, Topic};
use tab_verify::Check::*;

use crate::*;

fn sealing() -> Register {
    Register { publish: Some(Publish::After), floats: starter().floats, ..Register::default() }
}

fn sealed() -> Gateway {
    Gateway::with(Register { publish: Some(Publish::After), ..granted("1.00") })
}

fn accepting(g: &Gateway) -> Report {
    let mirror = g.ledger.mirror_at(g.consensus + seconds(700)).client();
    finish(tab_verify::verify_with_chain(&mirror, None, TOPICS, true, |_| {})).unwrap()
}

fn declare_lost(g: &mut Gateway, hold: Hold) {
    let stray = Stray { tx: hold.pay, at: g.now, amount: hold.amt, to: hold.cp };
    g.post(Topic::Settlements, Posted::lost(stray).unwrap());
}

#[test]
fn honest_frames_verify_in_any_order_and_however_often_they_come() {
    let mut g = sealed();
    let holds: Vec<_> = (0..60).map(|_| g.hold(SELLER, "0.001")).collect();
    g.earn(PAYERS[0], "0.50");
    for hold in holds {
        g.pay(hold);
        g.debit(hold);
    }
    let (mut again, before) = (g.lingering.split_at(7).1.to_vec(), g.ledger.posts.len());
    g.flush();
    let times: Vec<_> = g.ledger.posts[before..].iter().map(|post| post.at).collect();
    assert!(times.len() > 2);
    g.ledger.posts[before..].iter_mut().zip(times.into_iter().rev()).for_each(|(post, at)| post.at = at);
    g.lingering.append(&mut again);
    g.flush();

    let report = g.report_after(100);
    assert_valid(&report);
    assert_eq!((report.counts.holds, report.counts.debits, report.counts.credits), (60, 60, 1));
    assert!(report.pending.is_empty() && report.checks.contains(&PaymentCarriesSeal), "{report}");
}

#[test]
fn a_payment_may_wait_ten_minutes_for_its_hold_which_then_is_noted_as_late() {
    let mut g = sealed();
    g.spend("0.01");
    assert_pending(&g.report_after(599), TransferHasReceipt);
    caught(&g.report_after(601), TransferHasReceipt, "no hold or settlement names");
    g.consensus = g.consensus + seconds(900);
    g.flush();
    assert_valid(&g.report());
    assert!(g.report().notes.concat().contains("published late"), "{}", g.report());
}

#[test]
fn only_a_sealed_transfer_may_wait_and_only_once_a_register_says_after() {
    let mut g = sealed();
    g.send(FLOAT, STRANGER, "0.01", "");
    caught(&g.report(), TransferHasReceipt, "no hold or settlement names");

    let mut g = Gateway::with(starter());
    g.send(FLOAT, STRANGER, "0.01", &Seal([1; 32]).memo());
    g.register(sealing());
    caught(&g.report(), TransferHasReceipt, "no hold or settlement names");
}

#[test]
fn a_memo_must_be_the_whole_seal() {
    for spoil in
        [String::clear, |memo: &mut String| memo.replace_range(40..41, if &memo[40..41] == "A" { "B" } else { "A" })]
    {
        let mut g = sealed();
        let hold = g.hold(SELLER, "0.01");
        spoil(&mut g.pay(hold).memo);
        g.debit(hold);
        g.flush();
        caught(&g.report(), PaymentCarriesSeal, "memo is not its seal");
    }
}

#[test]
fn a_book_that_was_changed_before_a_payment_no_longer_gives_its_seal() {
    let mut g = sealed();
    g.register(Register { per_call: Some(usdc("0.02")), ..Register::default() });
    g.spend("0.01");
    g.flush();
    let terms = g.ledger.posts.iter_mut().find(|post| post.bytes.windows(7).any(|key| key == b"perCall")).unwrap();
    terms.bytes = String::from_utf8_lossy(&terms.bytes).replace("0.020000", "0.030000").into_bytes();
    caught(&g.report(), PaymentCarriesSeal, "changed at or after ceilings #1");

    let mut g = sealed();
    let first = g.hold(SELLER, "0.01");
    g.spend("0.01");
    g.lingering[0].0.body = Body::Hold(Hold { amt: usdc("0.02"), ..first });
    g.flush();
    caught(&g.report(), PaymentCarriesSeal, "memo is not its seal");
}

#[test]
fn a_book_moves_to_after_and_must_say_so_in_public_before_it_pays() {
    let mut g = Gateway::with(granted("1.00"));
    g.spend("0.01");
    g.register(sealing());
    g.spend("0.01");
    g.flush();
    assert_valid(&g.report_after(100));

    let mut late = g.clone();
    late.ledger.posts.iter_mut().rfind(|post| post.topic == Topic::Ceilings).unwrap().at = g.consensus + seconds(1);
    caught(&late.report_after(100), PaymentCarriesSeal, "before its book was sealed");

    g.publish(Body::Register(Register { publish: Some(Publish::Ahead), ..Register::default() }.into()));
    caught(&g.report(), TabSequence, "only from ahead to after");
}

#[test]
fn a_lost_tail_is_the_gateways_word_and_its_book_goes_on() {
    let mut g = sealed();
    let kept = g.state().clone();
    let lost = g.spend("0.01");
    g.lingering.clear();
    g.spend("0.02");
    g.flush();
    let (last, paid) = (g.state().book.last_i(), g.ledger.transactions[1].clone());
    caught_among_others(&g.report_after(700), TabSequence, "has not been published");

    *g.state() = kept;
    g.publish(Body::Register(Register { lost: Some(last), ..sealing() }.into()));
    declare_lost(&mut g, lost);
    g.spend("0.03");
    g.flush();
    caught(&g.report_after(700), TransferHasReceipt, "paid 0.02");
    declare_lost(&mut g, Hold { pay: paid.id.into(), ..lost });
    caught(&g.report_after(700), TransferHasReceipt, "paid 0.02");
    declare_lost(&mut g, Hold { pay: paid.id.into(), amt: usdc("0.02"), ..lost });

    let report = g.report_after(700);
    assert_eq!(
        (report.verdict, report.lost.len(), report.counts.lost_places),
        (Verdict::CouldNotCheck, 2, 4),
        "{report}"
    );
    assert_valid(&accepting(&g));
    assert_eq!(accepting(&g).counts.debits, 1);
}

#[test]
fn books_that_are_published_ahead_can_declare_nothing_lost() {
    let mut g = Gateway::with(starter());
    let stolen = g.draft(STRANGER, "0.01");
    g.pay(stolen);
    declare_lost(&mut g, stolen);
    caught_among_others(&accepting(&g), TopicChain, "lose no payment");
    caught_among_others(&accepting(&g), TransferHasReceipt, "no hold or settlement names");

    let mut g = Gateway::with(starter());
    g.publish(Body::Register(Register { lost: Some(9), ..Register::default() }.into()));
    caught(&accepting(&g), TabSequence, "can declare");
}

#[test]
fn a_fork_is_told_from_a_repeat_however_long_ago_its_place_passed() {
    let mut g = sealed();
    let first = g.spend("0.0001");
    let mut again = g.lingering.clone();
    (0..2100).for_each(|_| _ = g.spend("0.0001"));
    g.flush();
    g.lingering = again.clone();
    g.flush();
    assert_valid(&g.report());

    again[0].0.body = Body::Hold(Hold { amt: usdc("0.5"), ..first });
    g.lingering = again;
    g.flush();
    caught(&g.report(), TabSequence, "two different messages");
}

#[test]
fn a_frame_that_cannot_be_read_is_a_violation_and_a_later_one_is_not() {
    let mut g = sealed();
    g.spend("0.01");
    g.flush();
    let mut cut = g.clone();
    cut.ledger.posts.last_mut().unwrap().bytes.pop();
    caught(&cut.report(), TopicChain, "the frame is malformed");

    g.ledger.posts.last_mut().unwrap().bytes[0] = 3;
    let error = g.ledger.mirror_at(g.consensus).try_verify(TOPICS).unwrap_err();
    assert!(error.to_string().contains("upgrade"), "{error}");
}
