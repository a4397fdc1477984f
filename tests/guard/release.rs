//! Today's guard in a home that the first release wrote. Its window is ten years, and 9.50 of 20 are spent.

use crate::*;

fn fixture(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/first-release/guard").join(name)
}

fn released_user() -> User {
    let user = User::new();
    fs::create_dir(user.path(".tab")).unwrap();
    for file in fs::read_dir(fixture("home")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), user.path(".tab").join(file.file_name())).unwrap();
    }
    user
}

/// Today's answer may have more keys.
#[track_caller]
fn assert_as_released(today: &Value, name: &str) {
    let released: Value = serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap();
    for (key, value) in released.as_object().unwrap() {
        assert_eq!(&today[key], value, "{key} of {name}");
    }
}

#[test]
fn it_gives_the_answers_that_the_release_gave() {
    let user = released_user();
    assert_eq!(user.ok(&["log", "--all", "--json"]).out, fs::read_to_string(fixture("log.out")).unwrap());
    assert_as_released(&user.ok(&["verify", "--json"]).json(), "verify.out");
    let mut status = user.status();
    // The hook's binary and its registration are no part of the fixture. `init` renews both, and adds to the log.
    user.ok(&["init"]);
    status["hook"] = user.status()["hook"].take();
    assert_as_released(&status, "status.out");
}

#[test]
fn it_spends_on_under_the_old_policy_and_extends_the_old_log() {
    let user = released_user();
    let old_log = user.read(LOG);
    let answer =
        |payee, micro| Ran::of(start(user.command(BINARY, &["hook"]), &payment(payee, micro).to_string())).answer();
    assert_eq!(answer(STRANGER, 1), "deny COUNTERPARTY_NOT_ALLOWLISTED");
    for (payee, micro) in [(SELLER, 4_000_000), ("0.0.7001", 4_000_000), (SELLER, 2_500_000)] {
        assert_eq!(answer(payee, micro), "allow");
    }
    assert_eq!(answer(SELLER, 1), "deny BUDGET_EXCEEDED");
    assert_eq!(user.spent(), "20.000000");
    assert!(user.read(LOG).starts_with(&old_log));
    let report = user.ok(&["verify", "--json"]).json();
    assert_eq!([&report["allowed"], &report["denied"]], [5, 4]);
}
