//! `tab quote`: a seller's price, and whether a spend would pass.

use std::process::ExitCode;

use anyhow::Result;
use tab_client::Quote;

use super::spend::{Purchase, show_refusal};
use crate::output;
use crate::remote::Remote;

#[derive(clap::Args)]
#[command(after_help = "The request is really made, without payment, so a seller that asks for none will act on it.")]
pub struct Args {
    #[command(flatten)]
    purchase: Purchase,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { purchase, remote }: Args) -> Result<ExitCode> {
    remote.show(remote.gateway.client()?.quote(&purchase.request()?).await, show)
}

fn show(quote: &Quote) -> Result<()> {
    output::fields([
        ("Price", output::optional(quote.price.map(|price| price.exact()))),
        ("Seller", output::optional(quote.seller)),
        ("Available", quote.available.short()),
    ])?;
    match &quote.would_refuse {
        Some(refused) => show_refusal("A spend would be refused", refused),
        None => output::line("A spend would pass."),
    }
}
