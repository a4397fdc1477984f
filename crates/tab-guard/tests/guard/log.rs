use std::fs;
use std::sync::Arc;

use pollster::block_on;
use proptest::prelude::*;
use serde_json::{Value, json};
use tab_guard::*;

use crate::*;

/// A policy, two allows, a stranger and a payment past the cap.
fn history(recorder: Arc<dyn Recorder>) -> Guard {
    let guard = guard(BudgetPolicy::new(micro(10))).with_recorder(recorder);
    for (payee, amount) in [(SELLER, 4), (SELLER, 5), (STRANGER, 1), (SELLER, 2)] {
        answer(&guard, &payment(payee, amount));
    }
    guard
}

fn records() -> Vec<Record> {
    let log = Arc::new(MemoryRecorder::new());
    history(log.clone());
    log.records()
}

fn bad_line(log: &str, anchors: &[Anchor]) -> Option<u64> {
    verify(log.as_bytes(), anchors).unwrap().fault.map(|fault| fault.line)
}

#[test]
fn a_record_has_the_documented_fields() {
    let records = records();
    assert_eq!(records[0].prev.to_string(), "0".repeat(64));
    let expected = json!({
        "v": 1, "seq": 4, "at": records[3].at, "kind": "decision", "agent": "agent", "tool": "mcp__keeperhub__sign",
        "payTo": STRANGER, "amount": "1", "decision": "deny", "reason": "COUNTERPARTY_NOT_ALLOWLISTED", "by": "tab",
        "prev": records[2].hash, "hash": records[3].hash,
    });
    assert_eq!(serde_json::to_value(&records[3]).unwrap(), expected);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_plain_serialization_is_rfc_8785(text in r#"(?s)(.|,"hash":"|\\|[\x00-\x1f\x7f]){1,12}"#, number in 0..1_u64 << 53) {
        let hash = "ab".repeat(32);
        let policy = json!({
            "allow": [SELLER], "cap": "1", "onUnknown": "ask", "paused": true, "policies": [text], "windowMs": number,
        });
        let full: Record = serde_json::from_value(json!({
            "v": 1, "seq": 1, "at": number, "kind": "anchor", "prev": hash, "hash": hash, "head": hash, "policy": policy,
            "agent": text, "asset": text, "call": text, "host": text, "network": text, "reason": text, "sink": text,
            "tool": text, "txHash": text, "amount": "1", "spent": "2", "approved": true, "counted": false,
            "count": number, "of": number, "by": "keeperhub", "decision": "ask", "payTo": SELLER,
        })).unwrap();
        let line = rewrite_log([full]).unwrap();
        let value: Value = serde_json::from_str(&line).unwrap();
        prop_assert_eq!(line.trim_end(), canonical(&value).unwrap());
        prop_assert_eq!(&hash_record(value.as_object().unwrap()).unwrap().to_string(), value["hash"].as_str().unwrap());
    }
}

#[test]
fn any_change_to_a_line_is_found_at_that_line() {
    let log = rewrite_log(records()).unwrap();
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    let with_third = |third: &str| [lines[0], lines[1], third, lines[3], lines[4]].concat();
    for third in [
        &lines[2].replace("\"amount\":\"5\"", "\"amount\":\"1\""),
        &lines[2].replace("\"amount\":\"5\"", "\"amount\":\"05\""),
        &lines[2].replace("\"v\":1", "\"v\":2"),
        &lines[2].replace('{', "{\"reason\":null,"),
        &lines[2].replace('{', "{\"amount\":\"9\","),
        &lines[2].replace('{', "{\"more\":1,"),
        lines[1],
        "",
        "{\n",
    ] {
        assert_eq!(bad_line(&with_third(third), &[]), Some(3), "{third}");
    }
    assert_eq!(bad_line(&log.replace('\n', "\r\n").replace("\":", "\": "), &[]), None);
}

#[test]
fn replay_catches_a_forgery_with_fresh_hashes_that_breaks_the_policy() {
    type Forgery = fn(&mut Vec<Record>);
    let forgeries: [(u64, Forgery); 8] = [
        (4, |log| log[3].decision = Some(Verdict::Allow)),
        (5, |log| log[4].decision = Some(Verdict::Allow)),
        (3, |log| log[2].spent = Some(0.into())),
        (2, |log| log[1].pay_to = STRANGER.parse().ok()),
        (2, |log| log[1].asset = Some(STRANGER.to_owned())),
        (2, |log| log[0].policy.as_mut().unwrap().paused = true),
        (5, |log| log[4].amount = Some(1.into())),
        (1, |log| drop(log.remove(0))),
    ];
    for (line, forge) in forgeries {
        let mut log = records();
        forge(&mut log);
        assert_eq!(fault_in(&log).map(|fault| fault.line), Some(line));
    }
}

