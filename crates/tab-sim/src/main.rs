//! Runs seeds, and prints those that fail.

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::Parser;
use tab_core::host::Clock;
use tab_sim::{Outcome, World};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

/// Runs Tab's gateway among seeded faults, and audits each run. Exits 1 if any fails.
#[derive(Parser)]
struct Arguments {
    /// The first seed
    #[arg(default_value_t = 0)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1)]
    count: u64,
    /// Log each run, and print its books: debug, or trace for every fault too
    #[arg(long, default_value = "off")]
    log: LevelFilter,
}

struct VirtualTime(World);

impl FormatTime for VirtualTime {
    fn format_time(&self, to: &mut Writer<'_>) -> std::fmt::Result {
        write!(to, "{}", self.0.now())
    }
}

fn main() -> ExitCode {
    let Arguments { seed, count, log } = Arguments::parse();
    let (mut failed, mut messages, mut faults) = (0, 0, BTreeMap::new());
    for (done, seed) in (1..).zip(seed..seed.saturating_add(count)) {
        let world = World::new(seed);
        let logger =
            tracing_subscriber::fmt().with_max_level(log).with_ansi(false).with_timer(VirtualTime(world.clone()));
        let Outcome { audit, struck } = tracing::subscriber::with_default(logger.finish(), || tab_sim::run(&world));
        if log != LevelFilter::OFF {
            audit.record.books.values().flatten().for_each(|entry| println!("{} {}", entry.at, entry.json));
        }
        audit.failures.iter().for_each(|failure| println!("seed {seed}: {}: {}", failure.check, failure.detail));
        failed += u64::from(!audit.failures.is_empty());
        messages += audit.record.messages.len();
        struck.into_iter().for_each(|(fault, times)| *faults.entry(fault).or_insert(0) += times);
        if done % 500 == 0 || done == count {
            eprintln!("{done} seeds, {failed} failed, {messages} messages");
        }
    }
    eprintln!("faults: {faults:?}");
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
