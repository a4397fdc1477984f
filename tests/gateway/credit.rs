//! Settlement, scoring and the starter floor, in real time. The simulator has the scenarios that take longer.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::rig::{World, eventually, usdc};

#[tokio::test]
async fn debt_is_repaid_first_and_the_rest_is_paid_out() {
    let world = World::new("window = '2s'").await;
    let (server, buyer) = (world.serve().await, world.buyer().await);
    let agent = server.open(&world, json!({})).await;
    server.sell(&agent, "5").await;
    server.spend(&agent, world.shop.feed(25)).await;
    let carried = eventually("a settlement", async || server.rows(&agent, "/settlements").await.pop()).await;
    assert_eq!((&carried["outcome"], &carried["outstanding"]), (&json!("carried"), &json!("0.050000")));

    world.buy(&buyer, server.report(&agent)).await;
    server.until(&agent, "starter", false).await;
    world.assert_verifies().await;
    let clean = server.rows(&agent, "/settlements").await.pop().unwrap();
    assert_eq!(
        (&clean["outcome"], &clean["paid"], &clean["rampToBp"]),
        (&json!("clean"), &json!("4.950000"), &json!(3000))
    );
    assert_eq!(world.balance(agent.tab).await, usdc("4.95"));

    // 5.00, at 0.60 for a young payer and 0.80 for the only one, by the multiple of tier C and the ramp.
    let ceiling = server.read(&agent, "/ceiling").await;
    assert_eq!((&ceiling["inputs"]["revenue"], &ceiling["ceiling"]), (&json!("2.400000"), &json!("0.720000")));
    let payer = &server.rows(&agent, "/counterparties").await[0];
    assert_eq!((&payer["bp"], &payer["reasons"]), (&json!(4800), &json!(["YOUNG_ACCOUNT", "CONCENTRATED"])));
}

#[tokio::test]
async fn a_hundred_tabs_from_one_wallet_get_one_starter_floor() {
    let world = World::new("").await;
    let (servers, wallet) = ([world.serve().await, world.serve().await], world.account("0").await);
    let mut owners = Vec::new();
    for n in 0..100 {
        // Every tenth is a grandchild, which has the same root.
        let funder = owners.last().filter(|_| n % 10 == 9).unwrap_or(&wallet);
        owners.push(world.teller.child_of(funder).await.unwrap());
    }
    join_all(owners.into_iter().enumerate().map(|(n, owner)| servers[n % 2].open_for(owner, json!({})))).await;

    let all = servers[0].get("/v1/tabs?limit=1000").await;
    let ceilings: Vec<&Value> = all["tabs"].as_array().unwrap().iter().map(|tab| &tab["ceiling"]).collect();
    let count = |ceiling: &str| ceilings.iter().filter(|other| **other == ceiling).count();
    assert_eq!((count("0.250000"), count("0.000000")), (1, 99));
    world.assert_verifies().await;
}
