//! The commands, one a module. Each has its clap `Args` and a `run`.

mod approvals;
mod approve_permit2;
mod backup;
mod bootstrap;
mod ceiling;
mod completions;
mod counterparties;
mod decode;
mod demo;
mod dev;
mod doctor;
mod export;
mod find;
mod health;
mod holds;
mod init;
mod keys;
mod lost;
mod mcp;
mod openapi;
mod operators;
mod pause;
mod purchases;
mod quote;
mod rebuild;
mod receipts;
mod replace_key;
mod report;
mod seller;
mod serve;
mod settlements;
mod spend;
mod status;
mod tabs;
mod uaid;
mod verify;
mod withdraw;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::remote::List;

const CONVENTIONS: &str = "\
Tokens have no flag, since other users can read a command's arguments. TAB_TOKEN is a tab's or a key's. TAB_ADMIN_TOKEN
is an operator's. Unless they are set, the gateway and its admin token are those of this folder's gateway.toml,
if that is on this machine. That token goes to no other gateway.

An amount is USDC: 0.05, $0.05 or .05 USDC. HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY apply, except to loopback.

The exit code is 0 for an answer, even a refusal or a seller's 500, 1 for a fault or bad health, and 2 for bad usage.
With --json, a fault is printed as the API's error.";

/// Spend control and credit for AI agents that pay for APIs over x402
#[derive(clap::Parser)]
#[command(name = "tab", version, after_long_help = CONVENTIONS)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

macro_rules! commands {
    ($($(#[$help:meta])* $name:ident($args:ty) => $run:expr,)+) => {
        #[derive(clap::Subcommand)]
        enum Command { $($(#[$help])* $name($args),)+ }

        impl Cli {
            pub async fn run(self) -> anyhow::Result<ExitCode> {
                match self.command { $(Command::$name(args) => ($run)(args).await,)+ }
            }
        }
    };
}

#[derive(clap::Args)]
struct Rest {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

commands! {
    /// Set up a gateway that pays on Base from one key, and keeps its books private
    Init(init::Args) => init::run,
    /// Run a gateway, a seller and a stand-in for Hedera on this machine
    Dev(dev::Args) => dev::run,
    /// Watch an honest agent earn credit, and a wash trader fail to
    Demo(demo::Args) => demo::run,
    /// Guard a wallet that an agent already has
    #[command(disable_help_flag = true)]
    Guard(Rest) => async |_| anyhow::bail!("`guard` must be the first argument"),
    /// Make a request, and pay if the seller asks and the tab's rules allow
    Spend(spend::Args) => spend::run,
    /// Ask a seller's price, and whether a spend would pass
    Quote(quote::Args) => quote::run,
    /// Search for something to buy, and see whether the tab could pay for it
    Find(find::Args) => find::run,
    /// List what tabs have bought, and been refused
    Purchases(purchases::Args) => purchases::run,
    /// Sum what was spent, by tab, key, seller, model, note or day, with the float's statement
    Report(report::Args) => report::run,
    /// Show where a tab stands
    #[command(aliases = ["state", "balance"])]
    Status(status::Args) => status::run,
    /// List a tab's holds
    Holds(List) => holds::run,
    /// List a tab's holds, debits, credits, refusals and repairs
    #[command(alias = "entries")]
    Receipts(receipts::Args) => receipts::run,
    /// List a tab's payers, and what their revenue counts for
    Counterparties(List) => counterparties::run,
    /// Show a tab's ceiling, and what it follows from
    Ceiling(ceiling::Args) => ceiling::run,
    /// List a tab's settlements
    Settlements(List) => settlements::run,
    /// List the gateway's tabs or, as its operator, open and change one
    Tabs(Box<tabs::Args>) => |args: Box<_>| tabs::run(*args),
    /// List a tab's keys or, as its operator, give an agent a share of it
    Keys(Box<keys::Args>) => |args: Box<_>| keys::run(*args),
    /// List the purchases that wait for a person's approval, or show one
    Approvals(approvals::Args) => approvals::run,
    /// Let one such purchase be paid for
    Approve(approvals::Approve) => approvals::approve,
    /// Refuse it, or take an approval back
    Deny(approvals::Deny) => approvals::deny,
    /// List, add and revoke the people who run the gateway, or see what they have done
    Operators(operators::Args) => operators::run,
    /// Show whether the gateway works, and where it publishes
    Health(health::Args) => health::run,
    /// Stop every tab from spending, on every instance. Needs the admin token
    Pause(pause::Args) => |args| pause::run(args, "/pause"),
    /// End a pause. Needs the admin token
    Resume(pause::Args) => |args| pause::run(args, "/resume"),
    /// Serve one tab to an MCP client, on standard input and output
    Mcp(mcp::Args) => mcp::run,
    /// Write receipts, settlements or purchases as CSV or NDJSON, or sealed books for a verifier
    Export(export::Args) => export::run,
    /// Check a gateway's books against the ledger
    Verify(verify::Args) => verify::run,
    /// Print a gateway's topics as JSON lines
    Decode(decode::Args) => decode::run,
    /// Set up a gateway that publishes on Hedera, from one funded account there
    Bootstrap(bootstrap::Args) => bootstrap::run,
    /// Check a gateway's config, keys, store, nodes, clock and floats, and say what to mend
    Doctor(doctor::Args) => doctor::run,
    /// Run a gateway
    Serve(serve::Args) => serve::run,
    /// Run the demo seller on a gateway's network
    Seller(seller::Args) => seller::run,
    /// Copy a gateway's database, which may be in use
    Backup(backup::Args) => backup::run,
    /// List the transfers that no hold explains, as after a restore, or book them as lost
    Lost(lost::Args) => lost::run,
    /// Take USDC out of the float
    Withdraw(withdraw::Args) => withdraw::run,
    /// Let the float pay sellers who charge by use, or see or revoke that
    ApprovePermit2(approve_permit2::Args) => approve_permit2::run,
    /// Restore a gateway's lost database from its topics
    Rebuild(rebuild::Args) => rebuild::run,
    /// Give the float on Hedera a new key
    ReplaceKey(replace_key::Args) => replace_key::run,
    /// Compute an agent's HCS-14 id
    Uaid(uaid::Args) => uaid::run,
    /// Print the OpenAPI description of the gateway's API
    Openapi(openapi::Args) => openapi::run,
    /// Print a shell's completion script
    Completions(completions::Args) => completions::run,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_flags_clash() {
        super::Cli::command().debug_assert();
    }
}
