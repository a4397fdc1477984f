use futures_util::future::{join, join_all};

use super::*;

const DAY_MILLIS: i64 = 24 * 3600 * 1000;

#[test]
fn a_key_taken_while_the_clock_was_days_behind_still_pays_once() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        let (machine, order) = (&scene.rig.machines[0], scene.order(Conduct::Honest));
        machine.set_skew(-2 * DAY_MILLIS);
        let put_right = async {
            scene.pass(1).await;
            machine.set_skew(0);
        };
        let (first, ()) = join(scene.rig.spend(order), put_right).await;
        assert!(matches!(first, Told::Paid(..)), "{first:?}");
        assert_eq!(scene.rig.spend(order).await, first);
    });
}

#[test]
fn a_first_start_with_the_clock_ahead_skips_no_deposit() {
    play(Setup { first_skew: DAY_MILLIS, ..Setup::default() }, TermsChange::default(), async |scene| {
        scene.rig.deposit(scene.tab, usdc("1")).await.unwrap();
        scene.pass(3).await;
        assert_eq!(scene.state().await.balance, usdc("1"));
    });
}

#[test]
fn small_jumps_do_not_add_up_to_trust_in_a_fast_clock() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        let machine = &scene.rig.machines[0];
        for skew in [3500, 0].repeat(15).into_iter().chain([40_000]) {
            machine.set_skew(skew);
            scene.pass(2).await;
        }
        assert_eq!(scene.spend(Conduct::Honest).await, Told::Fault(Code::ClockAhead));
    });
}

#[test]
fn a_receipt_dated_windows_ahead_is_settled_when_its_window_closes() {
    play(Setup { window: 3, ..Setup::default() }, TermsChange::default(), async |scene| {
        scene.rig.machines[0].set_skew(25_000);
        scene.rig.deposit(scene.tab, usdc("1")).await.unwrap();
        while scene.state().await.balance == Usdc::ZERO {
            scene.rig.world.sleep(Duration::from_millis(10)).await;
        }
        scene.rig.rest().await.unwrap();
        assert_eq!(scene.published("settlement", &["paid"]).await, ["1.000000"]);
    });
}

#[test]
fn a_clock_that_runs_fast_is_noticed() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        for second in 1..=35 {
            scene.rig.machines[0].set_skew(second * 1000);
            scene.pass(1).await;
        }
        assert_eq!(scene.spend(Conduct::Honest).await, Told::Fault(Code::ClockAhead));
    });
}

#[test]
fn a_jump_at_any_moment_of_a_settlement_dates_no_payout_in_the_future() {
    play(Setup { window: 3, ..Setup::default() }, TermsChange::default(), async |scene| {
        let (world, machine) = (&scene.rig.world, &scene.rig.machines[0]);
        for millis in (0..450).step_by(5) {
            scene.rig.deposit(scene.tab, usdc("0.01")).await.unwrap();
            scene.pass(2).await;
            let close = tab_core::Timestamp::from_secs((world.now().secs() + 1).next_multiple_of(3));
            world.sleep(close.since(world.now()) + Duration::from_millis(millis)).await;
            machine.set_skew(DAY_MILLIS);
            world.sleep(Duration::from_millis(100)).await;
            machine.set_skew(0);
        }
    });
}

#[test]
fn a_sale_claimed_while_the_clock_flickers_is_still_ruled_out() {
    play(Setup { remote_facilitator: true, ..Setup::default() }, TermsChange::default(), async |scene| {
        let (rig, buyer) = (&scene.rig, scene.buyer().await);
        assert!(rig.offer(scene.tab, usdc("0.01")).await.unwrap());
        rig.world.set_rate(Fault::FacilitatorLies, 1000);
        for _ in 0..6 {
            let sales = (0..15).map(|_| rig.buy(scene.tab, rig.payment(&buyer, usdc("0.01"), "").unwrap()));
            let flicker = async {
                for skew in [DAY_MILLIS, 0].repeat(100) {
                    rig.machines[0].set_skew(skew);
                    rig.world.sleep(Duration::from_millis(1)).await;
                }
            };
            join(join_all(sales), flicker).await;
        }
    });
}

#[test]
fn a_payout_that_fails_while_the_clock_is_days_behind_still_returns() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        let rig = &scene.rig;
        rig.deposit(scene.tab, usdc("1")).await.unwrap();
        scene.pass(3).await;
        rig.world.set_rate(Fault::NodeDown, 1000);
        scene.next_window(3).await;
        rig.world.set_rate(Fault::NodeDown, 0);
        rig.teller.transfer(rig.float(), FAUCET, usdc("1001"), "house").await.unwrap();
        rig.set_pace(Duration::from_secs(2), Duration::ZERO);
        while scene.published("settlement", &[]).await.is_empty() {
            rig.world.sleep(Duration::from_millis(100)).await;
        }
        rig.machines[0].set_skew(-2 * DAY_MILLIS);
        scene.pass(10).await;
        rig.rest().await.unwrap();
        assert_eq!(scene.published("repair", &["why", "amt"]).await, ["missing_transfer 1.000000"]);
    });
}

#[test]
fn a_clock_that_jumps_days_ahead_puts_off_no_payout_that_was_withheld() {
    play(Setup { float: Usdc::ZERO, ..Setup::default() }, TermsChange::default(), async |scene| {
        let rig = &scene.rig;
        rig.deposit(scene.tab, usdc("1")).await.unwrap();
        rig.teller.transfer(rig.float(), FAUCET, usdc("1"), "house").await.unwrap();
        scene.next_window(5).await;
        // The jump must come between the job's look at its lease and its look at the tab.
        for _ in 0..8 {
            scene.next_window(0).await;
            for skew in [DAY_MILLIS, 0, 0].repeat(100) {
                rig.machines[0].set_skew(skew);
                rig.world.sleep(Duration::from_millis(3)).await;
            }
        }
        rig.teller.give(rig.float().account, usdc("1"), "").await.unwrap();
        scene.pass(650).await;
        assert_eq!(rig.teller.balance(scene.tab).await.unwrap(), usdc("1"));
    });
}
