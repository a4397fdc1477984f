//! The Rust client, which the commands are built on.

mod example;

use tab_client::Client;

use crate::*;

#[tokio::test]
async fn the_manuals_example_buys_once_and_reads_a_refusal() {
    let (manual, example) = (include_str!("../../../crates/tab-client/README.md"), include_str!("example.rs"));
    assert!(manual.contains(&format!("```rust\n{example}```")), "tab-client's README must show example.rs");

    let dev = Dev::start();
    let client = Client::new(dev.get("gatewayUrl")).unwrap().with_token(dev.get("tabToken"));
    let buy =
        async |items, order| example::buy(&client, dev.get("tab").parse().unwrap(), &dev.feed(items), order).await;
    for _ in 0..2 {
        assert!(buy(25, "order-17").await.unwrap().unwrap().contains("Item 25"));
    }
    assert_eq!(buy(100, "order-18").await.unwrap(), None);
    assert_eq!(dev.json("status").await["balance"], "-0.050000");
}

#[test]
fn it_can_neither_sign_nor_score() {
    let mut tree = Command::new(env!("CARGO"));
    tree.args("tree --frozen --package tab-client --all-features --edges normal,build --prefix none".split(' '));
    let output = tree.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let crates: std::collections::BTreeSet<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();

    let ours: Vec<_> = crates.iter().copied().filter(|name| name.starts_with("tab-")).collect();
    assert_eq!(ours, ["tab-client", "tab-core"]);
    let signs =
        |name: &&str| ["25519", "k256", "ecdsa", "alloy", "hiero", "hedera"].iter().any(|part| name.contains(part));
    assert_eq!(crates.into_iter().find(signs), None);
}
