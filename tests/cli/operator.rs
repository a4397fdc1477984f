//! `tab tabs …`.

use crate::rig::World;
use crate::*;

/// The value of an `export NAME=…` line.
fn exported(out: &str, name: &str) -> String {
    out.lines().find_map(|line| line.strip_prefix(&format!("export {name}="))).expect(out).to_owned()
}

/// On `tab serve`, since `tab dev` asks for no token.
#[tokio::test]
async fn what_open_prints_lets_an_agent_spend_until_its_token_is_replaced() {
    let world = World::new("").await;
    let server = world.serve().await;
    let operator = Shell::at(&server.url).with("TAB_ADMIN_TOKEN", &server.admin_token);
    let key = public_key();
    let opened =
        operator.ok(&format!("tabs open --create-account {key} --floor 1 --allow {}", world.shop.account)).await;
    let (tab, token) = (exported(&opened, "TAB_ACCOUNT_ID"), exported(&opened, "TAB_TOKEN"));

    let (agent, spend) = (Shell::at(&server.url).with("TAB_ACCOUNT_ID", &tab), format!("spend {}", world.shop.feed(1)));
    agent.fails(&spend, 1, "TAB_TOKEN").await;
    let agent = agent.with("TAB_TOKEN", &token);
    assert_shows(&agent.ok(&spend).await, "Paid 0.0020");
    agent.fails(&format!("tabs freeze {tab}"), 1, "set TAB_ADMIN_TOKEN").await;
    agent.with("TAB_ADMIN_TOKEN", &token).fails(&format!("tabs freeze {tab}"), 1, "UNAUTHORIZED").await;

    let replaced = operator.ok(&format!("tabs token {tab}")).await;
    agent.fails(&spend, 1, "UNAUTHORIZED").await;
    assert_shows(&agent.with("TAB_TOKEN", exported(&replaced, "TAB_TOKEN")).ok(&spend).await, "Paid 0.0020");

    let existing = world.account("0").await.account;
    assert_eq!(operator.json(&format!("tabs open {existing}")).await["tab"], json!(existing));
    operator.fails(&format!("tabs open {existing}"), 1, "TAB_EXISTS").await;
    operator.fails("tabs open 0.0.999999", 1, "ACCOUNT_NOT_FOUND").await;
}

#[tokio::test]
async fn terms_and_freezes_bind_the_next_spend() {
    let dev = Dev::start();
    let (tab, seller) = (dev.get("tab"), dev.get("sellerAccount"));
    for (action, flags, answer) in [
        ("set", "--per-call '$0.20' --window-cap '2 usdc' --floor 1", "Paid 0.2000"),
        ("freeze", "", "TAB_FROZEN"),
        ("unfreeze", "", "Paid 0.2000"),
        ("set", &format!("--drop {seller} --allow '0.0.71, 0.0.72'"), "SELLER_NOT_ALLOWLISTED"),
        ("set", "--sellers ANY --keep .5 --grace 10", "Paid 0.2000"),
        ("set", "--window-cap 0.7", "WINDOW_CAP"),
    ] {
        dev.ok(&format!("tabs {action} {tab} {flags}")).await;
        assert_shows(&dev.ok(&format!("spend {}", dev.feed(100))).await, answer);
    }
    let status = dev.ok("status").await;
    for words in ["Allowlist 0.0.71, 0.0.72", "Keep 0.5000", "Grace 10 windows", "Per-call cap 0.2000"] {
        assert_shows(&status, words);
    }
    dev.fails(&format!("tabs set {tab}"), 1, "at least one term").await;
    dev.fails(&format!("tabs set {tab} --floor -1"), 2, "cannot be negative").await;

    let named = dev.json(&format!("tabs set {tab} --name Scout --skill '17, 0'")).await;
    let computed = dev.json(&format!("uaid --name Scout --skill 0,17 --native-id hedera:testnet:{tab}")).await;
    assert_eq!(named["uaid"].as_str().unwrap(), computed["uaid"]);
}

#[tokio::test]
async fn a_route_is_sold_at_the_url_that_is_printed() {
    let dev = Dev::start();
    let route = format!("tabs route {}", dev.get("tab"));
    let upstream = always(200, "sunny").await;
    let set = dev.ok(&format!("{route} --prefix forecast --price '$.01' --upstream {upstream}")).await;
    assert_eq!(dev.ok(&route).await, set);
    let url = set.lines().nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(get(url).await["accepts"][0]["amount"], "10000");

    dev.fails(&format!("{route} --prefix /forecast"), 2, "--price").await;
    assert_shows(&dev.ok(&format!("{route} --prefix /forecast --remove")).await, "No routes.");
}
