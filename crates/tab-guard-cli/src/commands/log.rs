//! `log`.

use anyhow::Result;
use tab_guard::{FileRecorder, Kind, Record, Verdict, format_usd};

use super::sheet::{self, describe_terms, time};
use crate::args::Log;
use crate::home::Home;
use crate::output;

pub(super) fn run(home: &Home, args: &Log) -> Result<()> {
    home.config()?;
    let (log, limit) = (home.recorder()?, args.limit.or((!args.all && !args.csv).then_some(20)));
    if args.csv {
        let mut rows = csv::Writer::from_writer(std::io::stdout());
        rows.write_record(sheet::COLUMNS)?;
        each(&log, limit, |record| Ok(rows.write_record(sheet::row(record)).map_err(io_error)?))?;
        return Ok(rows.flush()?);
    }
    if args.json {
        return each(&log, limit, output::json);
    }
    // A line break in a tool's name must not pass for another record.
    let line = |record: &Record| describe(record).replace('\n', "\\n");
    each(&log, limit, |record| Ok(say!("{:>5}  {}  {}", record.seq, time(record), line(record).trim_end())?))
}

/// Shows the newest `limit` records, or all of them, oldest first.
fn each(log: &FileRecorder, limit: Option<usize>, mut show: impl FnMut(&Record) -> Result<()>) -> Result<()> {
    let Some(limit) = limit else {
        let mut shown = Ok(());
        log.read(|record| {
            shown = show(&record);
            shown.is_ok()
        })?;
        return shown;
    };
    let mut records = Vec::new();
    log.read_back(|record| {
        records.push(record);
        records.len() < limit
    })?;
    records.iter().take(limit).rev().try_for_each(show)
}

/// Keeps a closed pipe recognisable as one.
fn io_error(error: csv::Error) -> std::io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => std::io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

fn describe(record: &Record) -> String {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let amount = record.amount.as_ref().map_or_else(|| "?".to_owned(), format_usd);
    let payee = record.pay_to.as_ref().map_or_else(|| "?".to_owned(), ToString::to_string);
    let (label, note) = match (record.kind, &record.policy) {
        (Kind::Policy, Some(terms)) => return format!("policy   {}", describe_terms(terms)),
        (Kind::Anchor, _) => {
            return format!("anchor   record {} in {}", record.count.unwrap_or(0), text(&record.tx_hash));
        }
        (Kind::Release, _) => ("release", format!("of record {}", record.of.unwrap_or(0))),
        (Kind::Count, _) => ("count", format!("of record {}", record.of.unwrap_or(0))),
        _ => {
            let uncounted = (record.counted == Some(false)).then(|| "(not counted here)".to_owned());
            let notes = [record.reason.clone(), record.host.clone().or(record.tool.clone()), uncounted];
            (record.decision.map_or("?", Verdict::as_str), notes.into_iter().flatten().collect::<Vec<_>>().join("  "))
        }
    };
    format!("{label:<8} {amount:>9} to {payee}  {note}")
}
