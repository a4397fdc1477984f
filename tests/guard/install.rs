use std::os::unix::fs::{PermissionsExt, symlink};

use crate::*;

const THEIRS: &str = r#"{
    "zeta": 1.50,
    "hooks": {
        "PreToolUse": [
            {
                "matcher": "*",
                "hooks": [
                    {
                        "type": "command",
                        "command": "keeperhub-wallet-hook"
                    }
                ]
            }
        ],
        "Stop": []
    },
    "big": 12345678901234567890123,
    "alpha": "caf\u00e9"
}
"#;

fn mode(path: PathBuf) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn registration_adds_itself_once_and_uninstall_leaves_the_very_same_bytes() {
    for theirs in [THEIRS.to_owned(), THEIRS.replace('\n', "\r\n").replace("    ", "\t")] {
        let user = User::new();
        user.write("dotfiles/claude.json", &theirs);
        fs::set_permissions(user.path("dotfiles/claude.json"), PermissionsExt::from_mode(0o640)).unwrap();
        fs::create_dir(user.path(".claude")).unwrap();
        symlink("../dotfiles/claude.json", user.path(SETTINGS)).unwrap();

        user.ok(&["init", SELLER, "--cap=5"]);
        let registered = user.read(SETTINGS);
        user.ok(&["init"]);
        assert_eq!(user.read(SETTINGS), registered);
        assert_eq!(registered.matches("/.tab/bin/keeperhub-tab' hook").count(), 3);
        assert_eq!(user.settings()["hooks"]["PreToolUse"][0]["hooks"][0]["command"], "keeperhub-wallet-hook");
        assert!(user.path(SETTINGS).is_symlink());
        assert_eq!([SETTINGS, ".tab", LOG].map(|name| mode(user.path(name))), [0o640, 0o700, 0o600]);

        user.ok(&["uninstall"]);
        assert_eq!(user.read(SETTINGS), theirs);
        assert_eq!(user.status()["hook"]["registered"], false);
    }
}

#[test]
fn a_failed_init_changes_nothing() {
    let user = User::new();
    let miscased = "0x833589fcD6eDb6E08f4c7C32D4f71b54bdA02913";
    for (args, named) in [
        (&["init", SELLER][..], "--cap"),
        (&["init", miscased, "--cap=5"], "checksum"),
        (&["init", "0x11", "--cap=5"], "40 hex digits"),
        (&["init", "--cap", "-5"], "negative"),
        (&["init", "--cap=5", "--window=0s"], "windowMs"),
        (&["allow", SELLER], "init"),
    ] {
        let failed = user.run(args);
        assert!(failed.code != Some(0) && failed.err.contains(named), "{failed:?}");
    }
    assert!(!user.path(SETTINGS).exists());
    for settings in ["{\"a\": 1,}", "// mine\n{}", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"PostToolUse": {}}}"#] {
        user.write(SETTINGS, settings);
        assert_eq!(user.run(&["init", "--cap=5"]).code, Some(1), "{settings}");
        assert_eq!(user.read(SETTINGS), settings);
    }
    assert!(!user.path(".tab/config.json").exists());
}

#[test]
fn on_failure_is_set_only_where_claude_code_knows_it() {
    let user = User::new();
    for (version, expected) in [("2.1.294", Value::Null), ("2.1.295", json!("block"))] {
        user.write("version", &format!("echo '{version} (Claude Code)'"));
        // A shell writes the script: a file that this process has open for writing cannot always be run.
        let script = "printf '#!/bin/sh\\n. ./version\\n' >bin/claude && /bin/chmod +x bin/claude";
        assert!(user.command("/bin/sh", &["-c", script]).status().unwrap().success());
        user.ok(&["init", "--cap=5"]);
        assert_eq!(user.settings()["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"], expected);
    }
}

#[test]
fn status_tells_whether_the_hook_really_runs() {
    let mut user = User::new();
    user.env.push(("TAB_HOME", "elsewhere".to_owned()));
    user.ok(&["init", SELLER, "--cap=5"]);
    assert_eq!(user.status()["hook"]["runs"], true);
    fs::remove_file(user.path("elsewhere/bin/keeperhub-tab")).unwrap();
    assert_eq!(user.status()["hook"]["runs"], false);

    user.ok(&["init"]);
    user.env.clear();
    assert_eq!(user.answer(&payment(SELLER, 1)), "allow");
    assert!(!user.path(".tab").exists());
}

#[test]
fn a_window_in_capital_m_stays_months_and_says_so() {
    let user = User::with_cap("5");
    let warned = user.ok(&["init", "--window", "30M"]).err;
    assert!(warned.contains(r#"--window "30M" is read as 913 days, since M means months"#), "{warned}");
    assert_eq!(user.status()["windowMs"], 78_900_480_000_u64);
    for plain in ["30m", "30min", "1month"] {
        assert_eq!(user.ok(&["init", "--window", plain]).err, "");
    }
    let too_long = user.run(&["init", "--window", "1h 200M"]);
    assert!(too_long.code == Some(1) && too_long.err.contains("M means months"), "{too_long:?}");
}
