use tab_core::words::Publish;
use tab_core::{Address, EvmAddress};
use tab_localnet::NodeFault;
use tab_verify::Verdict;

use super::*;

const ON_BASE: Address = Address::Evm(EvmAddress([1; 20]));
const CONSENSUS: Duration = Duration::from_secs(3);

fn after() -> Setup {
    Setup { publish: Publish::After, has_publisher: true, base_depth: Some(4), window: 300, ..Setup::default() }
}

fn terms() -> TermsChange {
    TermsChange { floor: Some(usdc("5")), sellers: Some(tab_core::words::Sellers::Any), ..TermsChange::default() }
}

impl Scene {
    async fn spend_on_base(&self) -> Told {
        let order = Order { tab: self.tab.into(), seller: ON_BASE, items: 1, conduct: Conduct::Honest, keyed: false };
        self.rig.spend(self.rig.place(order)).await
    }

    async fn pay_on_base(&self) -> String {
        let told = self.spend_on_base().await;
        let Told::Paid(nonce, _) = told else { panic!("{told:?}") };
        nonce
    }
}

#[test]
fn a_spend_waits_for_no_consensus_and_is_public_once_it_has_lingered() {
    play(after(), terms(), async |scene| {
        scene.rig.set_pace(CONSENSUS, Duration::ZERO);
        let started = scene.rig.world.now();
        let nonce = scene.pay_on_base().await;
        assert!(scene.rig.world.now().since(started) < CONSENSUS);
        scene.pass(28).await;
        assert_eq!(scene.published("hold", &["pay"]).await, [""; 0]);
        scene.pass(6).await;
        assert_eq!(scene.published("debit", &["tx"]).await, [nonce]);
    });
}

#[test]
fn a_full_frame_does_not_linger() {
    play(after(), terms(), async |scene| {
        futures_util::future::join_all((0..40).map(|_| scene.pay_on_base())).await;
        scene.pass(2).await;
        assert!(
            (1..80).contains(&(scene.published("hold", &[]).await.len() + scene.published("debit", &[]).await.len()))
        );
    });
}

#[test]
fn nothing_is_signed_once_a_message_has_waited_five_minutes_and_a_late_hold_puts_the_books_right() {
    play(after(), terms(), async |scene| {
        scene.rig.world.set_rate(Fault::NodeDown, 1000);
        scene.pay_on_base().await;
        scene.pass(290).await;
        scene.pay_on_base().await;
        scene.pass(12).await;
        assert_eq!(scene.spend_on_base().await, Told::Fault(Code::ConsensusUnavailable));
        let report = scene.rig.verify_topics().await.unwrap();
        assert_eq!((report.verdict, report.pending.len()), (Verdict::Valid, 2), "{report}");
        scene.pass(320).await;
        assert_eq!(scene.rig.verify_topics().await.unwrap().counts.violations, 1);

        scene.rig.world.set_rate(Fault::NodeDown, 0);
        scene.pass(50).await;
        let report = scene.rig.verify_topics().await.unwrap();
        assert!(report.verdict == Verdict::Valid && report.notes.concat().contains("late"), "{report}");
        scene.pay_on_base().await;
    });
}

#[test]
fn a_payout_hurries_the_receipts_that_it_rests_on() {
    play(Setup { window: 30, linger: Duration::from_secs(120), ..after() }, terms(), async |scene| {
        let buyer = scene.buyer().await;
        scene.next_window(1).await;
        scene.earn(&buyer, "1").await;
        scene.next_window(8).await;
        assert_eq!(scene.rig.teller.balance(scene.tab).await.unwrap(), usdc("1"));
    });
}

#[test]
fn a_gateway_moves_from_ahead_to_after_and_never_back() {
    play(Setup { publish: Publish::Ahead, ..after() }, terms(), async |scene| {
        scene.pay_on_base().await;
        scene.rig.restart_with(Publish::After);
        scene.rig.started().await.unwrap();
        scene.rig.world.set_rate(Fault::NodeDown, 1000);
        assert_eq!(scene.spend_on_base().await, Told::Fault(Code::ConsensusUnavailable), "the move is not public yet");
        scene.rig.world.set_rate(Fault::NodeDown, 0);
        scene.pass(40).await;
        scene.pay_on_base().await;
        assert!(matches!(scene.spend(Conduct::Honest).await, Told::Paid(..)));

        scene.rig.restart_with(Publish::Ahead);
        scene.pass(20).await;
        assert!(!scene.rig.machines[0].is_up());
        scene.rig.restart_with(Publish::After);
    });
}

