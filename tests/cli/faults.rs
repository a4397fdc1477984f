//! A fault exits 1, and what others wrote stays text.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::*;

/// Clears the screen, sets the title, overwrites the line, and reverses what follows.
const HOSTILE: &str = "a\x1b[2J\x1b]0;title\x07\rb\u{9b}31m\u{202e}\x7f\x08c";

#[track_caller]
fn assert_is_text((_, out, errors): &(i32, String, String)) {
    let all = format!("{out}{errors}");
    assert!(all.contains("title"), "the text was not shown at all: {all:?}");
    assert!(!all.contains(|c: char| c != '\n' && (c.is_control() || c == '\u{202e}')), "{all:?}");
}

#[tokio::test]
async fn a_sellers_text_cannot_drive_the_terminal() {
    let dev = Dev::start();
    let free = always(200, HOSTILE).await;
    let offer = json!({"scheme": HOSTILE, "network": HOSTILE, "amount": "1", "asset": HOSTILE, "payTo": HOSTILE});
    let unpayable = always(402, json!({"x402Version": 2, "error": HOSTILE, "accepts": [offer]})).await;
    std::fs::write(dev.path("body"), json!({"text": HOSTILE}).to_string()).unwrap();
    let paid = format!("{}/echo -d @body", dev.get("sellerUrl"));

    for (seller, code) in [(&free, 0), (&paid, 0), (&unpayable, 1)] {
        for json in ["", "--json"] {
            let ran = dev.run(&format!("spend {seller} {json}")).await;
            assert_eq!(ran.0, code, "{ran:?}");
            assert_is_text(&ran);
        }
    }
    assert_eq!(dev.json(&format!("spend {free}")).await["body"], HOSTILE, "JSON loses nothing");
}

#[tokio::test]
async fn nor_can_a_gateways() {
    let faulty = Shell::at(&always(500, json!({"error": HOSTILE, "code": HOSTILE})).await);
    assert_is_text(&faulty.run("status").await);
    let hold = json!({"i": 1, "holdId": HOSTILE, "counterparty": "0.0.8", "amount": "1", "at": null,
        "expiresAt": "1.000000000", "status": "pending"});
    assert_is_text(&Shell::at(&always(200, json!([hold])).await).run("holds").await);
}

#[tokio::test]
async fn every_verb_fails_without_a_gateway() {
    // A socket that is bound and does not listen refuses every connection.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let (shell, buy) = (Shell::at(&url), ["spend", "quote"].map(|verb| format!("{verb} {url}")));
    let reads = "status holds receipts counterparties ceiling settlements tabs health".split(' ');
    for verb in reads.chain(buy.iter().map(String::as_str)) {
        shell.fails(verb, 1, "start one with `tab dev`").await;
        let (code, out, errors) = shell.run(&format!("{verb} --json")).await;
        assert_eq!((code, &serde_json::from_str::<Value>(&out).unwrap()["code"]), (1, &json!("GATEWAY_UNREACHABLE")));
        assert!(!errors.contains("may have paid"));
    }
    shell.fails("export", 1, "start one with `tab dev`").await;
}

#[tokio::test]
async fn the_gateways_faults_exit_1() {
    let dev = Dev::start();
    dev.fails("status 0.0.999999", 1, "TAB_NOT_FOUND").await;
    dev.fails(&format!("spend {}", always(402, "pay me").await), 1, "CHALLENGE_UNEVALUABLE").await;
    dev.fails(&format!("spend {}", rig::site(async |_| rig::hang_up()).await), 1, "SELLER_UNREACHABLE").await;

    let mut health = dev.json("health").await;
    (health["ok"], health["problem"]) = (json!(false), json!("the disk is full"));
    let (code, out, _) = Shell::at(&always(503, health).await).run("health").await;
    assert_eq!(code, 1);
    assert_shows(&out, "Problem the disk is full");
}

#[tokio::test]
async fn a_spend_with_no_result_names_the_key_to_repeat() {
    for gateway in [
        rig::site(async |_| rig::hang_up()).await,
        always(502, json!({"error": "not yet known", "code": "OUTCOME_UNKNOWN"})).await,
        always(504, "<html>a proxy's page</html>").await,
        always(200, "{}").await,
    ] {
        let spend = format!("spend {gateway} --key 'a; b'");
        Shell::at(&gateway).fails(&spend, 1, "repeat the command with --idempotency-key 'a; b'").await;
    }
}

#[tokio::test]
async fn an_interrupted_spend_does_too() {
    let asked = Arc::new(Notify::new());
    let heard = asked.clone();
    let gateway = rig::site(move |_| {
        heard.notify_one();
        std::future::pending()
    })
    .await;
    let shell = Shell::at(&gateway);
    let spend = shell.command(&format!("spend {gateway} --key order-17")).stderr(Stdio::piped()).spawn().unwrap();
    asked.notified().await;
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", spend.id())]).status().unwrap().success());
    let output = spend.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_shows(&String::from_utf8(output.stderr).unwrap(), "--idempotency-key order-17");
}
