//! A gateway whose weights or ceilings are not the model's, and `tab verify ceiling`.

use serde_json::{Value, json};
use tab_core::words::{Binding, Cause, Reason, Tier};
use tab_core::{Bp, canonical};
use tab_ledger::{Body, Ceiling, Topic, Weight};
use tab_scoring::Inputs;
use tab_verify::Check::*;
use tab_verify::Error;

use crate::*;

/// A tab that has just settled clean, and whose ceiling is about to grow to 0.90.
fn about_to_grow() -> Gateway {
    let mut g = Gateway::with_revenue();
    let due = g.due().unwrap();
    g.pay_out(due);
    g
}

fn ceilings_only(mirror: StandIn) -> Result<Report, Error> {
    finish(tab_verify::verify_ceilings(&mirror.client(), TOPICS.ceilings, |_| {}))
}

fn ceilings_of(g: &Gateway) -> Report {
    ceilings_only(g.ledger.mirror_at(g.consensus)).unwrap()
}

#[test]
fn a_ceiling_must_follow_from_its_inputs() {
    let lies: [(fn(&mut Ceiling), _); 5] = [
        (|c| c.ceil = usdc("2.00"), "it says 2.000000, and its inputs give 0.900000"),
        (|c| (c.ceil, c.computed) = (usdc("2.00"), Some(c.ceil)), "above the 0.900000"),
        (|c| (c.ceil, c.computed) = (usdc("0.10"), Some(c.ceil)), "should be 0.250000"),
        (|c| c.bind = Binding::HardCap, "bind is hard_cap"),
        (|c| c.hash.truncate(12), "its hash"),
    ];
    for (lie, detail) in lies {
        let mut g = about_to_grow();
        g.publish_weights();
        let mut ceiling = g.ceiling(Cause::CleanSettlement);
        lie(&mut ceiling);
        g.publish(Body::Ceiling(ceiling));
        caught(&g.report(), CeilingRecomputed, detail);
    }
}

