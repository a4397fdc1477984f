//! `tab dev` and `tab demo`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::rig::{Running, http_client, run, tab};

fn dev(dir: &Path, flags: &[&str]) -> Command {
    let mut command = tab();
    command.args(["dev", "--port", "0", "--dir"]).arg(dir).args(flags);
    command
}

async fn start(dir: &Path, flags: &[&str]) -> (Running, Value) {
    let mut running = Running::start(dev(dir, &[&["--json"], flags].concat()));
    let about = serde_json::from_str(&running.line_with("{").await).unwrap();
    (running, about)
}

fn text<'a>(about: &'a Value, key: &str) -> &'a str {
    about[key].as_str().unwrap()
}

async fn state(about: &Value) -> Value {
    let url = format!("{}/v1/tabs/{}", text(about, "gatewayUrl"), text(about, "tab"));
    http_client().get(url).send().await.unwrap().json().await.unwrap()
}

fn spend(about: &Value) -> reqwest::RequestBuilder {
    let request = json!({"tab": about["tab"], "url": format!("{}/feed/25", text(about, "sellerUrl"))});
    http_client().post(format!("{}/v1/spend", text(about, "gatewayUrl"))).json(&request)
}

#[tokio::test]
async fn a_killed_dev_goes_on_where_it_stopped() {
    let dir = tempfile::tempdir().unwrap();
    let (first, before) = start(dir.path(), &["--window", "30d"]).await;
    assert_eq!(spend(&before).send().await.unwrap().status(), 200);
    let (code, _, errors) = run(dev(dir.path(), &[])).await;
    assert!(code == 1 && errors.contains("another process"), "{errors}");
    drop(first);
    let (code, _, errors) = run(dev(dir.path(), &["--window", "5s"])).await;
    assert!(code == 1 && errors.contains("cannot change"), "{errors}");

    let (_second, after) = start(dir.path(), &["--consensus", "100ms", "--mirror-lag", "200ms"]).await;
    for key in ["tab", "tabToken", "adminToken", "topics", "faucet", "floatAccount"] {
        assert_eq!(before[key], after[key]);
    }
    assert_eq!(spend(&after).send().await.unwrap().status(), 200);
    assert_eq!(state(&after).await["balance"], "-0.100000");
}

#[tokio::test]
async fn dev_needs_no_token_but_spends_for_no_web_page() {
    let dir = tempfile::tempdir().unwrap();
    let (_dev, about) = start(dir.path(), &[]).await;
    for (name, value) in [("origin", "https://page.example"), ("origin", "null"), ("host", "page.example")] {
        assert_eq!(spend(&about).header(name, value).send().await.unwrap().status(), 403, "{name}: {value}");
    }
    assert_eq!(state(&about).await["available"], "0.250000");
}

#[tokio::test]
async fn dev_leaves_a_real_gateways_folder_alone() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("float.key"), "precious").unwrap();
    let (code, _, errors) = run(dev(dir.path(), &[])).await;
    assert!(code == 1 && errors.contains("name another folder"), "{errors}");
    assert_eq!(std::fs::read_to_string(dir.path().join("float.key")).unwrap(), "precious");
}

#[tokio::test]
async fn the_demo_tells_its_story_and_dev_serves_it() {
    let dir = tempfile::tempdir().unwrap();
    let mut demo = tab();
    demo.args(["demo", "--dir"]).arg(dir.path());
    let (code, story, errors) = run(demo).await;
    assert_eq!(code, 0, "{story}{errors}");
    let mut rest = story.as_str();
    for word in [
        "PER_CALL_CAP",
        "carried",
        "clean",
        "graduates",
        "tier B",
        "0.2000 on",
        "0%: FUNDED",
        "CONTROL_CLUSTER",
        "VALID",
    ] {
        rest = rest.split_once(word).unwrap_or_else(|| panic!("no {word} in its place:\n{story}")).1;
    }
    assert!(rest.contains("checks hold.") && !story.contains("Pending"), "{story}");
    let (_dev, about) = start(dir.path(), &[]).await;
    let state = state(&about).await;
    assert_eq!((&state["tier"], &state["starter"]), (&json!("B"), &json!(false)));
}

#[tokio::test]
async fn dev_says_how_it_read_a_capital_m() {
    let dir = tempfile::tempdir().unwrap();
    let (dev, about) = start(dir.path(), &["--window", "5M"]).await;
    assert!(dev.lines().iter().any(|line| line.contains("5M is read as 5m")), "{:?}", dev.lines());
    let health = http_client().get(format!("{}/health", text(&about, "gatewayUrl"))).send().await.unwrap();
    assert_eq!(health.json::<Value>().await.unwrap()["windowSeconds"], 300);
}
