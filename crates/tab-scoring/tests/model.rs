//! The model, as tables.
#![cfg(test)]

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tab_core::words::Reason::*;
use tab_core::words::{Reason, Tier};
use tab_core::{AccountId, Address, Bp, Timestamp, Usdc};
use tab_scoring::{Fact, Flow, Graph, Inputs, Row, Score, Standing};

const WEEK: u64 = 7 * 86_400;
const NOW: Timestamp = Timestamp::from_secs(10 * WEEK);
const TAB: u64 = 2004;
const EXCHANGE: u64 = 1500;

fn id(num: u64) -> AccountId {
    AccountId::new(num)
}

fn usdc(text: &str) -> Usdc {
    text.parse().unwrap()
}

fn fact(acct: u64, by: u64) -> Fact {
    Fact { acct: id(acct), born: Some(Timestamp::EPOCH), by: Some(id(by)), hub: by == EXCHANGE }
}

/// exchange → 2000 → … → 2004 (the tab) → … → 2008, with side branches, and strangers from 4000 on.
fn graph() -> Graph {
    let line = (2001..=2008).map(|acct| (acct, acct - 1));
    let others = [(2000, EXCHANGE), (3003, 2003), (3002, 2002), (3000, 2000), (4000, EXCHANGE), (4001, 2), (4002, 2)];
    let mut graph: Graph = line.chain(others).map(|(acct, by)| fact(acct, by)).collect();
    graph.learn(Fact { born: Some(Timestamp::from_secs(9 * WEEK + 1)), ..fact(5000, 2) });
    graph.learn(Fact { born: Some(Timestamp::from_secs(9 * WEEK)), ..fact(5001, 2) });
    graph.learn(Fact { by: None, ..fact(5002, 2) });
    graph
}

fn flow(attested: &str, unattested: &str, paid: &str) -> Flow {
    Flow { attested: usdc(attested), unattested: usdc(unattested), paid: usdc(paid) }
}

/// The payer's rows, beside two strangers who pay 1.50 each.
fn rows(payer: u64, theirs: Flow, sole: bool) -> Vec<Row> {
    let payer = Address::from(id(payer));
    let beside = [4001, 4002].map(|num| (id(num).into(), flow("1.5", "0", "0")));
    let flows: BTreeMap<_, _> = beside.into_iter().chain([(payer, theirs)]).collect();
    let score = Score::weigh(id(TAB), &graph(), &flows, |who| sole && who == payer, NOW);
    score.rows.into_iter().filter(|row| row.payer == payer).collect()
}

#[test]
fn each_reason_gives_its_weight() {
    let one = flow("1", "0", "0");
    let table: &[(_, _, _, _, &[Reason], _)] = &[
        ("a stranger from the same hub", 4000, one, false, &[Independent], 10_000),
        ("the tab itself", TAB, one, false, &[FundedByAgent, CommonFunder, SharedFundingRoot], 0),
        ("3 hops down", 2007, one, false, &[FundedByAgent], 0),
        ("4 hops down", 2008, one, false, &[Independent], 10_000),
        ("a sibling", 3003, one, false, &[CommonFunder, SharedFundingRoot], 0),
        ("3 hops up", 2001, one, false, &[CommonFunder], 0),
        ("4 hops up", 2000, one, false, &[Independent], 10_000),
        ("pays nobody else", 4000, one, true, &[SoleCounterparty], 0),
        ("a cousin", 3002, one, false, &[SharedFundingRoot], 7000),
        ("a cousin too far", 3000, one, false, &[Independent], 10_000),
        ("a second under a week", 5000, one, false, &[YoungAccount], 6000),
        ("a week old", 5001, one, false, &[Independent], 10_000),
        ("exactly 40%", 4000, flow("2", "0", "0"), false, &[Independent], 10_000),
        ("over 40%", 4000, flow("2.000001", "0", "0"), false, &[Concentrated], 8000),
        ("a blocked payer is not concentrated", 2007, flow("90", "0", "0"), false, &[FundedByAgent], 0),
        ("under a quarter back", 4000, flow("1", "0", "0.249999"), false, &[Independent], 10_000),
        ("a quarter back", 4000, flow("1", "0", "0.25"), false, &[ReciprocalFlow], 5000),
        ("no funder seen", 5002, one, false, &[UnverifiedFunding], 5000),
        ("a deposit", 4000, flow("0", "1", "0"), false, &[Unattested], 6000),
        (
            "everything at once",
            9999,
            flow("0", "9", "9"),
            false,
            &[YoungAccount, Concentrated, ReciprocalFlow, UnverifiedFunding, Unattested],
            720,
        ),
    ];
    for (name, payer, flow, sole, why, weight) in table {
        let rows = rows(*payer, *flow, *sole);
        assert_eq!((rows.len(), rows[0].why.as_slice(), rows[0].weight()), (1, *why, Bp(*weight)), "{name}");
    }
}

