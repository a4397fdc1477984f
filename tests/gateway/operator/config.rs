//! The database and the alerts in `gateway.toml`.

use reqwest::Method;
use serde_json::json;

use super::{Postgres, unavailable};
use crate::rig::{World, eventually, usdc};

/// What `tab serve` says as it refuses to start with these settings.
async fn refusal(world: &World, settings: &str) -> String {
    let clean = std::fs::read(world.path("gateway.toml")).unwrap();
    world.configure(settings);
    let (code, _, said) = world.run(&["serve"]).await;
    std::fs::write(world.path("gateway.toml"), clean).unwrap();
    assert!(code == 1 && !said.contains("hunter"), "{settings}: {said}");
    said
}

#[tokio::test]
async fn a_bad_setting_is_named_and_no_secret_is_repeated() {
    let world = World::new("").await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (settings, expected) in [
        (&*format!("database = 'postgres://tab:hunter@{closed}/tab'"), "cannot open the PostgreSQL database"),
        ("database = 'postgres:/tab:hunter@localhost/tab'", "write it like postgres://"),
        ("database = 'host=localhost password=hunter'", "write it like postgres://"),
        ("database = 'mysql://tab:hunter@localhost/tab'", "write it like postgres://"),
        ("database = ' '", "a SQLite file's path"),
        ("limits.exposure = 2.5", "in quotes"),
        ("limits.exposure = '1,000'", "comma"),
        ("limits.exposure = -1", "negative"),
        ("alerts.webhook_url = 'localhost/hunter'", "alerts.webhook_url is not"),
        ("alerts.webhook_url = 'http://localhost/hunter'", "set TAB_WEBHOOK_SECRET"),
        ("alerts.low_flaot = 5", "low_flaot"),
    ] {
        let said = refusal(&world, settings).await;
        assert!(said.contains(expected), "{settings}: {said}");
    }
}

#[tokio::test]
#[ignore = "needs TAB_TEST_POSTGRES, which .ci/servers.sh sets"]
async fn a_postgres_password_comes_from_the_url_or_a_file_and_tls_is_verified() {
    let (world, database) = (World::new("").await, Postgres::new());
    let login = |password: &str| format!("database = '{}'", database.url.replace('@', &format!(":{password}@")));
    assert!(refusal(&world, &login("hunter")).await.contains("password authentication failed"));
    world.configure(&login(&database.password));
    drop(world.serve().await);

    tab_gateway::setup::replace_file(&world.path("password"), &database.password).unwrap();
    world.configure("database_password_file = 'password'");
    assert!(refusal(&world, &format!("database = '{}?sslmode=require'", database.url)).await.contains("TLS"));
    std::fs::copy(std::env::var("TAB_TEST_POSTGRES_CA").unwrap(), world.path("ca.crt")).unwrap();
    world.configure(&format!("database = '{}?sslrootcert=ca.crt'", database.url));
    assert_eq!(world.serve().await.get("/health").await["ok"], true);
}

#[tokio::test]
async fn a_move_to_another_database_keeps_tokens_routes_and_the_pause() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let (routes, route) =
        (format!("/tabs/{}/routes", agent.tab), json!({"prefix": "/a", "price": "0.01", "upstream": world.shop.url}));
    let before = server.admin(Method::POST, &routes, json!({"set": route})).await;
    server.spend(&agent, world.shop.feed(5)).await;
    server.admin(Method::POST, "/pause", json!({})).await;
    eventually("rest", async || (server.metric("tab_unresolved_payments").await == Some(0.0)).then_some(())).await;
    drop(server);

    assert!(refusal(&world, "database = 'new.db'").await.contains("tab rebuild"));
    world.configure("database = 'new.db'");
    assert!(world.run(&["rebuild", "--from=gatewya.db"]).await.2.contains("names no file"));
    let (code, _, errors) = world.run(&["rebuild", "--from=gateway.db"]).await;
    assert_eq!(code, 0, "{errors}");
    let server = world.serve().await;
    assert_eq!(server.admin(Method::POST, &routes, json!({})).await, before);
    assert_eq!(unavailable(&server, &agent, world.shop.feed(5)).await, "GATEWAY_PAUSED");
    server.admin(Method::POST, "/resume", json!({})).await;
    server.spend(&agent, world.shop.feed(5)).await;
    assert_eq!(server.read(&agent, "").await["balance"], json!(-usdc("0.02")));
    world.assert_verifies().await;
}
