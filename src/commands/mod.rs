//! The commands, one a module. Each has its clap `Args` and a `run`.

mod bootstrap;
mod ceiling;
mod completions;
mod counterparties;
mod demo;
mod dev;
mod export;
mod health;
mod holds;
mod mcp;
mod openapi;
mod pause;
mod quote;
mod rebuild;
mod receipts;
mod seller;
mod serve;
mod settlements;
mod spend;
mod status;
mod tabs;
mod uaid;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::remote::List;

/// Spend control and credit for AI agents that pay for APIs over x402
#[derive(clap::Parser)]
#[command(name = "tab", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a gateway, a seller and a stand-in for Hedera on this machine
    Dev(dev::Args),
    /// Watch an honest agent earn credit, and a wash trader fail to
    Demo(demo::Args),
    /// Guard a wallet that an agent already has
    #[command(disable_help_flag = true)]
    Guard {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Make a request, and pay if the seller asks and the tab's rules allow
    Spend(spend::Args),
    /// Ask a seller's price, and whether a spend would pass
    Quote(quote::Args),
    /// Show where a tab stands
    #[command(aliases = ["state", "balance"])]
    Status(status::Args),
    /// List a tab's holds
    Holds(List),
    /// List a tab's holds, debits, credits, refusals and repairs
    #[command(alias = "entries")]
    Receipts(receipts::Args),
    /// List a tab's payers, and what their revenue counts for
    Counterparties(List),
    /// Show a tab's ceiling, and what it follows from
    Ceiling(ceiling::Args),
    /// List a tab's settlements
    Settlements(List),
    /// List the gateway's tabs or, as its operator, open and change one
    Tabs(Box<tabs::Args>),
    /// Show whether the gateway works, and where it publishes
    Health(health::Args),
    /// Stop every tab from spending, on every instance. Needs TAB_ADMIN_TOKEN
    Pause(pause::Args),
    /// End a pause. Needs TAB_ADMIN_TOKEN
    Resume(pause::Args),
    /// Serve one tab to an MCP client, on standard input and output
    Mcp(mcp::Args),
    /// Write receipts or settlements as CSV or NDJSON
    Export(export::Args),
    /// Check a gateway's published books against the ledger
    Verify(verify::Args),
    /// Set up a gateway on testnet or mainnet, from one funded account
    Bootstrap(bootstrap::Args),
    /// Run a gateway
    Serve(serve::Args),
    /// Run the demo seller on a gateway's network
    Seller(seller::Args),
    /// Restore a gateway's lost database from its topics
    Rebuild(rebuild::Args),
    /// Compute an agent's HCS-14 id
    Uaid(uaid::Args),
    /// Print the OpenAPI description of the gateway's API
    Openapi(openapi::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            Command::Dev(args) => dev::run(args).await,
            Command::Demo(args) => demo::run(args).await,
            Command::Guard { .. } => anyhow::bail!("`guard` must be the first argument"),
            Command::Spend(args) => spend::run(args).await,
            Command::Quote(args) => quote::run(args).await,
            Command::Status(args) => status::run(args).await,
            Command::Holds(args) => holds::run(args).await,
            Command::Receipts(args) => receipts::run(args).await,
            Command::Counterparties(args) => counterparties::run(args).await,
            Command::Ceiling(args) => ceiling::run(args).await,
            Command::Settlements(args) => settlements::run(args).await,
            Command::Tabs(args) => tabs::run(*args).await,
            Command::Health(args) => health::run(args).await,
            Command::Mcp(args) => mcp::run(args).await,
            Command::Export(args) => export::run(args).await,
            Command::Pause(args) => pause::run(args, "/pause").await,
            Command::Resume(args) => pause::run(args, "/resume").await,
            Command::Verify(args) => verify::run(args).await,
            Command::Bootstrap(args) => bootstrap::run(args).await,
            Command::Serve(args) => serve::run(args).await,
            Command::Seller(args) => seller::run(args).await,
            Command::Rebuild(args) => rebuild::run(args).await,
            Command::Uaid(args) => uaid::run(args).await,
            Command::Openapi(args) => openapi::run(args).await,
            Command::Completions(args) => completions::run(args).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_flags_clash() {
        super::Cli::command().debug_assert();
    }
}
