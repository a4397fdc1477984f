use futures_util::future::join;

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
