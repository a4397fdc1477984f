//! Tabs whose ceiling is an allowance.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::rig::*;

/// Runs `tab tabs …` as the operator.
async fn operate(server: &Server, args: &str) -> (i32, String, String) {
    let mut command = tab();
    command.arg("tabs").args(args.split(' '));
    command.env("TAB_GATEWAY_URL", &server.url).env("TAB_ADMIN_TOKEN", &server.admin_token);
    run(command).await
}

/// Asks for five payments of 0.04 at once, of which an allowance of 0.10 covers two.
async fn overspend(world: &World, server: &Server, agent: &Agent) {
    let replies = join_all((0..5).map(|_| server.spend(agent, world.shop.feed(20)))).await;
    let refusals: Vec<_> = replies.iter().filter_map(|reply| reply.get("refused")).collect();
    assert_eq!(refusals.len(), 3, "{replies:?}");
    for refusal in refusals {
        assert_eq!((&refusal["rule"], &refusal["retryable"]), (&json!("CEILING_EXCEEDED"), &json!(true)));
        assert!((1..=86_400).contains(&refusal["evidence"]["retryInSeconds"].as_u64().unwrap()), "{refusal}");
    }
}

#[tokio::test]
async fn twenty_tabs_of_one_funder_each_stop_at_their_allowance_and_start_again() {
    let world = World::new(r#"window = "1s""#).await;
    let (server, funder) = (world.serve().await, world.account("0").await);
    let terms = json!({"allowance": "0.10", "everySeconds": 86_400, "allow": [world.shop.account]});
    let mut agents = Vec::new();
    for _ in 0..20 {
        agents.push(server.open_for(world.child_of(&funder).await, terms.clone()).await);
    }

    // A period is short only while nothing is spent, so that no count depends on the machine's speed.
    let every = async |agent: &Agent, seconds: u64| {
        server.admin(Method::PATCH, &format!("/tabs/{}", agent.tab), json!({"everySeconds": seconds})).await
    };
    join_all(agents.iter().map(async |agent| {
        overspend(&world, &server, agent).await;
        every(agent, 2).await;
        server.until(agent, "absorbed", "0.080000").await;
        assert_eq!(every(agent, 86_400).await["available"], "0.100000");
        overspend(&world, &server, agent).await;
        for settlement in server.rows(agent, "/settlements").await {
            assert_eq!((&settlement["interest"], &settlement["paid"]), (&json!("0.000000"), &json!("0.000000")));
            assert_ne!(settlement["outcome"], "missed");
        }
    }))
    .await;
    assert_eq!(world.balance(world.shop.account).await, usdc("3.20"));
    let on_credit = server.open_for(world.child_of(&funder).await, json!({})).await;
    assert_eq!(server.read(&on_credit, "").await["ceiling"], "0.250000", "the funder's starter floor is still free");
    world.assert_verifies().await;
    assert_eq!(world.verify().await.1["absorbed"], "1.600000");
}

#[tokio::test]
async fn a_rebuilt_tab_keeps_its_period_and_what_it_has_spent() {
    let world = World::new(r#"window = "1s""#).await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({"allowance": "0.10", "everySeconds": 1})).await;
    server.spend(&agent, world.shop.feed(10)).await;
    server.until(&agent, "absorbed", "0.020000").await;
    assert_eq!(operate(&server, &format!("set {} --every 24H", agent.tab)).await.0, 0);
    overspend(&world, &server, &agent).await;
    world.assert_verifies().await;

    let standing =
        |tab: Value| ["allowance", "everySeconds", "renewsAt", "absorbed", "available"].map(|key| tab[key].clone());
    let before = standing(server.read(&agent, "").await);
    drop(server);
    world.configure(r#"database = "rebuilt.db""#);
    let (code, _, errors) = world.run(&["rebuild"]).await;
    assert_eq!(code, 0, "{errors}");
    assert_eq!(standing(world.serve().await.read(&agent, "").await), before);
    assert_eq!(before[4], "0.020000");
}

#[tokio::test]
async fn the_operator_is_told_what_is_wrong_with_an_allowance() {
    let world = World::new(r#"window = "5m""#).await;
    let (server, account) = (world.serve().await, world.account("0").await.account);
    for (flags, cause) in [
        ("--allowance 5", "--every 24h"),
        ("--every 24h", "both an amount and a period"),
        ("--allowance 5 --every 24", "with a unit"),
        ("--allowance 5 --every 1M", "minutes or months"),
        ("--allowance 5 --every 1m", "one window of this gateway, 300 s"),
        ("--allowance 5 --every 0s", "one window"),
        ("--allowance 5 --every 24h --floor 1", "do nothing"),
        ("--no-allowance", "no allowance to remove"),
    ] {
        let (code, _, errors) = operate(&server, &format!("open {account} {flags}")).await;
        assert!(code != 0 && errors.contains(cause), "{flags}: {errors}");
    }
    let (_, opened, _) = operate(&server, &format!("open {account} --allowance $5 --every 24h")).await;
    assert!(opened.contains("5.0000 every 1day") && opened.contains("--allow SELLER"), "{opened}");
    let (_, removed, _) = operate(&server, &format!("set {account} --no-allowance --floor 1 --json")).await;
    let removed: Value = serde_json::from_str(&removed).unwrap();
    assert_eq!((&removed["ceiling"], removed.get("allowance")), (&json!("1.000000"), None));
    world.assert_verifies().await;
}
