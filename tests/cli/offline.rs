//! The commands that need no gateway.

use crate::*;

#[tokio::test]
async fn uaid_gives_the_known_hashes() {
    let known: Value = serde_json::from_str(include_str!("../../crates/tab-core/tests/uaid.json")).unwrap();
    let shell = Shell::new();
    for case in known["cases"].as_array().unwrap() {
        let input = &case["input"];
        let mut line = "uaid".to_owned();
        for key in ["registry", "name", "version", "protocol", "nativeId"] {
            line +=
                &format!(" --{} {}", key.replace("Id", "-id"), shlex::try_quote(input[key].as_str().unwrap()).unwrap());
        }
        line.extend(input["skills"].as_array().unwrap().iter().map(|skill| format!(" --skill {skill}")));
        let aid = case["aid"].as_str().unwrap();
        assert!(shell.ok(&line).await.starts_with(&format!("uaid:aid:{aid};")), "{line}");
        if let Some(sdk) = case.get("sdkAid") {
            assert_eq!(&shell.json(&format!("{line} --form SDK")).await["aid"], sdk, "{line}");
        }
    }
    shell.fails("uaid --name ' ' --native-id x", 1, "cannot be empty").await;
    shell.fails("uaid --native-id x", 2, "--name").await;
}

#[tokio::test]
async fn completions_know_every_command_and_the_guards() {
    for name in ["bash", "ZSH", "fish", "powershell", "elvish"] {
        let script = Shell::new().ok(&format!("completions {name}")).await;
        for word in ["counterparties", "idempotency-key", "unfreeze", "revoke"] {
            assert!(script.contains(word), "{name} has no {word}");
        }
    }
}

#[tokio::test]
async fn help_shows_no_token() {
    let shell = Shell::new().with("TAB_TOKEN", "hidden-1").with("TAB_ADMIN_TOKEN", "hidden-2");
    for command in ["spend", "mcp", "tabs"] {
        let help = shell.ok(&format!("{command} --help")).await;
        assert!(help.contains("_TOKEN") && !help.contains("hidden-"), "{help}");
    }
}
