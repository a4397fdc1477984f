use tab_core::host::Clock;
use tab_hedera::Status;
use tab_localnet::{MirrorFault, NODES, NodeFault, Pace};

use crate::{SECOND, Scene};

fn slow() -> Scene {
    let scene = Scene::new();
    scene.teller.net().set_pace(Pace { consensus: 3 * SECOND, mirror_lag: 5 * SECOND });
    scene
}

#[test]
fn a_receipt_follows_consensus_and_the_mirror_follows_that() {
    let scene = slow();
    let body = scene.to_bob(7);
    assert_eq!(scene.offer(NODES[0], &body, &[&scene.alice]), Status::OK);
    for (seconds, at_its_node, at_another, rows, balance) in [
        (2, Status::UNKNOWN, Status::RECEIPT_NOT_FOUND, 0, 0),
        (1, Status::SUCCESS, Status::SUCCESS, 0, 0),
        (4, Status::SUCCESS, Status::SUCCESS, 0, 0),
        (1, Status::SUCCESS, Status::SUCCESS, 1, 7),
        (175, Status::SUCCESS, Status::SUCCESS, 1, 7),
        (1, Status::RECEIPT_NOT_FOUND, Status::RECEIPT_NOT_FOUND, 1, 7),
    ] {
        scene.stage.wait(seconds * SECOND);
        assert_eq!([scene.receipt(NODES[0], &body), scene.receipt(NODES[1], &body)], [at_its_node, at_another]);
        assert_eq!((scene.results(&body).len(), scene.balance(&scene.bob)), (rows, balance));
    }
}

#[test]
fn the_mirrors_clock_lags_and_never_goes_back() {
    let scene = slow();
    let clock = || scene.stage.run(scene.teller.mirror().clock()).unwrap();
    scene.stage.wait(60 * SECOND);
    let read_to = clock();
    assert_eq!(read_to, scene.stage.now() - 5 * SECOND);
    scene.teller.net().set_pace(Pace { mirror_lag: 30 * SECOND, ..Pace::default() });
    scene.stage.wait(10 * SECOND);
    assert_eq!(clock(), read_to);
}

#[test]
fn a_transaction_that_a_node_took_in_time_executes_in_its_last_ten_seconds() {
    let scene = slow();
    let [in_time, late] = [scene.to_bob(1), scene.to_bob(2)];
    scene.stage.wait(48 * SECOND);
    assert_eq!(scene.offer(NODES[0], &in_time, &[&scene.alice]), Status::OK);
    scene.stage.wait(2 * SECOND);
    assert_eq!(scene.offer(NODES[0], &late, &[&scene.alice]), Status::TRANSACTION_EXPIRED);
    scene.stage.wait(10 * SECOND);
    assert_eq!(scene.balance(&scene.bob), 1);
}

#[test]
fn a_slow_mirror_answers_in_the_end() {
    let scene = Scene::new();
    scene.teller.net().on_mirror_call(|_| Some(MirrorFault::Slow(2 * SECOND)));
    let asked = scene.stage.now();
    let origin = scene.stage.run(scene.teller.mirror().origin(scene.alice.account)).unwrap().unwrap();
    assert_eq!((origin.funder, scene.stage.now().since(asked)), (Some(tab_localnet::FAUCET), 4 * SECOND));
}

#[test]
fn copies_sent_to_two_nodes_execute_once() {
    let scene = slow();
    let body = scene.to_bob(7);
    let offer = |node: usize| scene.offer(NODES[node], &body, &[&scene.alice]);
    assert_eq!([offer(0), offer(0), offer(1)], [Status::OK, Status::DUPLICATE_TRANSACTION, Status::OK]);
    scene.stage.wait(10 * SECOND);
    assert_eq!(offer(2), Status::DUPLICATE_TRANSACTION);
    assert_eq!(scene.results(&body), ["SUCCESS", "DUPLICATE_TRANSACTION"]);
    assert_eq!((scene.receipt(NODES[1], &body), scene.balance(&scene.bob)), (Status::SUCCESS, 7));
}

#[test]
fn a_late_transaction_is_overtaken_or_expires() {
    for (lateness, result) in [(10, "INSUFFICIENT_TOKEN_BALANCE"), (60, "TRANSACTION_EXPIRED")] {
        let scene = slow();
        let mut fault = Some(NodeFault::Late(lateness * SECOND));
        scene.teller.net().on_node_call(move |_| fault.take());
        let bodies = [scene.to_bob(60), scene.to_bob(70)];
        assert!(bodies.iter().all(|body| scene.offer(NODES[0], body, &[&scene.alice]) == Status::OK));
        scene.stage.wait(100 * SECOND);
        assert_eq!(bodies.map(|body| scene.results(&body)), [[result], ["SUCCESS"]]);
    }
}
