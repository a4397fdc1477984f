//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use tab_core::text::months_warning;
use tab_core::{EvmAddress, TopicId, Usdc};
use tab_guard::{HostPattern, Payee};
use url::Url;

use crate::agent::Agent;
use crate::place::Place;

/// An allowlist, a rolling budget and a hash-chained record, for an agent that has its own wallet
#[derive(Parser)]
#[command(name = "keeperhub-tab", version)]
pub(crate) struct Cli {
    /// The folder of the guard's state [default: TAB_HOME, or ~/.tab]
    #[arg(long, global = true, value_name = "FOLDER")]
    pub(crate) home: Option<PathBuf>,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Set the policy and register the hook with your agents. Run again, it keeps the list, the log and the spending
    Init(Init),
    /// Add payees or hosts to the allowlist
    Allow(Addresses),
    /// Take payees or hosts off the allowlist
    Revoke(Addresses),
    /// Show the budget, the list, the log's head and whether each agent runs the hook
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Refuse every payment until `resume`
    Pause,
    /// End a pause
    Resume,
    /// Show the newest records, or export the log
    Log(Log),
    /// Check the log's chain, decisions and anchors. Exits 0 if sound, 1 if not, 3 if it could not be checked
    Verify(Verify),
    /// Serve a page that shows the log and checks it in the browser, and print its URL
    Ui {
        /// Its port on 127.0.0.1 [default: any]
        #[arg(long)]
        port: Option<u16>,
        /// Save the page instead, as one HTML file that holds no log
        #[arg(long, value_name = "FILE", conflicts_with = "port")]
        save: Option<PathBuf>,
    },
    /// Commit the log's head to a chain
    Anchor {
        /// Keep running, and commit after every 50 decisions or 5 minutes
        #[arg(long)]
        watch: bool,
        #[command(subcommand)]
        setup: Option<AnchorSetup>,
    },
    /// Fetch a URL, and pay its x402 price if the guard allows it. Exits 2 if it does not
    #[command(after_help = PAYERS)]
    Fetch(Fetch),
    /// Run a command whose KeeperHub wallet signs through the guard's proxy
    Run {
        /// KeeperHub's API [default: KEEPERHUB_API_URL, or the public one]
        #[arg(long, value_name = "URL")]
        upstream: Option<Url>,
        /// The command and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Run the proxy alone, and print its URL
    Proxy {
        /// Its port on 127.0.0.1 [default: the one that `init` chose, or any]
        #[arg(long)]
        port: Option<u16>,
        /// KeeperHub's API [default: KEEPERHUB_API_URL, or the public one]
        #[arg(long, value_name = "URL")]
        upstream: Option<Url>,
        /// Start it in the background as `init` set it up, unless it is running, and print nothing
        #[arg(long, conflicts_with_all = ["port", "upstream"])]
        detach: bool,
    },
    /// Post each denial, and a budget that reaches 80%, to a URL
    #[command(subcommand)]
    Webhook(WebhookAction),
    /// Answer one of an agent's hook events, given on standard input
    Hook {
        /// Whose event it is
        #[arg(long = "for", value_name = "AGENT", default_value = "claude", ignore_case = true)]
        agent: Agent,
    },
    /// Rule on one payment of the official x402 client, for the Python package's `guard_client`
    #[command(hide = true)]
    Client,
    /// Take the hook and the proxy out of your agents' settings. The config and the log stay
    Uninstall {
        /// Only out of these [default: all]
        #[arg(long = "for", value_name = "AGENT", value_delimiter = ',', ignore_case = true)]
        agents: Vec<Agent>,
    },
}

const PAYERS: &str = "\
Payers, tried in this order:
  TAB_EVM_KEY                          a private key, for Base and Base Sepolia
  TAB_HEDERA_ACCOUNT, TAB_HEDERA_KEY   an account and its key, on TAB_HEDERA_NETWORK (testnet or mainnet)
  ~/.keeperhub/wallet.json             KeeperHub's wallet, for KeeperHub's workflows";

/// A window's length, and a warning if it may not be what was meant.
#[derive(Clone)]
pub(crate) struct Window {
    pub(crate) length: Duration,
    pub(crate) warning: Option<String>,
}

impl Window {
    fn parse(typed: &str) -> Result<Self, humantime::DurationError> {
        humantime::parse_duration(typed).map(|length| Self { length, warning: months_warning(typed, length) })
    }
}

#[derive(Args)]
pub(crate) struct Init {
    /// Who may be paid: EVM addresses, Hedera accounts or base58 addresses
    #[arg(value_name = "ADDRESS", value_parser = Payee::parse_typed)]
    pub(crate) addresses: Vec<Payee>,
    /// Register the hook with these agents, or as a policy for OWS wallets [default: each agent that is installed]
    #[arg(long = "for", value_name = "AGENT", value_delimiter = ',', ignore_case = true)]
    pub(crate) agents: Vec<Agent>,
    /// The most dollars to spend in one window. The first run needs it
    #[arg(long, value_name = "USD", value_parser = Usdc::parse_typed, allow_negative_numbers = true)]
    pub(crate) cap: Option<Usdc>,
    /// The length of the rolling window, such as 90m or 7d [default: 24h]
    #[arg(long, value_parser = Window::parse)]
    pub(crate) window: Option<Window>,
    /// Share the budget with other machines, at a redis://, rediss:// or postgres:// URL. `file` ends that
    #[arg(long, value_name = "URL")]
    pub(crate) store: Option<String>,
    /// The name that spending is counted under. Guards with one store and one name have one budget [default: default]
    #[arg(long, value_name = "NAME")]
    pub(crate) agent: Option<String>,
    /// Route KeeperHub's wallet through the proxy [default: if there is a wallet]
    #[arg(long, conflicts_with = "no_proxy")]
    pub(crate) proxy: bool,
    /// Do not route KeeperHub's wallet through the proxy
    #[arg(long)]
    pub(crate) no_proxy: bool,
    /// Claude Code's settings [default: settings.json in CLAUDE_CONFIG_DIR, or in ~/.claude]
    #[arg(long, value_name = "FILE")]
    pub(crate) settings: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Addresses {
    /// EVM addresses, Hedera accounts or base58 addresses
    #[arg(required_unless_present = "hosts", value_name = "ADDRESS", value_parser = Payee::parse_typed)]
    pub(crate) addresses: Vec<Payee>,
    /// A host whose payees `fetch` may pay, such as api.example.com or *.example.com
    #[arg(long = "host", value_name = "HOST", value_delimiter = ',')]
    pub(crate) hosts: Vec<HostPattern>,
}

#[derive(Args)]
pub(crate) struct Log {
    /// How many [default: 20, or all with --csv]
    #[arg(short = 'n', long)]
    pub(crate) limit: Option<usize>,
    /// All of them
    #[arg(long, conflicts_with = "limit")]
    pub(crate) all: bool,
    /// Print them as NDJSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Print them as CSV, with amounts in USDC
    #[arg(long, conflicts_with = "json")]
    pub(crate) csv: bool,
}

#[derive(Subcommand)]
pub(crate) enum WebhookAction {
    /// Post events to a URL, signed with TAB_WEBHOOK_SECRET, the secret in use, or a new one that it prints
    Set {
        /// The receiver
        url: Url,
    },
    /// Post one event of type `test`, and show the answer
    Test,
    /// Deliver the events that are waiting. The guard starts this itself, with each event
    Send,
    /// Stop posting, and drop the events that are waiting
    Off,
}

#[derive(Args)]
pub(crate) struct Verify {
    /// The log [default: the guard's own]
    pub(crate) file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// The place of the log's anchors, as its owner's `anchor` prints it [default: the config's]
    #[arg(long, value_name = "PLACE", requires = "url")]
    pub(crate) anchors: Option<Place>,
    /// The JSON-RPC or mirror node to read anchors from [default: the config's]
    #[arg(long)]
    pub(crate) url: Option<Url>,
    /// Check only the chain and the decisions, which a rewritten log also passes
    #[arg(long, conflicts_with_all = ["anchors", "url"])]
    pub(crate) no_anchors: bool,
}

#[derive(Subcommand)]
pub(crate) enum AnchorSetup {
    /// Deploy the anchor contract with TAB_EVM_KEY, and anchor there from now on
    Deploy {
        /// The chain's JSON-RPC node
        #[arg(long, value_name = "URL")]
        rpc: Url,
    },
    /// Anchor in a contract or topic from now on
    #[command(subcommand)]
    Use(Sink),
}

#[derive(Subcommand)]
pub(crate) enum Sink {
    /// A deployed anchor contract, with TAB_EVM_KEY or through KeeperHub
    Contract {
        /// Its address
        #[arg(value_parser = EvmAddress::parse_typed)]
        address: EvmAddress,
        /// The chain's JSON-RPC node
        #[arg(long, value_name = "URL")]
        rpc: Url,
        /// Send through KeeperHub's direct execution, with KEEPERHUB_API_KEY, from this wallet of yours there
        #[arg(long, value_name = "WALLET", value_parser = EvmAddress::parse_typed)]
        keeperhub: Option<EvmAddress>,
    },
    /// A Hedera topic, with TAB_HEDERA_ACCOUNT and TAB_HEDERA_KEY on TAB_HEDERA_NETWORK
    Topic {
        /// Its id [default: a new topic]
        id: Option<TopicId>,
    },
}

#[derive(Args)]
pub(crate) struct Fetch {
    /// What to fetch
    pub(crate) url: Url,
    /// The method [default: GET, or POST with --data]
    #[arg(short = 'X', long, value_parser = |method: &str| method.to_ascii_uppercase().parse::<http::Method>())]
    pub(crate) method: Option<http::Method>,
    /// A header, as `Name: value`
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    pub(crate) headers: Vec<String>,
    /// The body, or @FILE. It is sent as JSON unless a header says otherwise
    #[arg(short, long)]
    pub(crate) data: Option<String>,
}
