//! `tab purchases`: what tabs have bought, and been refused.

use std::process::ExitCode;

use anyhow::Result;
use tab_client::{Order, Purchase, PurchaseFilter, PurchaseOutcome, Usdc};

use crate::output::{self, optional, time};
use crate::remote::{Read, Rows};

#[derive(clap::Args)]
#[command(after_help = "With no tab named, the admin token shows every tab, and a tab's token shows that tab.")]
pub struct Args {
    #[command(flatten)]
    read: Read,
    /// Every tab, whatever --tab or TAB_ACCOUNT_ID says. It needs an operator's token
    #[arg(long, conflicts_with = "account")]
    all: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    rows: Rows,
}

#[derive(clap::Args)]
pub struct Filter {
    /// From this month or day on, in UTC: 2027-01 or 2027-01-31
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Up to and including this month or day
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// From this host
    #[arg(long, value_name = "HOST")]
    seller: Option<String>,
    /// For this model
    #[arg(long)]
    model: Option<String>,
    /// With this note
    #[arg(long, allow_hyphen_values = true)]
    note: Option<String>,
    /// With this outcome: paid, pending, unpaid or refused
    #[arg(long)]
    outcome: Option<PurchaseOutcome>,
    /// By this key
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// With this text in its host, path, model, note, key, payee, payment id or hash
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
}

impl From<Filter> for PurchaseFilter {
    fn from(Filter { since, until, seller, model, note, outcome, key, search }: Filter) -> Self {
        Self { since, until, seller, model, note, outcome, key, q: search }
    }
}

pub async fn run(Args { read, all, filter, rows }: Args) -> Result<ExitCode> {
    let (filter, paging) = (PurchaseFilter::from(filter), rows.paging(Order::Desc));
    let operator = read.remote.gateway.operator();
    let page = match if all { Some(operator?) } else { operator.ok().filter(|_| !read.names_a_tab()) } {
        Some(operator) => operator.get_page("/v1/purchases", &filter, &paging).await,
        None => {
            let (client, tab) = read.target().await?;
            client.purchases(tab, &filter, &paging).await
        }
    };
    let code = read.remote.show_page(page, |purchases| {
        let headings = ["TAB", "ROW", "TIME", "OUTCOME", "PRICE", "STATUS", "KEY", "REQUEST", "MODEL", "NOTE"];
        output::table(headings, purchases.iter().map(row), "No purchases.")
    })?;
    if !all {
        read.note_what_is_left_out();
    }
    Ok(code)
}

fn row(purchase: &Purchase) -> [String; 10] {
    let Purchase { outcome, method, host, path, .. } = purchase;
    let detail = purchase.rule.map(|rule| rule.to_string()).or(purchase.failed.then(|| "failed".to_owned()));
    [
        purchase.tab.to_string(),
        purchase.i.to_string(),
        time(purchase.ts),
        output::list([outcome.to_string()].into_iter().chain(detail)),
        // A seller who charges by use takes less than it asked.
        optional(Some(purchase.spent).filter(|spent| *spent != Usdc::ZERO).or(purchase.amount).map(Usdc::exact)),
        optional(purchase.status),
        optional(purchase.key),
        format!("{method} {host}{path}"),
        optional(purchase.model.as_ref()),
        optional(purchase.note.as_ref()),
    ]
}
