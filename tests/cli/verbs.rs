//! The ten verbs.

use std::fs;

use crate::rig::{World, eventually, usdc};
use crate::*;

#[tokio::test]
async fn a_purchase_shows_in_every_read() {
    let dev = Dev::start();
    let (tab, seller) = (dev.get("tab"), dev.get("sellerAccount"));
    let quote = dev.ok(&format!("quote {}", dev.feed(25))).await;
    assert_shows(&quote, "Price 0.0500");
    assert_shows(&quote, "A spend would pass.");
    assert_shows(&dev.ok("receipts").await, "No receipts.");

    let bought = dev.ok(&format!("spend {}", dev.feed(25))).await;
    assert_shows(&bought, &format!("Paid 0.0500 USDC to {seller} in transaction"));
    assert_shows(&bought, r#""title":"Item 25""#);

    for (verb, words) in [
        ("status", "Available 0.2000".to_owned()),
        ("holds", format!("committed 0.0500 {seller}")),
        ("receipts", format!("debit -0.0500 {seller}")),
        ("counterparties", "No payers".to_owned()),
        ("ceiling", "Ceiling 0.2500".to_owned()),
        ("settlements", "No settlements.".to_owned()),
        ("tabs", format!("{tab} starter Unrated -0.0500 0.0000 0.2000 0.2500")),
        ("tabs list", "1 in all, owing or holding 0.0500 of 0.2500.".to_owned()),
        ("health", "Gateway ok".to_owned()),
    ] {
        assert_shows(&dev.ok(verb).await, &words);
    }
    for (verb, route) in [
        ("status", format!("/v1/tabs/{tab}")),
        ("holds", format!("/v1/tabs/{tab}/holds")),
        ("receipts --order ASC", format!("/v1/tabs/{tab}/entries")),
        ("ceiling", format!("/v1/tabs/{tab}/ceiling")),
        ("tabs", "/v1/tabs".to_owned()),
        ("health", "/health".to_owned()),
    ] {
        // A row gets its consensus time a moment after it is booked.
        eventually(&format!("{verb} --json to be the API's reply"), async || {
            let reply = get(&format!("{}{route}", dev.get("gatewayUrl"))).await;
            (reply == dev.json(verb).await).then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn income_shows_as_a_payer_and_a_settlement() {
    let world = World::new("window = '2s'").await;
    let server = world.serve().await;
    let (agent, payer) = (server.open(&world, json!({})).await, world.account("5").await);
    let shell = Shell::at(&server.url).with("TAB_ACCOUNT_ID", agent.tab);
    world.teller.transfer(&payer, world.float.account, usdc("1.5"), &agent.tab.to_string()).await.unwrap();

    for (verb, words) in [
        ("counterparties", format!("{} 1.5000", payer.account)),
        ("settlements", "clean 1.5000 0.0000 0.0000 1.5000".to_owned()),
        ("export settlements", ",clean,1.500000,0.000000,0.000000,1.500000,".to_owned()),
    ] {
        let shown = async || Some(shell.ok(verb).await).filter(|out| out.lines().count() > 1);
        assert_shows(&eventually(verb, shown).await, &words);
    }
    assert_shows(&shell.ok("receipts --kind ' Credit'").await, &format!("credit 1.5000 {}", payer.account));
    for rows in ["entries", "settlements"] {
        export::assert_every_key_has_a_column(&shell, rows).await;
    }
}

#[tokio::test]
async fn a_refusal_exits_0_and_says_what_to_do() {
    let dev = Dev::start();
    for verb in ["spend", "quote"] {
        let out = dev.ok(&format!("{verb} {}", dev.feed(100))).await;
        assert_shows(&out, "PER_CALL_CAP");
        assert_shows(&out, "ask your operator");
    }
    let refused = dev.json(&format!("spend {}", dev.feed(100))).await;
    assert_eq!(refused["refused"]["evidence"], json!({"requested": "0.2000", "cap": "0.0500"}));
    assert_eq!(dev.json("status").await["balance"], "0.000000");
}

#[tokio::test]
async fn a_key_pays_once_and_rows_come_in_pages() {
    let dev = Dev::start();
    let spend = format!("spend {} --key order-17", dev.feed(1));
    let (first, again) = (dev.json(&spend).await, dev.json(&spend).await);
    assert_eq!(first["paid"]["transactionId"].as_str().unwrap(), again["paid"]["transactionId"]);
    assert_eq!(dev.json("status").await["balance"], "-0.002000");
    dev.fails(&format!("spend {} --key order-17", dev.feed(2)), 1, "IDEMPOTENCY_CONFLICT").await;

    let (_, newest, hint) = dev.run("receipts -n 1").await;
    assert_shows(&newest, "debit");
    let flags = hint.trim().strip_prefix("There are more: add ").unwrap();
    assert_shows(&dev.ok(&format!("receipts -n 1 {flags}")).await, "hold");
}

#[tokio::test]
async fn bodies_go_to_and_from_files_byte_for_byte() {
    let dev = Dev::start();
    let echo = format!("spend {}/echo", dev.get("sellerUrl"));
    let bytes: Vec<u8> = (0..=255).collect();
    fs::write(dev.path("in put"), &bytes).unwrap();
    let binary = format!("{echo} -H 'Content-Type:image/png' --key 'my key'");

    dev.fails(&format!("{binary} -d '@in put' -o no/such/folder"), 1, "cannot write no/such/folder").await;
    dev.fails(&format!("{binary} -d @missing"), 1, "cannot read missing").await;
    assert_eq!(dev.json("status").await["balance"], "0.000000");

    assert_shows(&dev.ok(&format!("{binary} -d '@in put'")).await, "add --idempotency-key 'my key' --output FILE");
    let mut piped = dev.command(&format!("{binary} -d @- -o out"));
    piped.stdin(fs::File::open(dev.path("in put")).unwrap());
    assert_shows(&rig::run(piped).await.1, "Saved 256 bytes to out.");
    assert_eq!(fs::read(dev.path("out")).unwrap(), bytes);
    assert_eq!(dev.json("status").await["balance"], "-0.001000");

    dev.ok(&format!("spend {} -o out", dev.feed(100))).await;
    assert_eq!(fs::read(dev.path("out")).unwrap(), bytes, "a refusal leaves the file alone");
    let long = r#"{"n":12345678901234567890.10}"#;
    assert_shows(&dev.ok(&format!("{echo} -d '{long}' --json")).await, long);
}

#[tokio::test]
async fn values_are_read_as_people_type_them() {
    let dev = Dev::start();
    let sloppy = dev
        .with("TAB_GATEWAY_URL", format!(" {}/\r", dev.get("gatewayUrl").to_uppercase()))
        .with("TAB_ACCOUNT_ID", format!("{} \r", dev.get("tab")))
        .with("TAB_TOKEN", format!("{}\r\n", dev.get("tabToken")));
    for (max, affordable) in [("$0.05", true), (" .05 USDC", true), ("0.049999", false), ("0", false)] {
        let quote = sloppy.json(&format!("quote ' {} ' -X get --max '{max}'", dev.feed(25))).await;
        assert_eq!(quote["affordable"], affordable, "{max}");
    }
    let spend = format!("spend {}", dev.feed(1));
    for (flags, code, why) in [
        ("--max 0,05", 2, "a comma is ambiguous"),
        ("--max -1", 2, "cannot be negative"),
        ("--max 0.0000001", 2, "six decimal places"),
        ("--max ''", 2, "write it like 0.25"),
        ("--tab 0.0.7-abcde", 1, "leave out the checksum"),
        ("-H Accept", 1, "write each header like"),
        ("-H 'A: 1' -H 'a: 2'", 1, "given twice"),
    ] {
        dev.fails(&format!("{spend} {flags}"), code, why).await;
    }
    dev.fails("spend 127.0.0.1/feed/1", 1, "must start with https://").await;
    dev.with("TAB_ACCOUNT_ID", "").fails("status", 1, "set TAB_ACCOUNT_ID").await;
    dev.with("TAB_TOKEN", "Bearer abc").fails(&spend, 1, "TAB_TOKEN has a space").await;
    dev.with("TAB_GATEWAY_URL", "localhost:8402").fails("health", 1, "write it like http://").await;
    assert_eq!(dev.json("receipts").await, json!([]));
}
