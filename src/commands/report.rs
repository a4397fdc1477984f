//! `tab report`: what was spent, with the float's statement.

use std::process::ExitCode;

use anyhow::Result;
use tab_client::Usdc;
use tab_client::v2::TabId;
use tab_core::spreadsheet_cell;
use tab_gateway::report::{By, Figures, Line, Report, ReportQuery, Statement};

use crate::output::{self, optional};
use crate::remote::Remote;

#[derive(clap::Args)]
#[command(after_help = "With the admin token it covers every tab. With only a tab's token, it covers that tab.")]
pub struct Args {
    /// The tab, in place of --tab
    #[arg(value_name = "TAB", conflicts_with = "tab")]
    named: Option<TabId>,
    /// What to sum by: tab, key, seller, model, note or day, or several with commas
    #[arg(long, value_name = "WHAT,…", default_value = "tab")]
    by: Vec<String>,
    /// From this month or day on, in UTC: 2027-01 or 2027-01-31 [default: this month]
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Up to and including this month or day [default: today]
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Only this tab
    #[arg(long, value_name = "TAB")]
    tab: Option<TabId>,
    /// Only this key
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// Write the rows for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { named, by, since, until, tab, key, csv, remote }: Args) -> Result<ExitCode> {
    let query = ReportQuery { by: Some(by.join(",")), since, until, tab: named.or(tab), key, ..ReportQuery::default() };
    let report = remote.gateway.reader()?.get("/v1/report", &query).await;
    let code = remote.show(report, if csv { write_csv } else { show })?;
    if query.tab.is_none() {
        remote.note_if_partial();
    }
    Ok(code)
}

/// The headings, and then a row for each line and one for the rest.
fn rows(Report { by, rows, rest, .. }: &Report) -> Vec<Vec<String>> {
    let heading = |of: &By| format!("{of:?}").to_lowercase();
    let headings = by.iter().map(heading).chain(["calls", "spent", "failed", "refused"].map(str::to_owned));
    let lines = rows.iter().map(|line| by.iter().map(|of| cell(line, *of)).chain(figures(line.figures)).collect());
    let rest = rest.map(|rest| labelled("(the rest)", by, rest));
    [headings.collect()].into_iter().chain(lines).chain(rest).collect()
}

fn cell(line: &Line, of: By) -> String {
    match of {
        By::Tab => optional(line.tab),
        By::Key => optional(line.key.as_ref()),
        By::Seller => optional(line.seller.as_ref()),
        By::Model => optional(line.model.as_ref()),
        By::Note => optional(line.note.as_ref()),
        By::Day => optional(line.day.as_ref()),
    }
}

fn figures(Figures { calls, spent, failed, refused }: Figures) -> [String; 4] {
    [calls.to_string(), spent.to_string(), failed.to_string(), refused.to_string()]
}

fn labelled(label: &str, by: &[By], sums: Figures) -> Vec<String> {
    let blanks = by.iter().skip(1).map(|_| String::new());
    [label.to_owned()].into_iter().chain(blanks).chain(figures(sums)).collect()
}

/// It has no total, so that a column's sum is that.
fn write_csv(report: &Report) -> Result<()> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    for row in rows(report) {
        csv.write_record(row.iter().map(|cell| spreadsheet_cell(cell)))?;
    }
    output::raw(&csv.into_inner()?)
}

fn show(report: &Report) -> Result<()> {
    output::line(format_args!(
        "From {} to {}, in USDC. FAILED calls were paid for, and had no good reply.\n",
        report.since, report.until
    ))?;
    let mut rows = rows(report);
    rows.iter_mut().take(1).flatten().for_each(|heading| heading.make_ascii_uppercase());
    rows.iter_mut().flatten().filter(|cell| cell.is_empty()).for_each(|cell| cell.push('-'));
    output::columns(rows.into_iter().chain([labelled("Total", &report.by, report.total)]))?;
    report.floats.iter().try_for_each(show_statement)?;
    report.problems.iter().for_each(|problem| output::note(format_args!("warning: {problem}")));
    Ok(())
}

fn show_statement(statement: &Statement) -> Result<()> {
    let Statement { network, float, opening, top_ups, earned, spent, unresolved, paid_out, lost, withdrawn, closing } =
        *statement;
    output::line(format_args!("\nThe float {float} on {}", network.title()))?;
    let line = |label, amount: Usdc| (label, format!("{:>16}", amount.to_string()));
    let on_hedera = |label, amount| if network.is_hedera() { line(label, amount) } else { (label, String::new()) };
    output::fields([
        line("Opening balance", opening),
        line("Top-ups", top_ups),
        on_hedera("Earned", earned),
        line("Spent", -spent),
        line("Unresolved", -unresolved),
        on_hedera("Paid out", -paid_out),
        line("Lost", -lost),
        line("Withdrawn", -withdrawn),
        line("Closing balance", closing),
    ])?;
    if unresolved != Usdc::ZERO {
        output::line("Unresolved is what the chain and the books do not both show yet. It clears by itself.")?;
    }
    Ok(())
}
