//! How the commands reach a gateway.

use tab_client::Client;
use tab_gateway::Limits;

use crate::*;

#[tokio::test]
async fn a_firewall_finds_a_user_agent_and_a_length() {
    let firewall = rig::site(async |request| {
        let has = |name| request.headers.contains_key(name);
        let passes = has("user-agent") && (request.method == "GET" || has("content-length"));
        rig::reply(403, &json!({"error": "seen", "code": if passes { "PASSED" } else { "BLOCKED" }}).to_string())
    })
    .await;
    let shell = Shell::at(&firewall).with("TAB_ADMIN_TOKEN", "secret");
    for line in ["status", "health", "pause", "tabs freeze 0.0.7", &format!("spend {firewall}")] {
        shell.fails(line, 1, "PASSED").await;
    }
}

#[tokio::test]
async fn only_a_gateway_on_another_machine_is_reached_through_the_proxy() {
    let answering = async |code| always(403, json!({"error": "seen", "code": code})).await;
    let (gateway, proxy) = (answering("DIRECT").await, answering("PROXIED").await);
    let by_name = gateway.replace("127.0.0.1", "localhost");
    for variable in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        for (url, way) in [(&*gateway, "DIRECT"), (&*by_name, "DIRECT"), ("http://gateway.invalid", "PROXIED")] {
            let shell = Shell::at(url).with(variable, &proxy).with("TAB_TOKEN", "secret");
            shell.fails(&format!("spend {gateway}"), 1, way).await;
        }
    }
}

#[test]
fn a_spend_outwaits_a_gateway_with_the_default_limits() {
    let limits = Limits::default();
    let before_paying = limits.seller_timeout + limits.lookup_timeout + limits.hold_timeout;
    let after = limits.paid_timeout + limits.lookup_timeout + limits.outcome_wait + limits.receipt_wait;
    assert!(Client::SPEND_TIMEOUT > before_paying + after);
}