#[test]
fn a_payers_two_rows_share_its_concentration_and_are_truncated_apart() {
    let score = Score { rows: rows(4000, flow("1.500001", "1.500001", "0"), false) };
    assert_eq!(score.rows.iter().map(Row::weight).collect::<Vec<_>>(), [Bp(8000), Bp(4800)]);
    assert_eq!((score.revenue(true), score.revenue(false), score.rows[0].share), (usdc("1.2"), usdc("0.72"), Bp(5000)));
}

#[test]
fn the_cluster_and_the_root() {
    let graph = graph();
    let inside: Vec<u64> = (1000..6000).filter(|other| graph.in_cluster(id(TAB), id(*other))).collect();
    assert_eq!(inside, [2001, 2002, 2003, 2004, 2005, 2006, 2007, 3003]);
    assert!(!graph.in_cluster(id(4000), id(2000)) && !graph.in_cluster(id(4001), id(4002)), "hubs prove no link");
    assert_eq!([TAB, 4001, 5002, 9999].map(|n| graph.root(id(n))), [Some(id(2000)), Some(id(4001)), None, None]);

    let long: Graph = (1001..1100).map(|acct| fact(acct, acct - 1)).collect();
    assert_eq!((long.root(id(1032)), long.root(id(1033))), (Some(id(1001)), None));
    let looped: Graph = [fact(2000, 2001), fact(2001, 2000)].into_iter().collect();
    assert_eq!(looped.root(id(2000)), None);
}

#[test]
fn silence_erases_nothing() {
    let mut graph = graph();
    graph.learn(Fact { acct: id(2000), born: None, by: None, hub: false });
    assert_eq!(graph.fact(id(2000)), Some(&fact(2000, EXCHANGE)));
}

#[test]
fn each_tier_edge() {
    let tier = |revenue: &str, payers: u64, streak, defaulted| {
        let row = |n: u64, revenue| Row { payer: id(n).into(), attested: true, revenue, share: Bp(0), why: vec![] };
        let mut rows: Vec<Row> = (0..payers).map(|n| row(n, Usdc::ZERO)).collect();
        rows.push(Row { attested: false, ..row(98, usdc(revenue)) });
        rows.push(Row { why: vec![CommonFunder], ..row(99, usdc("1000")) });
        Inputs::new(&Score { rows }, Standing { streak, defaulted, ..Standing::default() }, Usdc::ZERO).tier
    };
    for (reached, below, revenue, short, payers, streak) in [
        (Tier::C, Tier::Unrated, "0.1", "0.099999", 1, 1),
        (Tier::B, Tier::C, "1", "0.999999", 3, 4),
        (Tier::A, Tier::B, "5", "4.999999", 5, 10),
    ] {
        assert_eq!(tier(revenue, payers, streak, false), reached);
        assert_eq!(tier(short, payers, streak, false), below);
        assert_eq!(tier(revenue, payers - 1, streak, false), below);
        assert_eq!(tier(revenue, payers, streak - 1, false), below);
        assert_eq!(tier(revenue, payers, streak, true), Tier::Unrated);
    }
}

#[test]
fn ceilings_match_the_worked_cases() {
    let cases: Value = serde_json::from_str(include_str!("ceilings.json")).unwrap();
    for case in cases["cases"].as_array().unwrap() {
        let inputs: Inputs = serde_json::from_value(case["inputs"].clone()).unwrap();
        let (ceiling, binding) = inputs.ceiling();
        let terms = tab_scoring::model::terms(inputs.tier);
        assert_eq!((inputs.mult, inputs.cap), (terms.multiple, terms.hard_cap.max(inputs.floor)), "{}", case["name"]);
        assert_eq!(
            json!([ceiling, binding, inputs.hash().unwrap()]),
            json!([case["computed"], case["bind"], case["hash"]])
        );
    }
}
