use futures_util::future::join_all;
use tab_core::words::Publish;
use tab_core::{Address, EvmAddress, TabId};
use tab_sim::Meter;

use super::*;

const SELLER: Address = Address::Evm(EvmAddress([1; 20]));
const LESS: Meter = Meter { takes: 20, says: 20, is_batched: false };

/// Plays in each way to publish, on a tab with 1.00 a month and 0.10 a window. The books must pass the audit.
fn play(scenario: impl AsyncFn(&Team)) {
    for publish in [Publish::Never, Publish::After, Publish::Ahead] {
        let world = World::new(1);
        let failures = world.run(async {
            let setup = Setup { publish, window: 600, base_depth: Some(60), ..Setup::default() };
            let team = Team(Rig::new(&world, setup).await?, "research".parse()?);
            let (allowance, window_cap) = (Some(usdc("1")), Some(usdc("0.1")));
            let terms =
                TermsChange { allowance, window_cap, every_month: true, allow: vec![SELLER], ..TermsChange::default() };
            team.0.open(team.1, terms).await?;
            team.0.calm();
            team.pass(600 - world.now().secs() % 600).await;
            team.0.machines[0].set_dozing(false);
            team.pass(4).await;
            scenario(&team).await;
            team.0.calm();
            team.pass(600).await;
            team.0.rest().await?;
            Ok(team.0.audit().await?.failures)
        });
        assert_eq!(failures.unwrap(), [], "{publish}");
    }
}

struct Team(Arc<Rig>, TabId);

impl Team {
    /// An order for up to 0.05.
    fn order(&self, conduct: Conduct, meter: Meter) -> usize {
        let number = self.0.place(Order { tab: self.1, seller: SELLER, items: 25, conduct, keyed: true });
        self.0.meter(number, meter);
        number
    }

    async fn pass(&self, seconds: u64) {
        self.0.world.sleep(Duration::from_secs(seconds)).await;
    }

    async fn available(&self) -> Usdc {
        self.0.state(self.1).await.unwrap().available
    }

    /// What a caller is told, without the payment's id.
    async fn told(&self, order: usize) -> String {
        match self.0.spend(order).await {
            Told::Paid(_, amount) => format!("paid {}", amount.exact()),
            Told::Held(_, amount) => format!("held {}", amount.exact()),
            other => format!("{other:?}"),
        }
    }
}

#[test]
fn the_rest_comes_back_to_the_tab_and_its_window_once_a_block_shows_the_charge() {
    play(async |team| {
        // The window would have room for only two at their most.
        for spent in 1..=6 {
            let order = team.order(Conduct::Honest, Meter { says: 100, ..LESS });
            team.0.spend(order).await;
            team.pass(4).await;
            assert_eq!(team.told(order).await, format!("paid {}", usdc("0.01").exact()));
            assert_eq!(team.available().await.micro(), 1_000_000 - spent * 10_000);
        }
        assert_eq!(team.told(team.order(Conduct::Honest, LESS)).await, "Refused");
    });
}

#[test]
fn a_charge_of_nothing_stays_held_until_the_chain_is_past_its_deadline() {
    play(async |team| {
        let order = team.order(Conduct::Honest, Meter { takes: 0, says: 0, ..LESS });
        assert_eq!(team.told(order).await, format!("held {}", usdc("0.05").exact()));
        team.pass(55).await;
        assert_eq!(team.available().await, usdc("0.95"));
        team.pass(10).await;
        assert_eq!(team.available().await, usdc("1"));
        team.pass(120).await;
        assert_eq!(team.told(order).await, "Free");
    });
}

#[test]
fn a_batch_is_no_stray_and_books_each_payment_at_its_most() {
    play(async |team| {
        let orders = [0, 1].map(|_| team.order(Conduct::Honest, Meter { is_batched: true, ..LESS }));
        join_all(orders.map(|order| team.0.spend(order))).await;
        team.pass(180).await;
        assert_eq!(team.available().await, usdc("0.9"));
        assert_eq!(team.told(orders[0]).await, format!("paid {}", usdc("0.05").exact()));
        let unexplained = team.0.unexplained().await.unwrap();
        assert!(unexplained.transfers.is_empty() && !unexplained.paused, "{unexplained:?}");
    });
}

#[test]
fn an_approval_is_noticed_by_a_running_gateway() {
    play(async |team| {
        team.0.approve_permit2(false);
        assert_eq!(team.0.spend(team.order(Conduct::Honest, LESS)).await, Told::Fault(Code::ChallengeUnevaluable));
        team.0.approve_permit2(true);
        team.pass(3).await;
        assert!(matches!(team.0.spend(team.order(Conduct::Honest, LESS)).await, Told::Held(..) | Told::Paid(..)));
        team.0.approve_permit2(false);
        team.pass(61).await;
        assert_eq!(team.0.spend(team.order(Conduct::Honest, LESS)).await, Told::Fault(Code::ChallengeUnevaluable));
    });
}
