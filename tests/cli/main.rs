//! The commands that call a gateway, as real processes against `tab dev`.
#![cfg(test)]

mod client;
mod export;
mod faults;
mod offline;
mod operator;
#[expect(dead_code, unused_imports, reason = "the gateway's own tests use the rest")]
#[path = "../gateway/rig/mod.rs"]
mod rig;
mod sellers;
mod verbs;
mod wire;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tab_hedera::{KeyKind, PrivateKey};
use tempfile::TempDir;

/// A folder, and the variables of every command that is run in it.
struct Shell {
    dir: TempDir,
    env: Vec<(&'static str, String)>,
}

impl Shell {
    fn new() -> Self {
        Self { dir: TempDir::new().unwrap(), env: Vec::new() }
    }

    fn at(gateway: &str) -> Self {
        Self::new().with("TAB_GATEWAY_URL", gateway).with("TAB_ACCOUNT_ID", "0.0.7")
    }

    /// A new shell with this one's variables, and one more.
    fn with(&self, name: &'static str, value: impl ToString) -> Self {
        Self { env: self.env.iter().cloned().chain([(name, value.to_string())]).collect(), ..Self::new() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `line` is split as a shell would.
    fn command(&self, line: &str) -> Command {
        let mut command = rig::tab();
        command.args(shlex::split(line).unwrap()).envs(self.env.clone()).current_dir(&self.dir);
        command
    }

    async fn run(&self, line: &str) -> (i32, String, String) {
        rig::run(self.command(line)).await
    }

    /// The output of a command that must exit 0.
    async fn ok(&self, line: &str) -> String {
        let (code, out, errors) = self.run(line).await;
        assert_eq!(code, 0, "tab {line}: {out}{errors}");
        out
    }

    async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json")).await).unwrap()
    }

    /// Runs a command that must exit with `code`, print nothing, and give `why` among its errors.
    async fn fails(&self, line: &str, code: i32, why: &str) {
        let (exit, out, errors) = self.run(line).await;
        assert_eq!((exit, &*out), (code, ""), "tab {line}: {errors}");
        assert!(errors.contains(why), "tab {line}: {errors}");
    }
}

/// `tab dev`, and a shell with the variables that it prints. No window closes during a test.
struct Dev {
    shell: Shell,
    about: Value,
    child: Child,
}

impl Dev {
    fn start() -> Self {
        let mut shell = Shell::new();
        let mut dev = shell.command("dev --port 0 --json --dir dev --window 30d");
        let mut child = dev.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("tab dev did not start");
        let about: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let names = ["TAB_GATEWAY_URL", "TAB_ACCOUNT_ID", "TAB_TOKEN", "TAB_ADMIN_TOKEN"];
        let values = ["gatewayUrl", "tab", "tabToken", "adminToken"].map(|key| about[key].as_str().unwrap().to_owned());
        shell.env.extend(names.into_iter().zip(values));
        Self { shell, about, child }
    }

    fn get(&self, key: &str) -> &str {
        self.about[key].as_str().unwrap()
    }

    /// Costs 0.002 an item.
    fn feed(&self, items: u32) -> String {
        format!("{}/feed/{items}", self.get("sellerUrl"))
    }
}

impl std::ops::Deref for Dev {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

async fn get(url: &str) -> Value {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    http.get(url).send().await.unwrap().json().await.unwrap()
}

/// Checks that a line of `out` has these words in a row, however they are spaced.
#[track_caller]
fn assert_shows(out: &str, words: &str) {
    let shown = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ").contains(words);
    assert!(out.lines().any(shown), "no {words:?} in:\n{out}");
}

fn public_key() -> String {
    PrivateKey::generate(KeyKind::Ed25519, [7; 32]).public_key().to_string()
}

/// A server that gives every request the same answer.
async fn always(status: u16, body: impl ToString) -> String {
    let body = body.to_string();
    rig::site(move |_| std::future::ready(rig::reply(status, &body))).await
}
