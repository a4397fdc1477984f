use super::*;

async fn problem(scene: &Scene) -> Option<String> {
    scene.rig.call(async |gateway| Ok(gateway.monitor.health().await)).await.unwrap().unwrap().problem
}

#[test]
fn a_clock_that_is_too_fast_for_the_nodes_is_not_healthy() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        for (skew, is_healthy) in [(3000, true), (7000, false), (25_000, false), (0, true)] {
            scene.rig.machines[0].set_skew(skew);
            scene.pass(3).await;
            let problem = problem(scene).await;
            assert!(
                problem.as_ref().map_or(is_healthy, |problem| !is_healthy && problem.contains("clock")),
                "{skew}: {problem:?}"
            );
        }
    });
}

#[test]
fn a_job_that_dies_is_reported_and_started_again() {
    play(Setup::default(), TermsChange::default(), async |scene| {
        scene.rig.world.set_rate(Fault::JobDies, 1000);
        scene.rig.deposit(scene.tab, usdc("1")).await.unwrap();
        scene.pass(3).await;
        assert!(problem(scene).await.unwrap().contains("has died"));
        scene.rig.world.set_rate(Fault::JobDies, 0);
        scene.next_window(5).await;
        assert_eq!((problem(scene).await, scene.rig.teller.balance(scene.tab).await.unwrap()), (None, usdc("1")));
    });
}
