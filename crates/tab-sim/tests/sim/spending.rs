use futures_util::future::join_all;

use super::*;

fn is_paid(told: &Told) -> bool {
    matches!(told, Told::Paid(_, amount) if *amount == usdc("0.05"))
}

#[test]
fn a_seller_that_never_settles_costs_nothing_in_the_end() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        let order = scene.order(Conduct::NeverSettles);
        assert_eq!(scene.rig.spend(order).await, Told::Fault(Code::OutcomeUnknown));
        assert_eq!(scene.state().await.available, usdc("0.20"));
        scene.pass(25).await;
        assert_eq!(scene.state().await.available, usdc("0.25"));
        assert_eq!(scene.rig.spend(order).await, Told::Fault(Code::NotPaid));
        assert_eq!(scene.rig.record().await.unwrap().outflows.len(), 0);
    });
}

#[test]
fn a_debit_on_a_sellers_false_word_is_reversed() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        assert!(is_paid(&scene.spend(Conduct::Pretends).await));
        scene.pass(38).await;
        assert_eq!(scene.state().await.balance, usdc("-0.05"), "its expiry has passed, but not the replicas' lag too");
        scene.pass(7).await;
        assert_eq!(scene.published("repair", &["why", "amt"]).await, ["missing_transfer 0.050000"]);
        assert_eq!(scene.state().await.balance, Usdc::ZERO);
    });
}

#[test]
fn a_transfer_seen_after_its_hold_lapsed_becomes_a_repair() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        scene.rig.set_pace(Duration::ZERO, Duration::from_secs(40));
        let order = scene.order(Conduct::SettlesLate);
        assert_eq!(scene.rig.spend(order).await, Told::Fault(Code::OutcomeUnknown));
        scene.pass(30).await;
        assert_eq!(scene.state().await.available, usdc("0.20"), "the hold has lapsed, and its headroom stays taken");
        scene.pass(25).await;
        assert!(is_paid(&scene.rig.spend(order).await));
        scene.rig.calm();
        assert_eq!(scene.published("repair", &["why", "amt"]).await, ["missing_debit -0.050000"]);
        assert_eq!(scene.published("debit", &[]).await.len(), 0);
    });
}

#[test]
fn two_gateways_keep_one_ceiling() {
    play(Setup { gateways: 2, ..Setup::default() }, TermsChange::default(), async |scene| {
        let told = join_all((0..200).map(|_| scene.spend(Conduct::Honest))).await;
        assert_eq!(told.iter().filter(|told| is_paid(told)).count(), 5);
        assert_eq!(told.iter().filter(|told| **told == Told::Refused).count(), 195);
    });
}
