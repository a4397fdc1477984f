//! `log --csv`.

use std::collections::BTreeMap;

use crate::*;

fn rows(user: &User, args: &[&str]) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(user.ok(args).out.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn it_holds_the_whole_log_in_dollars() {
    let user = User::with_cap("5");
    user.answer(&payment(SELLER, 1_500));
    (0..20).for_each(|_| drop(user.answer(&payment(STRANGER, u64::MAX))));
    let all = rows(&user, &["log", "--csv"]);
    let cells = |row: usize| ["seq", "decision", "payTo", "amount", "counted"].map(|column| &all[row][column]);
    assert_eq!(cells(1), ["2", "allow", SELLER, "0.001500", "0.001500"]);
    assert_eq!(cells(21), ["22", "deny", STRANGER, "18446744073709.551615", ""]);
    assert_eq!(all[0]["note"], "$5.00 in any 24h, 1 on the allowlist");
    assert_eq!(rows(&user, &["log", "--csv", "-n", "2"]), all[20..]);
    assert_eq!(user.ok(&["log"]).out.lines().count(), 20);
    assert_eq!(user.ok(&["log", "--all", "--json"]).out, user.read(LOG));
}

#[test]
fn other_peoples_text_stays_text() {
    let user = User::with_cap("5");
    for (given, written) in [
        ("=1+1", "'=1+1"),
        ("+A1", "'+A1"),
        ("-A1", "'-A1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\t =A1", "'\t =A1"),
        ("\r=A1", "\\r=A1"),
        ("a\",\n=A1\u{1b}", "a\",\n=A1\\u{1b}"),
    ] {
        let input = json!({ "payTo": SELLER, "amount": "1", "unit": "microUsdc", "asset": given, "network": given });
        user.answer(&with(call(given, input), "tool_use_id", given));
        let row = &rows(&user, &["log", "--csv", "-n", "1"])[0];
        assert_eq!(["tool", "call", "asset", "network"].map(|column| &row[column]), [written; 4]);
    }
}