#[test]
fn invented_inputs_are_caught_though_their_number_and_hash_are_right() {
    let lies: [(fn(&mut Inputs), _); 4] = [
        (|i| (i.rev, i.rev_att) = (usdc("6.00"), usdc("6.00")), r#"rev is "6.000000" and should be "3.000000""#),
        (|i| (i.tier, i.mult, i.cap) = (Tier::A, Bp(30_000), usdc("100")), "tier is"),
        (|i| i.ramp = Bp::WHOLE, "ramp is"),
        (|i| i.floor = usdc("1.50"), "floor is"),
    ];
    for (lie, detail) in lies {
        let mut g = about_to_grow();
        g.publish_weights();
        let mut inputs = g.ceiling(Cause::CleanSettlement).inputs;
        lie(&mut inputs);
        let ceiling = g.state().book.next_ceiling(inputs, true, Cause::CleanSettlement).unwrap();
        g.publish(Body::Ceiling(ceiling));
        assert_valid(&ceilings_of(&g));
        caught(&g.report(), InputsFollowReceipts, detail);
    }
}

#[test]
fn growth_may_be_held_back_and_then_waits_for_the_next_clean_settlement() {
    let mut g = about_to_grow();
    g.publish_weights();
    let grown = g.ceiling(Cause::CleanSettlement);
    g.publish(Body::Ceiling(Ceiling { ceil: usdc("0.25"), computed: Some(grown.ceil), ..grown.clone() }));
    assert_valid(&g.report());
    assert!(ceilings_of(&g).to_string().contains("published 0.2500  recomputed 0.9000  hash matches"));

    g.publish(Body::Ceiling(grown));
    caught(&g.report(), GrowthWaits, "should stay at 0.250000");
}

#[test]
fn a_weight_must_follow_from_its_reasons_and_they_from_the_book() {
    let lies: [(fn(&mut Weight), _); 6] = [
        (|w| w.bp = Bp(9000), "bp is 9000 and should be 10000"),
        (|w| w.block = true, "block is true"),
        (|w| (w.why, w.bp) = (vec![Reason::YoungAccount], Bp(6000)), "why is"),
        (|w| w.rev = usdc("9.00"), "rev is"),
        (|w| w.cp = STRANGER.into(), "no such revenue"),
        (|w| w.att = false, "no such revenue"),
    ];
    for (lie, detail) in lies {
        let mut g = about_to_grow();
        let mut weight = g.weights().remove(0);
        lie(&mut weight);
        g.publish(Body::Weight(weight));
        caught(&g.report(), WeightFollowsReasons, detail);
    }
}

#[test]
fn a_wash_trader_cannot_be_weighed_as_independent() {
    let mut g = Gateway::with(starter());
    g.earn(OWNER, "1.00");
    g.wait(300);
    let weight = Weight { why: vec![Reason::Independent], bp: Bp::WHOLE, block: false, ..g.weights().remove(0) };
    g.publish(Body::Weight(weight));
    caught(&g.report(), WeightFollowsReasons, r#"should be ["COMMON_FUNDER"]"#);
}

#[test]
fn a_wrong_share_is_pending_only_while_its_review_may_go_on() {
    let mut g = about_to_grow();
    let weight = Weight { share: Bp(1), ..g.weights().remove(0) };
    g.publish(Body::Weight(weight));
    assert_pending(&g.report(), WeightFollowsReasons);
    caught(&g.report_after(600), WeightFollowsReasons, "share is 1 and should be 3333");
    g.review(Cause::CleanSettlement);
    caught(&g.report(), WeightFollowsReasons, "share is 1");
}

#[test]
fn a_share_can_rest_on_a_later_weight_that_was_lost_with_the_database() {
    let mut g = about_to_grow();
    // Of three equal payers, one that comes later was blocked.
    let weight = Weight { share: Bp(5000), ..g.weights().remove(0) };
    g.publish(Body::Weight(weight));
    assert_valid(&g.report_after(600));

    let mut whole = g.clone();
    whole.review(Cause::CleanSettlement);
    caught(&whole.report(), WeightFollowsReasons, "share is 5000");

    g.wait(1);
    g.review(Cause::CleanSettlement);
    assert_valid(&g.report());
}

#[test]
fn weights_come_before_the_ceiling_that_uses_them() {
    let mut g = about_to_grow();
    let ceiling = g.ceiling(Cause::CleanSettlement);
    g.publish(Body::Ceiling(ceiling));
    caught(&g.report(), WeightFollowsReasons, "must be published first");
}

#[test]
fn another_model_is_never_called_valid() {
    let mut g = Gateway::with(starter());
    let ceiling = Ceiling { model: "tab-v4".to_owned(), ceil: usdc("50"), ..g.ceiling(Cause::GraphChange) };
    g.publish(Body::Ceiling(ceiling));
    let report = g.report();
    assert_eq!(report.verdict, Verdict::CouldNotCheck);
    assert!(report.to_string().contains(r#"its model is "tab-v4""#), "{report}");
}

/// A ceiling with no `i`, `ts`, `tok` or `def`, and this many digits of its hash.
fn foreign(ceil: &str, digits: usize) -> Value {
    let inputs = json!({
        "rev": "2.000000", "tier": "B", "mult": 20000, "ramp": 4500, "cap": "20.000000", "floor": "0.250000",
    });
    let hash = &canonical::hash(&inputs).unwrap()[..digits];
    json!({"v": 1, "t": "ceiling", "tab": "0.0.77", "w": 5, "ceil": ceil, "inputs": inputs, "hash": hash})
}

fn topic_of(messages: &[Value]) -> Gateway {
    let mut g = Gateway::new();
    messages.iter().for_each(|message| g.post(Topic::Ceilings, message.to_string()));
    g
}

#[test]
fn ceilings_of_other_gateways_are_recomputed_line_by_line() {
    let g = topic_of(&[foreign("1.800000", 8), json!({"t": "weight"}), foreign("1.800000", 64)]);
    let report = ceilings_of(&g);
    assert_valid(&report);
    let lines: Vec<_> = report.to_string().lines().take(2).map(str::to_owned).collect();
    assert_eq!(
        lines,
        [1, 3].map(|n| format!("#{n}      tab 0.0.77  published 1.8000  recomputed 1.8000  hash matches"))
    );

    let mut open = g.ledger.mirror_at(g.consensus);
    open.open_topic = Some(TOPICS.ceilings);
    assert!(ceilings_only(open).unwrap().to_string().contains("Note: topic 0.0.7002 has no single submit key"));
}

#[test]
fn a_wrong_number_or_hash_on_another_gateways_topic_is_caught() {
    let with = |key: &str, value: Value| {
        let mut message = foreign("1.800000", 8);
        message[key] = value;
        message
    };
    for (message, detail) in [
        (foreign("1.800001", 8), "its inputs give 1.800000"),
        (foreign("1.800000", 7), "its hash"),
        (with("hash", "00000000".into()), "its hash"),
        (with("inputs", json!({})), "malformed"),
    ] {
        caught(&ceilings_of(&topic_of(&[message])), CeilingRecomputed, detail);
    }
    let newer = topic_of(&[with("v", 2.into())]);
    assert!(matches!(ceilings_only(newer.ledger.mirror_at(newer.consensus)), Err(Error::Newer { .. })));
}
