//! `tab export`: the books as CSV or NDJSON, a page at a time, so that memory does not grow with history.

use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use tab_client::v2::{Client, TabId};
use tab_client::{Error, Page, Paging, PurchaseFilter, Timestamp};
use tab_core::spreadsheet_cell;

use super::purchases::Filter;
use crate::output;
use crate::remote::{Gateway, OwnTab, with_advice};

const PAGE: u32 = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// What to export
    #[arg(value_enum, default_value = "entries", ignore_case = true)]
    what: What,
    /// How to write rows
    #[arg(long, value_enum, default_value = "csv", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    own: OwnTab,
    /// Every tab, whatever --tab or TAB_ACCOUNT_ID says. It is the default if they name none
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    gateway: Gateway,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    /// Holds, debits, credits, refusals and repairs
    #[value(alias = "receipts")]
    Entries,
    /// Settlements
    Settlements,
    /// Payments and refusals, with what each was for
    Purchases,
    /// Every message of every tab as JSON lines, for `tab verify --books`. It needs the admin token
    Books,
}

enum Rows {
    Entries,
    Settlements,
    Purchases(PurchaseFilter),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For a spreadsheet
    Csv,
    /// The API's rows with their tab, one JSON object a line
    #[value(alias = "jsonl")]
    Ndjson,
}

impl Rows {
    /// The API's names, beside `tab` and `time`. Scripts count columns, so a new one goes last.
    fn columns(&self) -> impl Iterator<Item = &'static str> + use<> {
        let names = match self {
            Self::Entries => {
                "tab i time kind amount counterparty transactionId holdId attested rule requested evidence count why \
                 window seq token short vouched frame"
            }
            Self::Settlements => {
                "tab i time outcome credits debits interest net paid outstanding transactionId receiptCount \
                 rampFromBp rampToBp window seq absorbed payoutPending"
            }
            Self::Purchases(_) => {
                "tab i time outcome spent amount method host path model note status failed elapsedMs rule payee network \
                 transactionId transactionHash key approval"
            }
        };
        names.split(' ')
    }

    async fn read(&self, client: &Client, tab: TabId, paging: &Paging) -> Result<Page<Vec<Value>>, Error> {
        fn of_tab<T: Serialize>(tab: TabId, Page { rows, next }: Page<Vec<T>>) -> Page<Vec<Value>> {
            Page { rows: rows.into_iter().map(|row| json!(OfTab { tab, row })).collect(), next }
        }
        Ok(match self {
            Self::Entries => of_tab(tab, client.receipts(tab, None, paging).await?),
            Self::Settlements => of_tab(tab, client.settlements(tab, paging).await?),
            Self::Purchases(filter) => {
                let Page { rows, next } = client.purchases(tab, filter, paging).await?;
                Page { rows: rows.iter().map(|row| json!(row)).collect(), next }
            }
        })
    }
}

#[derive(Serialize)]
struct OfTab<T> {
    tab: TabId,
    #[serde(flatten)]
    row: T,
}

pub async fn run(Args { what, format, own, all, gateway, filter }: Args) -> Result<ExitCode> {
    let filter = PurchaseFilter::from(filter);
    let rows = match what {
        What::Purchases => Rows::Purchases(filter),
        _ if filter != PurchaseFilter::default() => bail!("only `tab export purchases` can be filtered"),
        What::Entries => Rows::Entries,
        What::Settlements => Rows::Settlements,
        What::Books => return books(&gateway.operator()?).await,
    };
    // Only the operator can read the purchases of all.
    let is_own = own.is_given() || (matches!(rows, Rows::Purchases(_)) && gateway.operator().is_err());
    let mut export = Export { client: gateway.reader()?, rows, format, headed: false };
    if !all && is_own {
        export.tab(own.or_of_token(&export.client).await?).await?;
        if matches!(export.rows, Rows::Purchases(_)) {
            own.note_if_narrowed(&gateway);
        }
        return Ok(ExitCode::SUCCESS);
    }
    let mut next = Some(Paging::oldest(PAGE));
    while let Some(paging) = next {
        let page = export.client.tabs(&paging).await.map_err(with_advice)?;
        export.write(&[])?;
        for tab in &page.rows.tabs {
            export.tab(tab.tab).await?;
        }
        next = page.next;
    }
    Ok(ExitCode::SUCCESS)
}

/// The seals are of the gateway's own text, so that is passed on as it stands.
async fn books(client: &Client) -> Result<ExitCode> {
    let mut reply = client.admin_stream("/books").await.map_err(with_advice)?;
    while let Some(lines) = reply.chunk().await.map_err(reqwest::Error::without_url).context("the export broke off")? {
        ensure!(lines.iter().all(|byte| *byte == b'\n' || !byte.is_ascii_control()), "the gateway sent no export");
        output::raw(&lines)?;
    }
    Ok(ExitCode::SUCCESS)
}

struct Export {
    client: Client,
    rows: Rows,
    format: Format,
    /// The heading waits for the first reply, so that an export that cannot start prints nothing.
    headed: bool,
}

impl Export {
    async fn tab(&mut self, tab: TabId) -> Result<()> {
        let mut next = Some(Paging::oldest(PAGE));
        while let Some(paging) = next {
            let page = self.rows.read(&self.client, tab, &paging).await.map_err(with_advice)?;
            self.write(&page.rows)?;
            next = page.next;
        }
        Ok(())
    }

    fn write(&mut self, page: &[Value]) -> Result<()> {
        if let Format::Ndjson = self.format {
            return output::raw(page.iter().map(output::json_line).collect::<Result<String>>()?.as_bytes());
        }
        let mut csv = csv::Writer::from_writer(Vec::new());
        if !std::mem::replace(&mut self.headed, true) {
            csv.write_record(self.rows.columns())?;
        }
        for row in page {
            csv.write_record(self.rows.columns().map(|column| cell(row, column)))?;
        }
        output::raw(&csv.into_inner()?)
    }
}

fn cell(row: &Value, column: &str) -> String {
    match row.get(column) {
        _ if column == "time" => output::optional(time(row)),
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => spreadsheet_cell(text),
        Some(other) => spreadsheet_cell(&other.to_string()),
    }
}

/// Consensus time or, until that is known, the gateway's. A spreadsheet would round `seconds.nanos`.
fn time(row: &Value) -> Option<humantime::Rfc3339Timestamp> {
    let moment: Timestamp = ["at", "ts"].iter().find_map(|key| row.get(key)?.as_str())?.parse().ok()?;
    Some(humantime::format_rfc3339_nanos(UNIX_EPOCH + Duration::from_nanos(moment.as_nanos())))
}