#[test]
fn only_an_anchor_catches_a_consistent_rewrite_or_a_cut_tail() {
    let mut log = records();
    let anchors = [2, 5].map(|count| Anchor { head: log[count - 1].hash, count: count as u64 });
    assert_eq!(verify(rewrite_log(log.clone()).unwrap().as_bytes(), &anchors).unwrap().anchored, 5);

    let cut = rewrite_log(log[..3].to_vec()).unwrap();
    log[2].tool = Some("another".to_owned());
    for (forged, line) in [(cut, 4), (rewrite_log(log).unwrap(), 5)] {
        assert_eq!((bad_line(&forged, &[]), bad_line(&forged, &anchors)), (None, Some(line)));
    }
}

#[test]
fn a_torn_last_line_is_mended_and_other_damage_refuses() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    let guard = history(Arc::new(FileRecorder::new(&path)));
    let sound = fs::read_to_string(&path).unwrap();
    for (cut, zeros, kept) in [(1, "", 5), (2, "", 4), (100, "", 4), (1, "\0", 4), (100, "\0\0", 4)] {
        fs::write(&path, [&sound[..sound.len() - cut], zeros].concat()).unwrap();
        assert_eq!(bad_line(&fs::read_to_string(&path).unwrap(), &[]), None);
        assert_eq!(answer(&guard, &payment(STRANGER, 1)), "deny COUNTERPARTY_NOT_ALLOWLISTED");
        let report = verify(&fs::read(&path).unwrap()[..], &[]).unwrap();
        assert_eq!((report.fault, report.torn, report.head.count), (None, false, kept + 1));
    }

    let edited = sound.replacen("\"amount\":\"5\"", "\"amount\":\"1\"", 1);
    for (damaged, line) in [(edited, "line 3"), (sound.replace('\n', "\r"), "line 1")] {
        fs::write(&path, &damaged).unwrap();
        let ruling = block_on(guard.hook(&payment(SELLER, 1)));
        assert_eq!(ruling.decision, Decision::deny(reason::GUARD_ERROR));
        assert!(ruling.message.contains(line) && ruling.message.contains("move it aside"), "{}", ruling.message);
        assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
    }
}

#[test]
fn a_newer_version_is_not_called_damage() {
    let mut record = json!({ "v": 2, "shape": "new" });
    record["hash"] = json!(hash_record(record.as_object().unwrap()).unwrap());
    assert!(verify(format!("{record}\n").as_bytes(), &[]).unwrap_err().to_string().contains("upgrade"));
}

#[test]
fn guards_with_different_policies_share_one_log_and_read_it_back() {
    let folder = tempfile::tempdir().unwrap();
    let log = FileRecorder::new(folder.path().join("log"));
    let guards = [100, 30].map(|cap| guard(BudgetPolicy::new(micro(cap))).with_recorder(Arc::new(log.clone())));
    let allowed = (0..60).filter(|turn| answer(&guards[turn % 2], &payment(SELLER, 1)) == "allow").count();
    assert_eq!(allowed, 45);

    let mut records = Vec::new();
    log.read_back(|record| {
        records.insert(0, record);
        true
    })
    .unwrap();
    assert_eq!(fault_in(&records), None);
    assert_eq!(rewrite_log(records).unwrap(), fs::read_to_string(folder.path().join("log")).unwrap());
}

#[test]
fn no_payee_that_a_call_names_makes_the_log_unreadable() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("decisions.ndjson");
    let guard = guard(BudgetPolicy::new(micro(10))).with_recorder(Arc::new(FileRecorder::new(&path)));
    for payee in ["007.8.9", "1.0.5", "0.1.05"] {
        let refusal = answer(&guard, &payment(payee, 1));
        assert_eq!(bad_line(&fs::read_to_string(&path).unwrap(), &[]), None, "{payee}");
        assert_eq!(refusal, "deny COUNTERPARTY_NOT_ALLOWLISTED", "{payee}");
    }
}

#[test]
fn a_record_that_could_not_be_read_back_is_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("decisions.ndjson");
    let log = Arc::new(FileRecorder::new(&path));
    history(log.clone());
    let before = fs::read(&path).unwrap();

    let mut record = records().remove(3);
    record.pay_to = Some(Address::Hedera(AccountId::new(u64::MAX)).into());
    let error = block_on(log.record(record.into())).unwrap_err().to_string();
    assert!(error.contains("could not be read back"), "{error}");
    assert_eq!(fs::read(&path).unwrap(), before);
}
