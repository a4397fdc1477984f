use std::collections::BTreeSet;

use tab_sim::Record;

use super::*;

const SEEDS: u64 = 200;

#[test]
fn every_seed_passes_and_every_fault_occurs() {
    let run_every_other = |first| (first..SEEDS).step_by(2).map(|seed| (seed, tab_sim::run(&World::new(seed))));
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let odd = scope.spawn(|| run_every_other(1).collect::<Vec<_>>());
        run_every_other(0).collect::<Vec<_>>().into_iter().chain(odd.join().unwrap()).collect()
    });
    for (seed, outcome) in &outcomes {
        assert_eq!(outcome.audit.failures, [], "replay it with `cargo run -p tab-sim -- {seed} --log debug`");
    }

    for (fault, _) in Fault::ALL {
        let seeds = outcomes.iter().filter(|(_, outcome)| outcome.struck.contains_key(fault)).count();
        assert!(seeds >= 5, "{fault:?} struck in only {seeds} seeds");
    }
    let records = || outcomes.iter().map(|(_, outcome)| &outcome.audit.record);
    let words: BTreeSet<_> = records()
        .flat_map(|record| &record.messages)
        .flat_map(|entry| ["t", "why", "outcome", "rule", "bind"].map(|key| entry.text(key)))
        .collect();
    let expected = "hold debit credit refused repair weight fact ceiling settlement register missing_debit \
        missing_transfer clean carried missed computed unrated allowance TAB_FROZEN PER_CALL_CAP CONTROL_CLUSTER \
        SELLER_NOT_ALLOWLISTED WINDOW_CAP CEILING_EXCEEDED";
    assert_eq!(expected.split(' ').filter(|word| !words.contains(word)).collect::<Vec<_>>(), [""; 0]);
    let on_base = |kind, why| {
        let is_it = |entry: &Entry| entry.text("tx").starts_with("0x") && entry.text("why") == why;
        records().any(|record| record.all(kind).any(is_it))
    };
    assert!(on_base("debit", "") && on_base("repair", "missing_debit") && on_base("repair", "missing_transfer"));
    // What became of each `upto` hold: its receipts, whether they come to its most, and whether its transfer is tied.
    let ends = records().flat_map(|record| {
        record.all("hold").filter(|hold| hold.json["upto"] == true).map(|hold| {
            let book = record.books[hold.text("tab")].iter().filter(|entry| entry.text("tx") == hold.text("pay"));
            let kinds: Vec<_> = book.clone().map(|entry| entry.json.get("why").unwrap_or(&entry.json["t"])).collect();
            let is_most = book.map(|entry| entry.number("amt")).sum::<i64>() == -hold.number("amt");
            serde_json::json!([kinds, is_most, !record.untied.contains(hold.text("pay"))]).to_string()
        })
    });
    let ends: BTreeSet<_> = ends.collect();
    for end in [
        r#"[[],false,true]"#,
        r#"[["debit"],false,true]"#,
        r#"[["debit"],true,true]"#,
        r#"[["missing_debit"],false,true]"#,
        r#"[["missing_debit"],true,false]"#,
    ] {
        assert!(ends.contains(end), "no upto hold ends as {end}: {ends:?}");
    }
    assert!(records().filter(|record| !record.lost.is_empty()).count() >= 3, "few restores lose a payment");
    let has = |record: &Record, key| record.all("register").any(|register| register.json.get(key).is_some());
    assert!(records().filter(|record| has(record, "lost")).count() >= 3, "few lost stores leave a gap");
    let moves = |book: &&Vec<Entry>| {
        book[0].text("publish").is_empty() && book.iter().any(|entry| entry.text("publish") == "after")
    };
    assert!(records().flat_map(|record| record.books.values()).filter(moves).count() >= 5, "few books move to after");
    assert!(records().any(|record| record.messages.len() > record.books.values().flatten().count()), "no repeat");
    let is_reordered = |book: &Vec<Entry>| !book.is_sorted_by_key(|entry| entry.at);
    assert!(records().flat_map(|record| record.books.values()).any(is_reordered));
}

#[test]
fn a_lost_upto_payment_verifies_though_a_new_block_changes_its_amount() {
    let outcome = tab_sim::run(&World::new(2431));
    let is_that_case = outcome.struck.contains_key(&Fault::Reorganisation) && !outcome.audit.record.lost.is_empty();
    assert!(is_that_case, "the seeds have changed; find another in which this happens");
    assert_eq!(outcome.audit.failures, []);
}

#[test]
fn a_seed_gives_the_same_messages_every_time() {
    let run = |seed| tab_sim::run(&World::new(seed)).audit.record;
    let first: Vec<_> = (0..5).map(run).collect();
    assert!(first.iter().any(|record| record.all("debit").next().is_some()));
    assert_eq!(first, (0..5).map(run).collect::<Vec<_>>());
    assert_ne!(first[0], first[1]);
}

#[test]
fn the_audit_finds_money_that_left_with_no_receipt() {
    let world = World::new(1);
    let audit = world.run(async {
        let rig = Rig::new(&world, Setup::default()).await?;
        rig.open(rig.teller.account(Usdc::ZERO).await?.account, TermsChange::default()).await?;
        rig.teller.transfer(rig.float(), FAUCET, usdc("0.01"), "").await?;
        rig.audit().await
    });
    let checks: Vec<_> = audit.unwrap().failures.into_iter().map(|failure| failure.check).collect();
    assert_eq!(checks, ["verifier", "float_equals_books", "announced_first"]);
}
