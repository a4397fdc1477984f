//! `tab quote`: a seller's price, and whether a spend would pass.

use std::process::ExitCode;

use anyhow::Result;
use tab_client::v2::Quote;

use super::spend::{Purchase, show_refusal};
use crate::output;
use crate::remote::Remote;

#[derive(clap::Args)]
#[command(after_help = "The request is really made, without payment, so a seller that asks for none will act on it.")]
pub struct Args {
    #[command(flatten)]
    purchase: Purchase,
    /// Has no effect. It is taken so that a spend's command line can be quoted as it stands
    #[arg(long, visible_alias = "key", value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { purchase, remote, .. }: Args) -> Result<ExitCode> {
    remote.show(remote.gateway.client()?.quote(&purchase.request()?).await, show)
}

fn show(quote: &Quote) -> Result<()> {
    let up_to = if quote.upto { "up to " } else { "" };
    output::fields([
        ("Price", output::optional(quote.price.map(|price| format!("{up_to}{}", price.exact())))),
        ("Seller", output::optional(quote.seller)),
        ("Available", quote.available.exact()),
    ])?;
    match (&quote.would_refuse, quote.status) {
        (Some(refused), _) => show_refusal("A spend would be refused", refused),
        (None, Some(status)) if !quote.affordable => output::line(format_args!(
            "The seller answered {status} and named no price. Check the URL, and give the -X, -H and -d of the spend."
        )),
        (None, _) => output::line("A spend would pass."),
    }
}
