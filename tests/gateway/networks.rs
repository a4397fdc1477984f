//! A gateway on a network and a database that behave as real ones do.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tab_core::AccountId;
use tab_core::host::Entropy;
use tab_gateway::setup::replace_file;
use tab_hedera::{KeyKind, PrivateKey};
use tab_ledger::Topic;
use tab_localnet::{Pace, serve};
use tab_x402::system::System;
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::rig::{Server, World, eventually, run, tab, usdc};

#[tokio::test]
async fn a_hollow_account_from_a_faucet_becomes_a_float_that_pays() {
    let mut world = World::new("").await;
    (world.float, world.dir) = (world.teller.hollow_account().await.unwrap(), TempDir::new().unwrap());
    replace_file(&world.path("float.key"), &PrivateKey::generate(KeyKind::Ecdsa, [1; 32]).to_der_hex()).unwrap();
    let (code, _, errors) = world.bootstrap().await;
    assert!(code == 1 && errors.contains("not this account's key"), "{errors}");

    // As an EVM wallet exports it.
    let der = world.float.key.to_der_hex();
    replace_file(&world.path("float.key"), &format!("0x{}", &der[der.len() - 64..])).unwrap();
    let (code, output, errors) = world.bootstrap().await;
    assert!(code == 0 && output.contains("associated") && output.contains("50211"), "{output}{errors}");

    world.teller.give(world.float.account, usdc("10"), "").await.unwrap();
    world.configure("listen = '127.0.0.1:0'\nstand_in = true\nhubs = ['0.0.1001']\nallow_hosts = ['127.0.0.1']");
    let server = world.serve().await;
    let agent = server.open(&world, json!({"sellers": "any"})).await;
    server.spend(&agent, world.shop.feed(5)).await;
    assert_eq!(world.balance(world.shop.account).await, usdc("0.01"));
}

#[tokio::test]
async fn a_bootstrap_that_reaches_no_node_names_the_port() {
    let world = World::new("").await;
    // A port that is ours and does not listen refuses every connection.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    fs::create_dir(world.path("other")).unwrap();
    let (account, node) = (world.float.account.to_string(), format!("0.0.3={}", closed.local_addr().unwrap()));
    let fixed = ["bootstrap", "--network=testnet", "--key-file=float.key", "--config=other/gateway.toml"];
    let args = [&fixed[..], &["--account", &account, "--mirror", &world.mirror_url, "--node", &node]].concat();
    let (code, _, errors) = world.run(&args).await;
    assert!(code == 1 && errors.contains("port 50211"), "{errors}");
}

#[tokio::test]
async fn a_running_gateway_follows_the_node_list() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let newcomer = AccountId::new(9);
    serve::node(&world.net, newcomer).await.unwrap();
    world.net.set_nodes([newcomer]);
    let spend = async || server.try_spend(&agent, world.shop.feed(1)).await.filter(|(status, _)| *status == 200);
    eventually("a spend through the new node", spend).await;
    assert_eq!(world.balance(world.shop.account).await, usdc("0.002"));
}

#[tokio::test]
async fn a_payment_that_no_node_would_take_any_more_is_not_signed() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    eventually("the tab on its topic", async || world.published(Topic::Ceilings, "register").await.pop()).await;
    // The shop's payments live for 20 s.
    world.net.set_pace(Pace { consensus: Duration::from_secs(11), ..Pace::default() });
    let (status, reply) = server.try_spend(&agent, world.shop.feed(1)).await.unwrap();
    assert_eq!((status, &reply["code"]), (503, &json!("CONSENSUS_UNAVAILABLE")), "{reply}");
}

#[tokio::test]
#[ignore = "needs TAB_TEST_POSTGRES, which .ci/servers.sh sets"]
async fn a_client_certificate_logs_in_on_postgres() {
    let (world, variable) =
        (World::new("").await, |name: &str| std::env::var(format!("TAB_TEST_POSTGRES{name}")).unwrap());
    let name = format!("certified_{}", hex::encode(&System.seed()[..8]));
    let create = format!("CREATE DATABASE {name} OWNER certified");
    assert!(Command::new("psql").args(["-Xq", "-c", &create, &variable("")]).status().unwrap().success());
    for (from, to) in
        [("_CA", "ca.crt"), ("_CERT", "tab.crt"), ("_KEY", "tab.key"), ("_KEY", "open.key"), ("_CERT", "no.key")]
    {
        replace_file(&world.path(to), &fs::read_to_string(variable(from)).unwrap()).unwrap();
    }
    fs::set_permissions(world.path("open.key"), Permissions::from_mode(0o644)).unwrap();

    // The failures run in another folder, since the paths are relative to the config's.
    let (port, elsewhere) = (variable("").parse::<url::Url>().unwrap().port().unwrap(), TempDir::new().unwrap());
    let serve = |query: &str| {
        world
            .configure(&format!("database = 'postgres://certified@127.0.0.1:{port}/{name}?sslrootcert=ca.crt{query}'"));
        tab()
    };
    for (query, cause) in [
        ("", "client certificate"),
        ("&sslcert=tab.crt", "both sslcert and sslkey"),
        ("&sslcert=absent.crt&sslkey=tab.key", "cannot read sslcert"),
        ("&sslcert=tab.key&sslkey=tab.key", "no PEM certificate"),
        ("&sslcert=tab.crt&sslkey=no.key", "no PEM private key"),
        ("&sslcert=tab.crt&sslkey=open.key", "mode 0600"),
        ("&sslcert=ca.crt&sslkey=tab.key", "cannot use sslkey"),
    ] {
        let mut command = serve(query);
        command.args(["serve", "--config"]).arg(world.path("gateway.toml")).current_dir(&elsewhere);
        let (code, _, errors) = run(command).await;
        assert!(code == 1 && errors.contains(cause), "{query}: {errors}");
    }
    let server = Server::start_in(world.dir.path(), serve("&sslcert=tab.crt&sslkey=tab.key")).await;
    let agent = server.open(&world, json!({})).await;
    server.spend(&agent, world.shop.feed(5)).await;
    assert_eq!(server.read(&agent, "").await["balance"], json!(-usdc("0.01")));
}
