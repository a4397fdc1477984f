//! Times whole `keeperhub-tab` processes beside their baselines. `docs/guard-performance.md` has the method.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tab_guard::{Record, rewrite_log};

const SELLER: &str = "0x1111111111111111111111111111111111111111";
const ROUNDS: usize = 301;
const RECORDS: u64 = 1_000_000;
const IN_WINDOW: u64 = 100_000;
const DAY: u64 = 86_400_000;

struct Bench {
    binary: PathBuf,
    folder: tempfile::TempDir,
}

struct Case {
    name: &'static str,
    command: Command,
    input: PathBuf,
    times: Vec<Duration>,
}

impl Case {
    /// A payment that is not allowed exits 2, so success shows that the whole path ran.
    fn time(&mut self) -> Result<Duration> {
        self.command.stdin(File::open(&self.input)?).stdout(Stdio::null());
        let started = Instant::now();
        let status = self.command.status()?;
        let took = started.elapsed();
        ensure!(status.success(), "{} ended with {status}", self.name);
        Ok(took)
    }
}

fn median_ms(times: &mut [Duration]) -> f64 {
    times.sort();
    times.get(times.len() / 2).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}

/// A command is found before the clock starts.
fn on_path(name: &str) -> Result<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.with_context(|| format!("{name} is not on the PATH"))
}

impl Bench {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn case(&self, name: &'static str, home: &str, program: &Path, args: &[&str], input: &str) -> Case {
        let mut command = Command::new(program);
        command.args(args).env_clear().env("HOME", self.path(home)).env("PATH", self.folder.path());
        Case { name, command, input: self.path(input), times: Vec::new() }
    }

    fn guard(&self, name: &'static str, home: &str, args: &[&str], input: &str) -> Case {
        self.case(name, home, &self.binary, args, input)
    }

    fn set_up(&self) -> Result<()> {
        let challenge = json!({ "payTo": SELLER, "amount": "10000", "unit": "microUsdc" });
        for (file, tool, input) in [
            ("pay", "mcp__keeperhub__sign", json!({ "paymentChallenge": challenge })),
            ("bash", "Bash", json!({ "command": "cargo test --workspace && git status" })),
        ] {
            let event = json!({
                "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input, "cwd": "/",
                "tool_use_id": "toolu_01", "permission_mode": "default",
            });
            fs::write(self.path(file), event.to_string())?;
        }
        for home in ["new", "old"] {
            self.guard("init", home, &["init", SELLER, "--cap=100000"], "pay").time()?;
            self.guard("a first payment", home, &["hook"], "pay").time()?;
        }
        self.age(&self.path("old/.tab"))
    }

    /// Repeats a guard's one real payment, at an even pace, until the log and the window are of the stated sizes.
    fn age(&self, home: &Path) -> Result<()> {
        let log = home.join("decisions.ndjson");
        let real = fs::read_to_string(&log)?.lines().map(serde_json::from_str).collect::<Result<Vec<Record>, _>>()?;
        let (policy, payment) = real.first().zip(real.last()).context("the log is empty")?;
        let payments = (0..RECORDS - 1).map(|before| {
            let mut record = payment.clone();
            record.at -= (RECORDS - 2 - before) * (DAY / IN_WINDOW);
            record.spent = Some((before.min(IN_WINDOW - 1) * 10_000).into());
            record
        });
        let mut file = File::create(&log)?;
        file.write_all(rewrite_log(std::iter::once(policy.clone()).chain(payments))?.as_bytes())?;
        file.sync_all()?;
        fs::remove_file(home.join("spend.ledger"))?;
        let rebuild = self.guard("status", "old", &["status"], "pay").time()?;
        println!("Checking {RECORDS} records once, and rebuilding the index and ledger: {rebuild:.2?}");
        for rebuilt in ["spend.ledger", "decisions.ndjson.index"] {
            File::open(home.join(rebuilt))?.sync_all()?;
        }
        Ok(())
    }

    /// The peak resident size, by GNU time.
    fn peak_mib(&self, home: &str, command: &str) -> Result<f64> {
        let (report, binary) = (self.path("peak").display().to_string(), self.binary.display().to_string());
        self.case("GNU time", home, &on_path("time")?, &["-f", "%M", "-o", &report, &binary, command], "pay").time()?;
        Ok(fs::read_to_string(report)?.trim().parse::<f64>()? / 1024.0)
    }
}

fn main() -> Result<()> {
    let release = std::env::current_exe()?.ancestors().nth(2).context("no target folder")?.to_owned();
    // The target folder is on a real disk, which the system's temporary folder may not be.
    let bench = Bench { binary: release.join("keeperhub-tab"), folder: tempfile::tempdir_in(&release)? };
    ensure!(bench.binary.exists(), "run `cargo build --release --bin keeperhub-tab` first");
    bench.set_up()?;

    let mut cases = [
        bench.case("/bin/true", "new", Path::new("/bin/true"), &[], "bash"),
        bench.guard("a call that is no payment", "new", &["hook"], "bash"),
        bench.case("node -e 0", "new", &on_path("node")?, &["-e", "0"], "bash"),
        bench.guard("a payment", "new", &["hook"], "pay"),
        bench.guard("a payment, with the long log", "old", &["hook"], "pay"),
    ];
    let (mut probe, mut syncs) = (File::create(bench.path("probe"))?, Vec::new());
    for round in 0..ROUNDS {
        // With five cases, each stride is another order, so none always runs in the wake of node.
        for turn in 0..cases.len() {
            let case = cases.get_mut((round + turn * (1 + round % 4)) % 5).context("there are five cases")?;
            let took = case.time()?;
            case.times.push(took);
        }
        let started = Instant::now();
        probe.write_all(&[b'x'; 400]).and_then(|()| probe.sync_data())?;
        syncs.push(started.elapsed());
    }

    println!("\nMedians of {ROUNDS} interleaved runs");
    let [nothing, free, node, payment, aged] = cases.map(|mut case| {
        let median = median_ms(&mut case.times);
        println!("{:<44}{median:>8.2} ms", case.name);
        median
    });
    println!("{:<44}{:>8.2} ms\n", "appending and syncing 400 bytes, in process", median_ms(&mut syncs));
    for (what, figure, most) in [
        ("no payment / /bin/true", free / nothing, 2.5),
        ("payment / node -e 0", payment / node, 1.0 / 6.0),
        ("payment with the long log / payment", aged / payment, 1.25),
        ("peak MiB of a payment", bench.peak_mib("new", "hook")?, 10.0),
        ("peak MiB of a payment, with the long log", bench.peak_mib("old", "hook")?, 10.0),
    ] {
        println!("{what:<44}{figure:>8.3}   at most {most:.3}: {}", if figure <= most { "met" } else { "NOT MET" });
    }
    let verify = bench.guard("verify", "old", &["verify"], "pay").time()?;
    let (rate, peak) = (RECORDS as f64 / verify.as_secs_f64(), bench.peak_mib("old", "verify")?);
    println!("\nverify: {rate:.0} records a second, in {peak:.1} MiB");
    Ok(())
}
