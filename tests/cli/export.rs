//! `tab export`.

use std::collections::BTreeMap;

use crate::*;

fn rows(csv: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn entry(i: u64, hold_id: &str) -> Value {
    json!({"i": i, "kind": "debit", "at": "1800000000.000000007", "ts": "1799999999.000000000", "window": 1, "seq": i,
        "token": "0.0.5", "amount": "-0.050000", "holdId": hold_id})
}

/// Fails when the API gains a field that the CSV would drop.
pub async fn assert_every_key_has_a_column(shell: &Shell, kind: &str) {
    let csv = shell.ok(&format!("export {kind}")).await;
    let columns: Vec<_> = csv.lines().next().unwrap().split(',').chain(["at", "ts"]).collect();
    let ndjson = shell.ok(&format!("export {kind} --format NDJSON")).await;
    assert_ne!(ndjson, "");
    for line in ndjson.lines() {
        for key in serde_json::from_str::<BTreeMap<String, Value>>(line).unwrap().keys() {
            assert!(columns.contains(&key.as_str()), "{kind} has no column {key}");
        }
    }
}

#[tokio::test]
async fn the_books_of_one_tab_or_of_all() {
    let dev = Dev::start();
    assert_eq!(dev.ok("export").await.lines().count(), 1, "an empty book has its heading");
    let key = public_key();
    let opened = dev.json(&format!("tabs open --create-account {key} --floor 1 --sellers any")).await;
    let (first, second) = (dev.get("tab"), opened["tab"].as_str().unwrap());
    for (tab, items) in [(first, 25), (first, 100), (second, 1)] {
        dev.ok(&format!("spend {} --tab {tab}", dev.feed(items))).await;
    }
    let summary = |csv: String| -> Vec<_> {
        rows(&csv).iter().map(|row| ["tab", "kind", "amount", "rule"].map(|key| &*row[key]).join("|")).collect()
    };
    let all = [
        format!("{first}|hold|0.050000|"),
        format!("{first}|debit|-0.050000|"),
        format!("{first}|refusal||PER_CALL_CAP"),
        format!("{second}|hold|0.002000|"),
        format!("{second}|debit|-0.002000|"),
    ];
    assert_eq!(summary(dev.ok("export").await), all[..3]);
    assert_eq!(summary(dev.ok(&format!("export receipts --tab {second}")).await), all[3..]);
    assert_eq!(summary(dev.ok("export --all").await), all);
    assert_eq!(summary(dev.with("TAB_ACCOUNT_ID", "").ok("export").await), all);
    assert_every_key_has_a_column(&dev, "entries").await;
    dev.fails("export --tab 0.0.999999", 1, "TAB_NOT_FOUND").await;
}

#[tokio::test]
async fn no_cell_is_a_formula() {
    let texts = ["=1+1", "+1", "-1+1", "@SUM(A1)", " \t=1", "\r=1", "a\",=1", "a\n=1"];
    let entries: Value = (1..).zip(texts).map(|(i, text)| entry(i, text)).collect();
    let rows = rows(&Shell::at(&always(200, entries).await).ok("export").await);
    let cells: Vec<_> = rows.iter().map(|row| &*row["holdId"]).collect();
    assert_eq!(cells, ["'=1+1", "'+1", "'-1+1", "'@SUM(A1)", "' \t=1", "\\r=1", "a\",=1", "a\n=1"]);
    assert_eq!([&rows[0]["amount"], &rows[0]["time"]], ["-0.050000", "2027-01-15T08:00:00.000000007Z"]);
}

/// A gateway whose first page links to a second.
async fn two_pages(second_status: u16) -> Shell {
    let gateway = rig::site(move |request| async move {
        if request.url.query_pairs().any(|(key, value)| key == "after" && value == "1") {
            return rig::reply(second_status, &json!([entry(2, "b")]).to_string());
        }
        let mut first = rig::reply(200, &json!([entry(1, "a")]).to_string())?;
        first.headers.insert("link", r#"</v1/tabs/0.0.7/entries?after=1>; rel="next""#.parse().unwrap());
        Ok(first)
    });
    Shell::at(&gateway.await)
}

#[tokio::test]
async fn every_page_is_read_or_the_export_fails() {
    let whole = rows(&two_pages(200).await.ok("export").await);
    assert_eq!(whole.iter().map(|row| &*row["holdId"]).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(two_pages(503).await.run("export").await.0, 1);
}

#[tokio::test]
async fn a_reader_that_leaves_is_no_fault() {
    let shell = two_pages(200).await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut export = shell.command("export");
    export.stdout(writer);
    assert_eq!(rig::run(export).await, (0, String::new(), String::new()));
}
