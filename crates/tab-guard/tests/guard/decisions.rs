use std::sync::Arc;
use std::time::Duration;

use pollster::block_on;
use serde_json::{Value, json};
use tab_guard::*;

use crate::*;

#[test]
fn the_native_rules_give_keeperhubs_observed_answers() {
    let cases: Value = serde_json::from_str(include_str!("keeperhub-hook.json")).unwrap();
    for case in cases["cases"].as_array().unwrap() {
        let call = ToolCall::from_json(&case["input"].to_string()).unwrap();
        let expected = match case["decision"].as_str().unwrap() {
            "crash" => Decision::deny(reason::AMOUNT_MALFORMED),
            _ => serde_json::from_value(case.clone()).unwrap(),
        };
        assert_eq!(block_on(KeeperHubRules::defaults().decide(&call)).unwrap(), Some(expected), "{}", case["name"]);
    }
}

#[test]
fn safety_json_sets_the_thresholds_and_a_broken_one_denies() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("safety.json");
    let guard = Guard::new("agent").with_inner(KeeperHubRules::from_file(&path));
    for (file, expected) in [
        (r#"{"auto_approve_max_usd": 0.5}"#, "ask ASK_REQUIRED"),
        (r#"{"auto_approve_max_usd": 1, "more": 1}"#, "allow"),
        (
            r#"{"auto_approve_max_usd":0,"ask_threshold_usd":0,"block_threshold_usd":0.9}"#,
            "deny BLOCKED_BY_SAFETY_RULE",
        ),
        (r#"{"auto_approve_max_usd": 60}"#, "deny GUARD_ERROR"),
        (r#"{"auto_approve_max_usd": "5"}"#, "deny GUARD_ERROR"),
        ("{", "deny GUARD_ERROR"),
    ] {
        std::fs::write(&path, file).unwrap();
        assert_eq!(answer(&guard, &payment(SELLER, 1_000_000)), expected, "{file}");
    }
}

#[test]
fn nothing_about_a_payment_is_defaulted() {
    let (base, sepolia) = (Network::Base.usdc(), Network::BaseSepolia.usdc());
    for (change, expected) in [
        (json!({}), "allow"),
        (json!({ "asset": sepolia.to_lowercase() }), "allow"),
        (json!({ "asset": "0.0.429274", "network": "hedera:testnet" }), "allow"),
        (json!({ "to": SELLER }), "allow"),
        (json!({ "amount": 0.000_01, "unit": "usd" }), "allow"),
        (json!({ "amount": 0.000_010_5, "unit": "usd" }), "deny BUDGET_EXCEEDED"),
        (json!({ "amount": 1e300, "unit": "usd" }), "deny BUDGET_EXCEEDED"),
        (json!({ "amount": "9".repeat(78) }), "deny BUDGET_EXCEEDED"),
        (json!({ "amount": "18446744073709551617" }), "deny BUDGET_EXCEEDED"),
        (json!({ "amount": null }), "deny AMOUNT_UNDETERMINED"),
        (json!({ "unit": null }), "deny AMOUNT_MALFORMED"),
        (json!({ "amount": 1 }), "deny AMOUNT_MALFORMED"),
        (json!({ "amount": "1", "unit": "usd" }), "deny AMOUNT_MALFORMED"),
        (json!({ "amount": -1, "unit": "usd" }), "deny AMOUNT_MALFORMED"),
        (json!({ "asset": "USDC" }), "deny ASSET_NOT_SUPPORTED"),
        (json!({ "asset": base, "contract": STRANGER }), "deny ASSET_NOT_SUPPORTED"),
        (json!({ "asset": base, "network": "eip155:1" }), "deny ASSET_NOT_SUPPORTED"),
        (json!({ "to": STRANGER }), "deny ASSET_NOT_SUPPORTED"),
        (json!({ "payTo": null }), "deny RECIPIENT_UNDETERMINED"),
        (json!({ "payTo": "bob" }), "deny RECIPIENT_UNDETERMINED"),
        (json!({ "paymentChallenge": { "payTo": 7 } }), "deny RECIPIENT_UNDETERMINED"),
        (json!({ "paymentChallenge": { "payTo": STRANGER } }), "deny COUNTERPARTY_NOT_ALLOWLISTED"),
    ] {
        let mut input = json!({ "payTo": SELLER, "amount": "1", "unit": "microUsdc" });
        input.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let guard = guard(BudgetPolicy::new(micro(10))).without_inner();
        assert_eq!(answer(&guard, &ToolCall::new("wallet", &input)), expected, "{change}");
    }
}

#[test]
fn dollars_are_read_from_their_text() {
    for (text, micro) in
        [("9007199254.740993", "9007199254740993"), ("0.9999995", "1000000"), ("4E-7", "0"), ("1e+2", "100000000")]
    {
        assert_eq!(usd_to_micro(text).unwrap().to_string(), micro);
    }
    for text in ["", "-1", "1.", "\"1\"", "1e999", "1e99999999999"] {
        assert!(usd_to_micro(text).is_err(), "{text}");
    }
}

#[test]
fn addresses_compare_as_the_bytes_of_their_chain() {
    let (evm, base58) = (Network::Base.usdc(), "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v");
    let list = CounterpartyPolicy::allow([evm, base58, "0.0.5"]).unwrap();
    let guard = Guard::new("agent").without_inner().with_counterparty(list);
    for payee in [&evm.to_lowercase(), &evm.to_uppercase(), base58, "0.0.5"] {
        assert_eq!(answer(&guard, &payment(payee, 1)), "allow", "{payee}");
    }
    assert_eq!(answer(&guard, &payment(&base58.replace("Wdd", "WDd"), 1)), "deny COUNTERPARTY_NOT_ALLOWLISTED");
    assert!(CounterpartyPolicy::allow([evm.replace("fCD", "fcD")]).is_err());
}

#[test]
fn the_cap_can_be_reached_but_not_passed_and_the_window_rolls() {
    let clock = TestClock::new();
    let store = Arc::new(MemorySpendStore::new().clock(clock.clone()));
    let guard = guard(BudgetPolicy::new(micro(10)).window(HOUR).store(store))
        .with_recorder(Arc::new(MemoryRecorder::new().clock(clock.clone())));
    for (wait, amount, expected) in [
        (0, 6, "allow"),
        (1000, 5, "deny BUDGET_EXCEEDED"),
        (0, 4, "allow"),
        (3_598_999, 1, "deny BUDGET_EXCEEDED"),
        (1, 7, "deny BUDGET_EXCEEDED"),
        (0, 6, "allow"),
        (-86_400_000, 1, "deny BUDGET_EXCEEDED"),
    ] {
        clock.shift(wait);
        assert_eq!(answer(&guard, &payment(SELLER, amount)), expected, "{wait} {amount}");
    }
}

#[test]
fn only_what_is_set_up_is_checked() {
    let open = Guard::new("agent").without_inner();
    assert!(open.policies().is_empty());
    assert_eq!(answer(&open, &payment("anyone", "9".repeat(78))), "allow");
    assert_eq!(answer(&guard(BudgetPolicy::new(Usdc::ZERO)), &payment(SELLER, 0)), "deny BUDGET_EXCEEDED");
    let no_window = BudgetPolicy::new(micro(5)).window(Duration::ZERO);
    assert_eq!(answer(&guard(no_window), &payment(SELLER, 1)), "deny GUARD_ERROR");
}

#[test]
fn an_inner_ask_for_a_stranger_or_past_the_budget_is_a_deny() {
    let guard = guard(BudgetPolicy::new(micro(7_000_000)));
    assert_eq!(answer(&guard, &payment(STRANGER, 6_000_000)), "deny COUNTERPARTY_NOT_ALLOWLISTED");
    assert_eq!(answer(&guard, &payment(SELLER, 8_000_000)), "deny BUDGET_EXCEEDED");
    let ask = block_on(guard.hook(&payment(SELLER, 6_000_000)));
    assert_eq!((&ask.decision, ask.by), (&Decision::ask(reason::ASK_REQUIRED), By::KeeperHub));

    assert_eq!(answer(&guard, &payment(SELLER, 2_000_000)), "allow");
    block_on(guard.count(&ask.record.unwrap())).unwrap();
    assert_eq!(answer(&guard, &payment(SELLER, 1)), "deny BUDGET_EXCEEDED");
}

#[test]
fn a_second_budget_gives_back_what_a_later_policy_refuses() {
    let (wide, narrow) = (Arc::new(MemorySpendStore::new()), BudgetPolicy::new(micro(3)));
    let guard = guard(BudgetPolicy::new(micro(100)))
        .with_policy(Arc::new(BudgetPolicy::new(micro(10)).store(wide.clone())))
        .with_policy(Arc::new(narrow));
    assert_eq!(answer(&guard, &payment(SELLER, 2)), "allow");
    assert_eq!(answer(&guard, &payment(SELLER, 2)), "deny BUDGET_EXCEEDED");
    assert_eq!(block_on(wide.spent("agent", HOUR)).unwrap(), micro(2));
}

#[test]
fn a_command_is_an_inner_hook_that_fails_closed() {
    let says = |verdict: &str| {
        let answer =
            json!({ "hookSpecificOutput": { "permissionDecision": verdict, "permissionDecisionReason": "OWN" } });
        format!("echo '{answer}'")
    };
    for (command, expected) in [
        (format!("grep -q '\"amount\":\"17\"' && {}", says("allow")), "allow"),
        ("true".to_owned(), "allow"),
        (says("ask"), "ask OWN"),
        (says("deny"), "deny OWN"),
        (says("allow") + "; exit 2", "deny OWN"),
        ("exit 2".to_owned(), "deny BLOCKED_BY_SAFETY_RULE"),
        (says("allow") + "; exit 1", "deny GUARD_ERROR"),
        ("echo nonsense".to_owned(), "deny GUARD_ERROR"),
        ("exec sleep 60".to_owned(), "deny GUARD_ERROR"),
    ] {
        let guard = Guard::new("agent").with_inner(CommandHook::new(&command));
        assert_eq!(answer(&guard, &payment(SELLER, 17)), expected, "{command}");
    }
}
