//! Hook input and logs that nobody meant to write.

use pollster::block_on;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use crate::*;

const CAP: u64 = 1_000_000;

/// Removes, replaces or inserts a few bytes.
fn mangle(text: &str, edits: &[(Index, usize, Vec<u8>)]) -> Vec<u8> {
    edits.iter().fold(text.as_bytes().to_vec(), |mut bytes, (at, removed, added)| {
        let at = at.index(bytes.len() + 1);
        bytes.splice(at..bytes.len().min(at + removed), added.iter().copied());
        bytes
    })
}

fn edits(most: usize) -> impl Strategy<Value = Vec<(Index, usize, Vec<u8>)>> {
    let byte = prop_oneof![4 => select(&b"0159af\"\\{}[],:-.eE \r\n"[..]), 1 => any::<u8>()];
    prop::collection::vec((any::<Index>(), 0..3_usize, prop::collection::vec(byte, 0..3)), 0..=most)
}

/// Members as text, since a key may repeat and a number may be too long for a float.
fn members() -> impl Strategy<Value = String> {
    let member = |key: &'static str, values: &'static [&'static str]| {
        select(values).prop_map(move |value| format!("\"{key}\":{}", value.replace("SELLER", SELLER)))
    };
    let one = prop_oneof![
        member("payTo", &["\"SELLER\"", "\"SELLER0\"", "\"0.0.7\"", "[\"SELLER\"]", "null", "7"]),
        member("pay\\u0054o", &["\"SELLER\"", "\"0.0.7\""]),
        member("amount", &["\"7\"", "\"1000001\"", "\"-7\"", "\"\"", "\"0x7\"", "0.25", "-1", "1e30", "null", "{}"]),
        member("unit", &["\"microUsdc\"", "\"usd\"", "\"USD\"", "null"]),
        member("asset", &["\"SELLER\"", "\"USDC\"", "null", "1"]),
    ];
    prop::collection::vec(one, 0..3).prop_map(|members| members.iter().map(|member| format!(",{member}")).collect())
}

fn hook_input() -> impl Strategy<Value = Vec<u8>> {
    (members(), prop::option::of(members()), edits(1)).prop_map(|(outer, inner, edits)| {
        let inner = inner.map(|members| format!(r#","paymentChallenge":{{"kind":"x402"{members}}}"#));
        let input =
            format!(r#"{{"payTo":"{SELLER}","amount":"5","unit":"microUsdc"{outer}{}}}"#, inner.unwrap_or_default());
        mangle(&format!(r#"{{"tool_name":"wallet","tool_input":{input}}}"#), &edits)
    })
}

/// The payee and the micro-USDC that a wallet written in JavaScript would find.
fn as_a_wallet_reads(input: &str) -> Option<(String, u64)> {
    let input = &serde_json::from_str::<Value>(input).ok()?["tool_input"];
    let field = |key: &str| [&input["paymentChallenge"][key], &input[key]].into_iter().find(|value| !value.is_null());
    let amount = match field("unit")?.as_str()? {
        "microUsdc" => field("amount")?.as_str()?.parse().ok()?,
        "usd" => Some(field("amount")?.as_f64()?).filter(|usd| *usd >= 0.0).map(|usd| (usd * 1e6).round() as u64)?,
        _ => return None,
    };
    Some((field("payTo")?.as_str()?.trim().to_owned(), amount))
}

fn sound_log() -> String {
    let log = Arc::new(MemoryRecorder::new().clock(TestClock::new()));
    let guard = guard(BudgetPolicy::new(micro(10))).with_recorder(log.clone());
    block_on(guard.release(block_on(guard.hook(&payment(SELLER, 4))))).unwrap();
    for (payee, amount) in [(SELLER, 9), (STRANGER, 1), (SELLER, 2)] {
        answer(&guard, &payment(payee, amount));
    }
    rewrite_log(log.records()).unwrap()
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn an_allow_is_for_the_payee_and_amount_that_the_wallet_will_read(input in hook_input()) {
        let input = String::from_utf8_lossy(&input);
        let Ok(call) = ToolCall::from_json(&input) else { return Ok(()) };
        let log = Arc::new(MemoryRecorder::new());
        let guard = guard(BudgetPolicy::new(micro(CAP.cast_signed()))).without_inner().with_recorder(log.clone());
        let ruling = block_on(guard.hook(&call));
        if let (Decision::Allow, Some(record)) = (ruling.decision, ruling.record) {
            let amount = record.adds().unwrap().micro().cast_unsigned();
            prop_assert_eq!(as_a_wallet_reads(&input), Some((SELLER.to_owned(), amount)), "{}", input);
            prop_assert!(amount <= CAP);
        }
        prop_assert_eq!(fault_in(&log.records()), None);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_mangled_log_fails_or_still_says_what_it_said_and_the_recorder_agrees(edits in edits(3), cut in 0..3_usize) {
        let sound = sound_log();
        let mangled = mangle(&sound[..sound.len() - cut], &edits);
        let report = verify(&mangled[..], &[]).unwrap();
        let values = |log: &[u8]| -> Vec<Value> {
            let lines = log.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
            lines.take(report.head.count as usize).map(|line| serde_json::from_slice(line).unwrap()).collect()
        };
        prop_assert_eq!(values(&mangled), values(sound.as_bytes()));

        let file = tempfile::tempdir().unwrap();
        std::fs::write(file.path().join("log"), &mangled).unwrap();
        let head = block_on(FileRecorder::new(file.path().join("log")).head());
        prop_assert_eq!(head.ok(), report.fault.is_none().then_some(report.head));
    }

    #[test]
    fn whatever_a_guard_writes_verifies(
        steps in prop::collection::vec((-30..60_i64, 0..20_i64, select(&[40, 100][..]), 0..8_i64, 0..6), 1..25),
    ) {
        let clock = TestClock::new();
        let log = Arc::new(MemoryRecorder::new().clock(clock.clone()));
        let (store, mut held) = (Arc::new(MemorySpendStore::new().clock(clock.clone())), Vec::new());
        for (wait, cap, window, amount, act) in steps {
            clock.shift(wait);
            let budget = BudgetPolicy::new(micro(cap)).window(Duration::from_millis(window)).store(store.clone());
            let guard = guard(budget).with_recorder(log.clone()).paused(act == 0);
            let guard = guard.with_inner(move |_: &ToolCall| if act == 1 { Decision::ask("DEAR") } else { Decision::Allow });
            match held.pop_if(|_| act == 2) {
                Some(Ruling { decision: Decision::Ask { .. }, record: Some(ask), .. }) => {
                    block_on(guard.count(&ask)).unwrap();
                }
                Some(ruling) => block_on(guard.release(ruling)).unwrap(),
                None => held.push(block_on(guard.hook(&payment(SELLER, amount)))),
            }
        }
        prop_assert_eq!(fault_in(&log.records()), None);
    }
}
