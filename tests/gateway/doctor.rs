//! `tab doctor` on Hedera. `interop/evm/doctor.test.mjs` has Base, PostgreSQL, files' rights and the clock.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tab_gateway::setup::replace_file;
use tab_hedera::HBAR;
use tab_ledger::Topic;
use tab_localnet::{MirrorFault, NodeFault};

use crate::rig::{World, eventually, reply, site};

/// Each finding that is not ok, as `check level: found`. It checks the exit code, and that each says what to do.
async fn troubles(world: &World) -> Vec<String> {
    let (code, out, errors) = world.run(&["doctor", "--json"]).await;
    let report: Value = serde_json::from_str(&out).unwrap_or_else(|_| panic!("{out}{errors}"));
    let findings = report["findings"].as_array().unwrap();
    let is_ok = findings.iter().all(|finding| finding["level"] != "fault");
    assert_eq!((code, &report["ok"], &*errors), (i32::from(!is_ok), &json!(is_ok), ""), "{out}");
    assert!(!out.contains("hunter") && !out.contains(&world.float.key.to_der_hex()[32..]), "{out}");
    let troubles = findings.iter().filter(|finding| finding["level"] != "ok" && finding["level"] != "info");
    let line = |finding: &Value| {
        let [check, level, found] = ["check", "level", "found"].map(|key| finding[key].as_str().unwrap());
        assert!(level == "skipped" || finding["fix"].is_string(), "{finding}");
        format!("{check} {level}: {found}")
    };
    troubles.map(line).collect()
}

/// With these settings it finds just these, in this order. Each is `check level: PART OF WHAT IS FOUND`.
async fn assert_finds(world: &World, settings: &str, expected: &[&str]) {
    let clean = std::fs::read_to_string(world.path("gateway.toml")).unwrap();
    world.configure(settings);
    let found = troubles(world).await;
    replace_file(&world.path("gateway.toml"), &clean).unwrap();
    let matches = |(found, expected): (&String, &&str)| {
        let (start, part) = expected.split_once(": ").unwrap();
        found.starts_with(start) && found.contains(part)
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(matches), "{settings}: {found:#?}");
}

#[tokio::test]
async fn a_sound_gateway_has_no_fault_before_or_while_it_runs() {
    for publish in ["ahead", "after"] {
        let world = World::new(&format!("publish = '{publish}'")).await;
        assert_finds(&world, "", &[]).await;
        assert!(!world.path("gateway.db").exists());

        let server = world.serve().await;
        let (agent, listen) = (server.open(&world, json!({})).await, server.url.replace("http://", ""));
        world.configure(&format!("listen = '{listen}'"));
        assert_finds(&world, "", &[]).await;
        assert!(world.run(&["doctor"]).await.1.contains(&format!("the gateway is running on {listen}")));
        assert!(server.spend(&agent, world.shop.feed(1)).await["paid"].is_object());

        server.admin(Method::POST, "/pause", json!({})).await;
        assert_finds(&world, "", &["store fault: paused"]).await;
    }
}

#[tokio::test]
async fn each_wrong_key_account_and_topic_is_found_in_one_run() {
    let world = World::new("").await;
    let (empty, bare) = (world.account("0").await, world.teller.child_of(&world.float).await.unwrap());
    replace_file(&world.path("bare.key"), &bare.key.to_der_hex()).unwrap();
    replace_file(&world.path("empty.key"), &empty.key.to_der_hex()).unwrap();
    let client = world.teller.client(&empty);
    let topic = client.create_topic(client.new_id(), empty.key.public_key(), "").await.unwrap();

    let float =
        |account, file| format!("alerts.low_hbar = 0\nfloat = {{ account = '{account}', key_file = '{file}' }}");
    assert_finds(&world, &float(bare.account, "bare.key"), &["floats fault: not associated"]).await;
    assert_finds(&world, &float(empty.account, "empty.key"), &["floats fault: has 0.0000 USDC"]).await;
    assert_finds(
        &world,
        "publisher.key_file = 'bare.key'",
        &["keys fault: not this account's", "keys skipped: topics"],
    )
    .await;
    assert_finds(&world, "earn.fee_payer = '0.0.999999'", &["keys fault: does not exist", "floats skipped: fee payer"])
        .await;
    let all = format!(
        "float.key_file = 'bare.key'
         earn.key_file = 'hunter'
         topics = {{ receipts = '{topic}', ceilings = '0.0.999999' }}
         alerts.low_float = 5000"
    );
    let expected = [
        "keys fault: earn.key_file",
        "keys fault: not this account's",
        "keys fault: submit key",
        "keys fault: does not exist",
        "floats warning: below alerts.low_float",
    ];
    assert_finds(&world, &all, &expected).await;
}

