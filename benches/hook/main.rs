//! Times whole `keeperhub-tab` processes beside their baselines. `docs/how-it-works/performance.md` has the method.

mod compare;
mod rig;

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rig::{Rig, on_path};
use tab_guard::hash_record;

const ROUNDS: usize = 301;
const RECORDS: u64 = 1_000_000;
const FEWER_RECORDS: u64 = RECORDS / 4;

fn median_ms(times: &mut [Duration]) -> f64 {
    times.sort();
    times.get(times.len() / 2).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}

fn judge(what: &str, figure: f64, target: &str, met: bool) {
    println!("{what:<48}{figure:>12.3}   {target}: {}", if met { "met" } else { "NOT MET" });
}

fn at_most(what: &str, figure: f64, most: f64) {
    judge(what, figure, &format!("at most {most:.3}"), figure <= most);
}

fn hook(rig: &Rig) -> Result<()> {
    let mut cases = [
        rig.case("/bin/true", "new", Path::new("/bin/true"), &[], "bash"),
        rig.guard("a call that is no payment", "new", &["hook"], "bash"),
        rig.case("node -e 0", "new", &on_path("node")?, &["-e", "0"], "bash"),
        rig.guard("a payment", "new", &["hook"], "pay"),
        rig.guard("a payment, with the long log", "long", &["hook"], "pay"),
    ]
    .map(|case| (case, Vec::new()));
    let (mut probe, mut syncs) = (File::create(rig.path("probe"))?, Vec::new());
    for round in 0..ROUNDS {
        // With five cases, each stride is another order, so none always runs in the wake of node.
        for turn in 0..cases.len() {
            let (case, times) = cases.get_mut((round + turn * (1 + round % 4)) % 5).context("there are five cases")?;
            times.push(case.time()?);
        }
        let started = Instant::now();
        probe.write_all(&[b'x'; 400]).and_then(|()| probe.sync_data())?;
        syncs.push(started.elapsed());
    }

    println!("\nThe hook: medians of {ROUNDS} interleaved runs");
    let [nothing, free, node, payment, aged] = cases.map(|(case, mut times)| {
        let median = median_ms(&mut times);
        println!("{:<48}{median:>12.3} ms", case.name);
        median
    });
    println!("{:<48}{:>12.3} ms", "appending and syncing 400 bytes, in process", median_ms(&mut syncs));
    at_most("no payment / /bin/true", free / nothing, 2.5);
    at_most("payment / node -e 0", payment / node, 1.0 / 6.0);
    at_most("payment with the long log / payment", aged / payment, 1.25);
    at_most("peak MiB of a payment", rig.peak_mib("new", "hook")?, 10.0);
    at_most("peak MiB of a payment, with the long log", rig.peak_mib("long", "hook")?, 10.0);
    Ok(())
}

/// Records a second when each line is only parsed, and hashed with the RFC 8785 crate.
fn plain_hashing(log: &Path) -> Result<f64> {
    let (started, mut records) = (Instant::now(), 0.0);
    for line in BufReader::new(File::open(log)?).lines() {
        let record = serde_json::from_str(&line?)?;
        let hash = hash_record(&record)?.to_string();
        ensure!(record.get("hash").is_some_and(|stated| *stated == hash), "a record's hash is wrong");
        records += 1.0;
    }
    Ok(records / started.elapsed().as_secs_f64())
}

fn verify(rig: &Rig) -> Result<()> {
    let rate = |home: &str, records: u64| {
        let mut case = rig.guard("verify", home, &["verify"], "pay");
        anyhow::Ok(records as f64 * 1e3 / median_ms(&mut (0..5).map(|_| case.time()).collect::<Result<Vec<_>>>()?))
    };
    let (plain, short, long) =
        (plain_hashing(&rig.log("short"))?, rate("short", FEWER_RECORDS)?, rate("long", RECORDS)?);
    let (short_peak, long_peak) = (rig.peak_mib("short", "verify")?, rig.peak_mib("long", "verify")?);
    println!("\nverify: medians of 5 runs");
    println!("{:<48}{plain:>12.0} records a second", "hashing with the RFC 8785 crate, no replay");
    for (records, rate, peak) in [(FEWER_RECORDS, short, short_peak), (RECORDS, long, long_peak)] {
        println!("{:<48}{rate:>12.0} records a second, in {peak:.1} MiB", format!("verify, {records} records"));
    }
    judge("thousands of records a second", long / 1e3, "at least 300", long >= 300_000.0);
    at_most("peak memory with four times the records", long_peak / short_peak, 1.1);
    Ok(())
}

fn main() -> Result<()> {
    let rig = Rig::new()?;
    let builds: Vec<_> = std::env::args_os().skip(1).filter(|argument| argument != "--bench").collect();
    if let [before, after] = builds.as_slice() {
        return compare::run(&rig, &std::path::absolute(before)?, &std::path::absolute(after)?);
    }
    rig.set_up("new")?;
    for (home, records) in [("short", FEWER_RECORDS), ("long", RECORDS)] {
        rig.set_up(home)?;
        println!("Checking {records} records once, to rebuild the index and ledger: {:.2?}", rig.age(home, records)?);
    }
    verify(&rig)?;
    hook(&rig)
}
