//! `verify`.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result, bail};
use serde_json::json;
use tab_guard::{Anchor, Report};

use super::{anchor, block_on};
use crate::args::Verify;
use crate::config::Config;
use crate::home::Home;
use crate::output;
use crate::place::Place;

const UNSOUND: u8 = 1;
const UNCHECKED: u8 = 3;

/// A fault that is found counts for more than a check that could not be made.
pub(super) fn run(home: Result<Home>, args: &Verify) -> Result<u8> {
    let (report, obstacle) = home.and_then(|home| check(&home, args)).unwrap_or_else(|e| (Report::default(), Some(e)));
    let (code, outcome, line, why) = match (&report.fault, obstacle) {
        (Some(fault), _) => (UNSOUND, "failed", Some(fault.line), Some(fault.why.clone())),
        (None, Some(error)) => (UNCHECKED, "unchecked", None, Some(format!("{error:#}"))),
        (None, None) => (0, "ok", None, None),
    };
    let Report { head, allowed, asked, denied, anchors, anchored, torn, .. } = report;
    if args.json {
        output::json(&json!({
            "ok": code == 0, "outcome": outcome, "line": line, "error": why, "head": head.hash, "records": head.count,
            "allowed": allowed, "asked": asked, "denied": denied, "anchors": anchors, "anchored": anchored, "torn": torn,
        }))?;
        return Ok(code);
    }
    match (line, why) {
        (Some(line), Some(why)) => say!("FAILED at line {line}: {why}")?,
        (_, Some(why)) => say!("COULD NOT CHECK: {why}")?,
        (_, None) => {
            say!("OK: the chain is sound up to record {}, and each decision follows from its policy.", head.count)?;
            say!("decisions  {allowed} allowed, {asked} asked, {denied} denied")?;
            say!("head       {}", head.hash)?;
            match anchors {
                0 => say!("anchors    none checked, so a log rewritten with fresh hashes would pass too"),
                _ => say!("anchors    {anchors} on the chain, all matching, up to record {anchored}"),
            }?;
            if torn {
                say!("The last line is torn, as a crash leaves it. The next write mends it.")?;
            }
        }
    }
    Ok(code)
}

/// The report, and what kept the anchors from being checked.
fn check(home: &Home, args: &Verify) -> Result<(Report, Option<anyhow::Error>)> {
    // The anchors are read first, so that a log that is being written to is at least as long as they say.
    let anchors = if args.no_anchors { Ok(None) } else { read_anchors(home, args) };
    let path = args.file.clone().unwrap_or_else(|| home.log_path());
    let log = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let known = anchors.as_ref().ok().and_then(Option::as_ref).map_or(&[][..], |(_, anchors)| anchors);
    let report = tab_guard::verify(BufReader::with_capacity(1 << 16, log), known)?;
    let obstacle = match anchors {
        _ if report.head.count == 0 => Some(anyhow::anyhow!("{} holds no records", path.display())),
        Ok(_) if args.no_anchors => None,
        Ok(found) => accounts_for_notes(&report, found.map(|(place, _)| place)).err(),
        Err(error) => Some(error.context("the chain is sound, but its anchors cannot be read")),
    };
    Ok((report, obstacle))
}

fn read_anchors(home: &Home, args: &Verify) -> Result<Option<(Place, Vec<Anchor>)>> {
    let (place, url) = match args.anchors.zip(args.url.clone()) {
        Some(given) => given,
        None => match Config::load(&home.config_path())?.and_then(|config| config.anchor) {
            Some(anchor) => (anchor.place, args.url.clone().unwrap_or(anchor.url)),
            None => return Ok(None),
        },
    };
    block_on(async { Ok(Some((place, anchor::source(place, url)?.anchors().await?))) })
}

/// The log's own notes prove nothing. But if it claims an anchor that was not found, the check is incomplete.
fn accounts_for_notes(report: &Report, place: Option<Place>) -> Result<()> {
    let Some(note) = report.last_anchor.as_ref().filter(|note| note.count > Some(report.anchored)) else {
        return Ok(());
    };
    let claim = format!("the chain is sound, but record {} notes an anchor", note.seq);
    match place {
        Some(place) => bail!("{claim} that is not at {place}; if it is new, try again in a few seconds"),
        None => bail!("{claim}; give --anchors PLACE --url URL as the log's owner states them, or --no-anchors"),
    }
}