#[tokio::test]
async fn a_publisher_that_is_low_on_hbar_is_a_warning_and_one_with_none_a_fault() {
    let world = World::new("").await;
    let (faucet, publisher) = (world.teller.client(world.teller.faucet()), world.publisher().operator().clone());
    let has = world.teller.mirror().account(publisher.account).await.unwrap().unwrap().tinybars;
    for (taken, expected) in [(has - HBAR, "floats warning: has 1.00 hbar"), (HBAR, "floats fault: cannot pay for")] {
        faucet.transfer_hbar(faucet.new_id(), &publisher, faucet.operator().account, taken, "").await.unwrap();
        assert_finds(&world, "", &[expected]).await;
    }
}

#[tokio::test]
async fn a_mirror_or_nodes_that_are_away_skip_only_what_needs_them() {
    let world = World::new("").await;
    world.net.on_node_call(|_| Some(NodeFault::Down));
    assert_finds(&world, "", &["nodes fault: no consensus node answers"]).await;
    world.net.on_node_call(|_| None);

    let down = site(|_| async { reply(503, "") }).await;
    assert_finds(&world, &format!("earn.facilitator_url = '{down}/hunter'"), &["nodes warning: nothing is sold"]).await;
    for (url, said) in [(format!("{down}/hunter"), "503"), ("htps://localhost/hunter".to_owned(), "mirror_url is not")]
    {
        let fault = format!("nodes fault: {said}");
        let skipped = ["nodes skipped: consensus", "clock skipped: mirror", "floats skipped: Hedera"];
        let expected = [&["keys skipped: accounts", &fault][..], &skipped].concat();
        assert_finds(&world, &format!("mirror_url = '{url}'"), &expected).await;
    }
    world.net.on_mirror_call(|_| Some(MirrorFault::Slow(Duration::from_secs(3600))));
    assert!(troubles(&world).await.contains(&"nodes fault: the mirror node gave no answer in 9s".to_owned()));
}

#[tokio::test]
async fn a_mirror_that_is_behind_is_not_taken_for_a_wrong_clock() {
    let world = World::new("").await;
    let mirror = world.net.clone();
    let behind = site(move |request| {
        let mirror = mirror.clone();
        async move {
            match request.url.path().ends_with("/blocks") {
                true => reply(200, r#"{"blocks":[{"timestamp":{"to":"1700000000.000000000"}}],"links":{"next":null}}"#),
                false => tab_x402::Transport::send(&*mirror, request).await,
            }
        }
    });
    assert_finds(&world, &format!("mirror_url = '{}'", behind.await), &["nodes fault: s behind"]).await;
}

#[tokio::test]
async fn a_copy_of_the_database_is_found_once_the_topics_have_passed_it() {
    for publish in ["ahead", "after"] {
        let world = World::new(&format!("publish = '{publish}'\nlinger = '1s'")).await;
        let server = world.serve().await;
        let agent = server.open(&world, json!({})).await;
        let database = rusqlite::Connection::open(world.path("gateway.db")).unwrap();
        database.execute("VACUUM INTO ?1", [world.path("copy.db").to_str()]).unwrap();
        assert!(server.spend(&agent, world.shop.feed(1)).await["paid"].is_object());
        let receipts = || world.teller.mirror().newest_message(world.config().topics.unwrap().receipts);
        eventually("a receipt", async || receipts().await.unwrap()).await;
        drop(server);

        assert_finds(&world, "database = 'copy.db'", &["store fault: messages that the database lacks"]).await;
        // This one has them, whether or not it has read them back.
        database.execute("DELETE FROM settings WHERE name = 'receipts read to'", []).unwrap();
        assert_finds(&world, "", &[]).await;
    }
}

#[tokio::test]
async fn a_database_that_is_lost_or_another_gateways_is_found() {
    let (world, other) = (World::new("").await, World::new("").await);
    let server = world.serve().await;
    server.open(&world, json!({})).await;
    eventually("a message", async || world.published(Topic::Ceilings, "register").await.pop()).await;
    drop(server);

    assert_finds(&world, "database = 'gatewya.db'", &["store fault: the topics hold messages"]).await;
    assert_finds(&world, "window = '60s'", &["store fault: made for window"]).await;
    assert_finds(&world, "publish = 'after'", &[]).await;
    let float = other.account("1000").await;
    replace_file(&other.path("new.key"), &float.key.to_der_hex()).unwrap();
    let (account, database) = (float.account, world.path("gateway.db"));
    let settings = format!("database = {database:?}\nfloat = {{ account = '{account}', key_file = 'new.key' }}");
    assert_finds(&other, &settings, &["store fault: made for float"]).await;
}
