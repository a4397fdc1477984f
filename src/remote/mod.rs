//! What the commands that call a gateway share: where it is, which tab, and how a reply is shown.

mod gateway;

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;
use tab_client::v2::{Client, TabId};
use tab_client::{ApiError, Error, Order, Page, Paging};
use tab_gateway::http::Holder;

pub use self::gateway::{Gateway, folder_config, given};
use crate::output;

#[derive(clap::Args)]
pub struct Remote {
    #[command(flatten)]
    pub gateway: Gateway,
    /// Print the API's reply
    #[arg(long, global = true)]
    pub json: bool,
}

impl Remote {
    /// Prints a reply as JSON, or through `for_people`.
    pub fn show<T: Serialize>(
        &self,
        reply: Result<T, Error>,
        for_people: impl FnOnce(&T) -> Result<()>,
    ) -> Result<ExitCode> {
        let reply = reply.map_err(|error| self.fault(error))?;
        if self.json { output::json(&reply) } else { for_people(&reply) }?;
        Ok(ExitCode::SUCCESS)
    }

    /// Like [`show`](Self::show), and says on standard error how to read on.
    pub fn show_page<T: Serialize>(
        &self,
        page: Result<Page<T>, Error>,
        for_people: impl FnOnce(&T) -> Result<()>,
    ) -> Result<ExitCode> {
        let Page { rows, next } = page.map_err(|error| self.fault(error))?;
        let code = self.show(Ok(rows), for_people)?;
        if let Some(after) = next.and_then(|next| next.after) {
            output::note(format_args!("There are more: add --after {after}"));
        }
        Ok(code)
    }

    /// Tells a person who has no operator's token that there may be more than they were shown.
    pub fn note_if_partial(&self) {
        if !self.json && self.gateway.operator().is_err() {
            output::note(
                "This is only what TAB_TOKEN can see. For every tab, set TAB_ADMIN_TOKEN or go to the gateway's folder.",
            );
        }
    }

    /// With `--json` a fault is a reply too, so that a script always has something to parse.
    pub fn fault(&self, error: Error) -> anyhow::Error {
        if self.json {
            drop(output::json(&fault_body(&error)));
        }
        with_advice(error)
    }
}

/// A fault, with what a person can do about it.
pub fn with_advice(error: Error) -> anyhow::Error {
    match (&error, error.seller_reason()) {
        (Error::Unreachable(_), _) => {
            anyhow::anyhow!("{error}; start one with `tab dev` or `tab serve`, or set TAB_GATEWAY_URL")
        }
        (_, Some(reason)) => anyhow::anyhow!("{error}\n{}", output::sellers_reason(reason)),
        _ => error.into(),
    }
}

/// A fault in the form of the API's own.
pub fn fault_body(error: &Error) -> ApiError {
    let code = match error {
        Error::Gateway { body, .. } => return body.clone(),
        Error::Unreachable(_) => "GATEWAY_UNREACHABLE",
        _ => "NO_REPLY",
    };
    ApiError {
        error: error.to_string(),
        code: code.to_owned(),
        hold_id: None,
        reasons: Vec::new(),
        seller_reason: None,
    }
}

#[derive(clap::Args)]
pub struct OwnTab {
    /// The tab's handle or account
    #[arg(long, env = "TAB_ACCOUNT_ID", value_name = "TAB")]
    tab: Option<String>,
}

impl OwnTab {
    pub fn is_given(&self) -> bool {
        given(self.tab.as_deref()).is_some()
    }

    /// Tells an operator that a variable, which they may have forgotten, has kept other tabs out.
    pub fn note_if_narrowed(&self, gateway: &Gateway) {
        if self.is_given() && self.tab == std::env::var("TAB_ACCOUNT_ID").ok() && gateway.operator().is_ok() {
            output::note("This is only the tab that TAB_ACCOUNT_ID names. For every tab, add --all.");
        }
    }

    /// The tab that is named, or else that of the client's token.
    pub async fn or_of_token(&self, client: &Client) -> Result<TabId> {
        let has_token = given(std::env::var("TAB_TOKEN").ok().as_deref()).is_some();
        if self.is_given() || !has_token {
            self.account()
        } else {
            tab_of_token(client).await.or_else(|_| self.account())
        }
    }

    pub fn account(&self) -> Result<TabId> {
        let tab = given(self.tab.as_deref());
        let tab = tab.context("no tab: set TAB_ACCOUNT_ID or pass --tab TAB; `tab tabs` lists them")?;
        tab.parse().context("--tab or TAB_ACCOUNT_ID")
    }
}

/// A read of one tab.
#[derive(clap::Args)]
pub struct Read {
    /// The tab, in place of --tab
    #[arg(value_name = "TAB")]
    account: Option<TabId>,
    #[command(flatten)]
    own: OwnTab,
    #[command(flatten)]
    pub remote: Remote,
}

impl Read {
    pub fn names_a_tab(&self) -> bool {
        self.account.is_some() || self.own.is_given()
    }

    /// For a command that can show every tab.
    pub fn note_what_is_left_out(&self) {
        match self.account {
            None if !self.own.is_given() => self.remote.note_if_partial(),
            None if !self.remote.json => self.own.note_if_narrowed(&self.remote.gateway),
            _ => {}
        }
    }

    /// With no tab named, it is that of the agent's token.
    pub async fn target(&self) -> Result<(Client, TabId)> {
        let client = self.remote.gateway.reader()?;
        let tab = match self.account {
            Some(tab) => tab,
            None => self.own.or_of_token(&client).await?,
        };
        Ok((client, tab))
    }
}

/// The tab that a client's token is for.
pub async fn tab_of_token(client: &Client) -> Result<TabId> {
    let holder: Holder = client.get("/v1/whoami", &()).await.map_err(with_advice)?;
    holder.tab.context("that token is not a tab's or a key's")
}

#[derive(clap::Args)]
pub struct Rows {
    /// How many rows, up to 1000
    #[arg(long, short = 'n', value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// Start after this row
    #[arg(long, value_name = "ROW")]
    after: Option<String>,
    /// Which end comes first. Holds, receipts, purchases and settlements start with the newest
    #[arg(long, value_parser = ["asc", "desc"], ignore_case = true)]
    order: Option<String>,
}

impl Rows {
    pub fn paging(&self, default: Order) -> Paging {
        let order =
            self.order.as_ref().map(|word| if word.eq_ignore_ascii_case("asc") { Order::Asc } else { Order::Desc });
        Paging { limit: Some(self.limit), after: self.after.clone(), order: order.or(Some(default)) }
    }
}

/// A key for a spend whose caller gave none, so that it can still be repeated safely.
pub fn new_key() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no randomness for an idempotency key: {error}"))?;
    Ok(hex::encode(bytes))
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    pub read: Read,
    #[command(flatten)]
    pub rows: Rows,
}