#[test]
fn the_fee_limit_stops_holds_until_midnight_and_never_stops_publishing() {
    for publish in [Publish::Ahead, Publish::After] {
        let limits = Limits { fees_per_day: Some(5_000_000), ..Setup::default().limits };
        play(Setup { publish, linger: Duration::ZERO, limits, ..after() }, terms(), async |scene| {
            let mut paid = 0;
            while let Told::Paid(..) = scene.spend_on_base().await {
                paid += 1;
                assert!(paid < 30, "a message costs 170,000 tinybars at the least");
                scene.pass(4).await;
            }
            assert!(paid > 1);
            assert_eq!(scene.spend_on_base().await, Told::Fault(Code::FeeLimit));
            scene.rig.deposit(scene.tab, usdc("0.001")).await.unwrap();
            scene.pass(10).await;
            assert_eq!(
                (scene.published("debit", &[]).await.len(), scene.published("credit", &[]).await.len()),
                (paid, 1)
            );

            scene.rig.machines[0].set_off(true);
            scene.pass(86_400 - scene.rig.world.now().secs() % 86_400).await;
            scene.rig.machines[0].set_off(false);
            scene.pass(20).await;
            scene.pay_on_base().await;
        });
    }
}

#[test]
fn a_rebuild_publishes_again_the_facts_that_an_opening_lost() {
    play(after(), terms(), async |scene| {
        let tab = scene.rig.teller.account(Usdc::ZERO).await.unwrap().account;
        let is_fact = |message: &[u8]| String::from_utf8_lossy(message).contains(r#""t":"fact""#);
        let net = scene.rig.teller.net();
        net.on_node_call(move |call| call.message().is_some_and(is_fact).then_some(NodeFault::Down));
        scene.rig.open(tab, TermsChange::default()).await.unwrap();
        scene.rig.machines[0].set_off(true);
        net.on_node_call(|_| None);
        let facts = async || scene.published("fact", &["tab"]).await.contains(&tab.to_string());
        assert!(!facts().await);

        scene.rig.lose_tail(None).await.unwrap();
        scene.rig.rest().await.unwrap();
        scene.rig.recover().await.unwrap();
        assert!(facts().await);
    });
}

#[test]
fn a_lost_store_takes_what_lingered_and_the_operator_books_exactly_that() {
    play(after(), terms(), async |scene| {
        scene.pay_on_base().await;
        scene.pass(35).await;
        let Told::Paid(on_hedera, _) = scene.spend(Conduct::Honest).await else { panic!() };
        let mut lost = [on_hedera, scene.pay_on_base().await];
        // It is published at once, and so leaves a gap before it.
        let tab = scene.tab.into();
        scene.rig.call(async move |gateway| gateway.admin.set_frozen(tab, true).await).await.unwrap().unwrap();
        scene.rig.lose_tail(None).await.unwrap();
        scene.rig.rest().await.unwrap();

        assert_eq!(scene.spend_on_base().await, Told::Fault(Code::GatewayPaused));
        let mut listed: Vec<_> =
            scene.rig.unexplained().await.unwrap().transfers.iter().map(|stray| stray.tx.to_string()).collect();
        listed.sort();
        lost.sort();
        assert_eq!(listed, lost);
        assert!(!scene.rig.book_lost().await.unwrap().paused);
        assert_eq!(scene.state().await.balance, usdc("-0.002"), "no tab is charged");
        scene.pay_on_base().await;
        scene.pass(35).await;
        let report = scene.rig.verify_topics().await.unwrap();
        assert!(
            report.verdict == Verdict::Valid && report.lost.len() == 2 && report.counts.lost_places > 4,
            "{report}"
        );

        scene.rig.lose_store().await.unwrap();
        scene.rig.rest().await.unwrap();
        assert_eq!(scene.rig.unexplained().await.unwrap().transfers, [], "the topics say what was booked");
        scene.rig.recover().await.unwrap();
    });
}
