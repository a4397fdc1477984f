//! The settings of `gateway.toml`, as people write them.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tab_gateway::setup::replace_file;
use tab_ledger::Topic;

use super::{Postgres, unavailable};
use crate::rig::{Running, World, eventually, run, tab, usdc};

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
        ("limits.reply_bytes = '16 megs'", "like \"16MiB\""),
        ("limits.reply_bytes = -1", "like \"16MiB\""),
        ("limits.header_bytes = 100", "at least 8KiB"),
        ("limits.connections = 0", "at least 8"),
        ("limits.replica_lag = '301s'", "5m at most"),
        ("limits.paid_timeout = '59s'", "shorter than seller_timeout"),
        ("listen = 'localhost'", "like localhost:8402"),
        ("window = '5M'", "M means months"),
        ("proxy.url = 'tab:hunter@localhost:3128'", "the proxy's URL is not valid"),
        ("proxy.url = 'http://localhost:1/hunter@localhost:3128'", "percent-encoded"),
        ("proxy.except = []", "set TAB_PROXY_URL"),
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

    replace_file(&world.path("password"), &database.password).unwrap();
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

#[tokio::test]
async fn a_capital_m_still_means_months_and_is_warned_of() {
    let world = World::new("limits = { request_timeout = '1M', hold_timeout = '2m', reply_bytes = 16_000_000 }").await;
    assert_eq!(world.config().limits.request_timeout, Duration::from_secs(2_630_016));
    let mut warnings = world.serve().await.lines();
    warnings.retain(|line| line.contains("months"));
    assert!(warnings.len() == 1 && warnings[0].contains("limits.request_timeout"), "{warnings:?}");
    assert!(warnings[0].contains("30 days"), "{warnings:?}");
}

#[tokio::test]
async fn sizes_take_units_and_listen_takes_a_name() {
    let world = World::new("listen = 'localhost:0'").await;
    for (typed, bytes) in [("'16MiB'", 16 << 20), ("'1.5 gib'", 3 << 29), ("'16M'", 16_000_000), ("'9000'", 9000)] {
        world.configure(&format!("limits = {{ reply_bytes = {typed}, tab_stored_bytes = {typed} }}"));
        let limits = world.config().limits;
        assert_eq!((limits.reply_bytes, limits.tab_stored_bytes), (bytes, bytes), "{typed}");
    }
    world.configure("limits.reply_bytes = '16M'");
    let server = world.serve().await;
    assert!(server.url.starts_with("http://127.0.0.1:") && !server.lines().concat().contains("months"));
    let mut command = tab();
    command.args(["serve", "--listen", "localhost:0"]).current_dir(&world.dir);
    assert!(Running::start(command).line_with("serving").await.contains("http://127.0.0.1:"));
}

#[tokio::test]
async fn a_file_that_predates_a_limit_keeps_its_meaning() {
    let world = World::new("").await;
    let read = |settings| {
        world.configure(settings);
        let limits = world.config().limits;
        (limits.seller_timeout.as_secs(), limits.paid_timeout.as_secs(), limits.connections)
    };
    assert_eq!(read(""), (60, 300, 5000));
    assert_eq!(read("limits = { seller_timeout = '20s', in_flight = 4000 }"), (20, 300, 10_000));
    assert_eq!(read("limits.seller_timeout = '10m'"), (600, 600, 10_000));
    assert_eq!(read("limits = { seller_timeout = '20s', paid_timeout = '90s', connections = 100 }"), (20, 90, 100));
}

#[tokio::test]
async fn a_comment_line_beside_a_secret_is_skipped() {
    let (world, token) = (World::new("").await, "#hunter-hunter-hunter");
    let key = std::fs::read_to_string(world.path("float.key")).unwrap();
    for (token, file) in
        [(&token[1..], format!("# the operator's\r\n{}\r\n\r\n # May", &token[1..])), (token, token.into())]
    {
        replace_file(&world.path("admin.token"), &file).unwrap();
        let server = world.serve().await;
        assert_eq!(server.post("/v1/admin/pause", token, &json!({})).await.0, 200, "{file}");
        let mut command = tab();
        command.arg("resume").env("TAB_GATEWAY_URL", &server.url).env("TAB_ADMIN_TOKEN", &file);
        let (code, _, errors) = run(command).await;
        assert_eq!(code, 0, "{errors}");
        replace_file(&world.path("float.key"), &format!("# the float\n{key}")).unwrap();
    }
    for file in ["hunter-hunter-hunter\nhunter-the-older\n", "\u{201c}hunter-hunter-hunter\u{201d}\n"] {
        replace_file(&world.path("admin.token"), file).unwrap();
        let said = refusal(&world, "").await;
        assert!(said.contains("one line of ASCII") && !said.contains("hunter"), "{said}");
    }
}

#[tokio::test]
async fn a_mistyped_database_is_named() {
    let world = World::new("").await;
    world.serve().await.open(&world, json!({})).await;
    eventually("a message", async || world.published(Topic::Ceilings, "register").await.pop()).await;
    let said = refusal(&world, "database = 'gatewya.db'").await;
    assert!(said.contains("gatewya.db") && said.contains("correct `database`"), "{said}");
}
