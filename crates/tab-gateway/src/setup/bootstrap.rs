//! From one funded account to a `gateway.toml`.
//!
//! Each transaction's id is written to a journal before it is sent, so a repeat creates nothing twice.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tab_core::host::{Clock, Entropy};
use tab_core::{AccountId, Network, TopicId, TransactionId};
use tab_hedera::{Client, HBAR, KeyKind, NewAccount, PrivateKey, Status, SubmitError};
use tab_ledger::{Topic, Topics};
use tab_x402::system::System;

use super::config::{VERSION, default_listen};
use super::{Doing, Ledger, SetupError, read_or_create, replace_file};

/// At a tenth of a cent each, enough for some thousands of sales.
const FEE_PAYER_TINYBARS: u64 = 50 * HBAR;
const MIRROR_POLL: Duration = Duration::from_millis(250);
const MIRROR_WAIT: Duration = Duration::from_secs(120);

/// What to set up.
pub struct Bootstrap<'a> {
    /// The network.
    pub ledger: &'a Ledger,
    /// The funded account, which becomes the float.
    pub float: &'a Client,
    /// The config file to write. The other files go beside it.
    pub config: &'a Path,
    /// The float's key file as the config should name it, unless the key comes from the environment.
    pub key_file: Option<&'a Path>,
    /// The mirror to name in the config, unless it is the public one.
    pub mirror_url: Option<&'a str>,
    /// The nodes to name in the config, unless they are the mirror's.
    pub nodes: &'a BTreeMap<AccountId, String>,
}

/// What was set up.
#[derive(Clone, Copy, Debug)]
pub struct Bootstrapped {
    /// The three topics.
    pub topics: Topics<TopicId>,
    /// The earn leg's fee payer.
    pub fee_payer: AccountId,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    v: u8,
    network: Network,
    float: AccountId,
    steps: BTreeMap<String, Step>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    id: TransactionId,
    created: Option<String>,
}

impl Bootstrap<'_> {
    /// Creates whatever the journal does not show as created, and writes the config file unless it exists.
    pub async fn run(&self) -> Result<Bootstrapped, SetupError> {
        let (float, mut journal) = (self.float.operator(), self.journal()?);
        read_or_create(&self.beside("admin.token"), || hex::encode(System.seed()))?;
        let generate = || PrivateKey::generate(KeyKind::Ed25519, System.seed()).to_der_hex();
        let key = read_or_create(&self.beside("fee-payer.key"), generate)?;
        let key = key.expose_secret().parse::<PrivateKey>().doing("fee-payer.key")?.public_key();

        let mut topics = Topics { receipts: TopicId::new(0), ceilings: TopicId::new(0), settlements: TopicId::new(0) };
        for topic in Topic::ALL {
            let memo = format!("Tab {topic}");
            let create = |id| self.float.create_topic(id, float.key.public_key(), &memo);
            *topics.get_mut(topic) = self.once(&mut journal, &format!("{topic} topic"), create).await?;
        }
        let account = NewAccount { key, tinybars: FEE_PAYER_TINYBARS, automatic_associations: 0 };
        let fee_payer = self.once(&mut journal, "fee payer", |id| self.float.create_account(id, account)).await?;
        self.associate().await?;
        self.await_mirror(fee_payer).await?;

        let done = Bootstrapped { topics, fee_payer };
        if !self.config.exists() {
            replace_file(self.config, &self.config_text(done))?;
        }
        Ok(done)
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.config.with_file_name(name)
    }

    fn journal(&self) -> Result<Journal, SetupError> {
        let (path, network, float) =
            (self.beside("bootstrap.json"), self.ledger.network, self.float.operator().account);
        if !path.exists() && self.config.exists() {
            return Err(SetupError(format!(
                "{} exists already; run it with `tab serve`, or name another file",
                self.config.display()
            )));
        }
        if !path.exists() {
            return Ok(Journal { v: 1, network, float, steps: BTreeMap::new() });
        }
        let journal: Journal =
            serde_json::from_slice(&std::fs::read(&path).doing(path.display())?).doing(path.display())?;
        if (journal.v, journal.network, journal.float) != (1, network, float) {
            let Journal { v, network, float, .. } = journal;
            return Err(SetupError(format!(
                "{} (version {v}) is for {float} on {network}; use another folder",
                path.display()
            )));
        }
        Ok(journal)
    }

    /// Creates one account or topic, under an id that is on disk before it is sent.
    async fn once<T, F>(
        &self,
        journal: &mut Journal,
        name: &str,
        create: impl Fn(TransactionId) -> F,
    ) -> Result<T, SetupError>
    where
        T: FromStr<Err: std::fmt::Display> + ToString,
        F: Future<Output = Result<T, SubmitError>>,
    {
        let doing = format!("creating the {name}");
        let id = match journal.steps.get(name) {
            Some(Step { created: Some(created), .. }) => return created.parse().doing(&doing),
            Some(&Step { id, .. }) => match self.ledger.mirror.lookup(id).await.doing(&doing)? {
                lookup if lookup.success.is_some() => {
                    let created =
                        lookup.success.and_then(|transaction| transaction.entity).map(|entity| entity.to_string());
                    self.note(journal, name, Step { id, created: created.clone() })?;
                    return created.unwrap_or_default().parse().doing(&doing);
                }
                lookup if lookup.failure.is_some() || lookup.never(id.valid_start + Client::VALID_FOR) => {
                    self.float.new_id()
                }
                _ => id,
            },
            None => self.float.new_id(),
        };
        self.note(journal, name, Step { id, created: None })?;
        let created = create(id).await.doing(format_args!("{doing} (it is safe to run this again)"))?;
        self.note(journal, name, Step { id, created: Some(created.to_string()) })?;
        Ok(created)
    }

    fn note(&self, journal: &mut Journal, name: &str, step: Step) -> Result<(), SetupError> {
        journal.steps.insert(name.to_owned(), step);
        replace_file(&self.beside("bootstrap.json"), &serde_json::to_string_pretty(journal).doing("the journal")?)
    }

    async fn associate(&self) -> Result<(), SetupError> {
        let (float, token, doing) = (self.float.operator(), self.ledger.token, "associating the float with USDC");
        if self.ledger.mirror.token(float.account, token).await.doing(doing)?.is_some() {
            return Ok(());
        }
        match self.float.associate(self.float.new_id(), float, token).await {
            Err(error) if error.status() != Some(Status::TOKEN_ALREADY_ASSOCIATED_TO_ACCOUNT) => {
                Err(error).doing(doing)
            }
            _ => Ok(()),
        }
    }

    /// `tab serve` checks everything against the mirror, so this ends only when the mirror shows the last of it.
    async fn await_mirror(&self, fee_payer: AccountId) -> Result<(), SetupError> {
        let (Ledger { mirror, token, .. }, doing) = (self.ledger, "waiting for the mirror");
        let shown = async {
            while mirror.account(fee_payer).await?.is_none()
                || mirror.token(self.float.operator().account, *token).await?.is_none()
            {
                System.sleep(MIRROR_POLL).await;
            }
            Ok::<_, tab_hedera::MirrorError>(())
        };
        tokio::time::timeout(MIRROR_WAIT, shown).await.doing(doing)?.doing(doing)
    }

    fn config_text(&self, Bootstrapped { topics, fee_payer }: Bootstrapped) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let key_file = match self.key_file {
            Some(path) => format!("key_file = {}", quoted(&path.to_string_lossy())),
            None => "# Its key is in TAB_FLOAT_KEY, unless key_file names a file of mode 0600.".to_owned(),
        };
        let mirror_url = self.mirror_url.map(|url| format!("mirror_url = {}\n", quoted(url))).unwrap_or_default();
        let nodes: String =
            self.nodes.iter().map(|(node, address)| format!("\"{node}\" = {}\n", quoted(address))).collect();
        let nodes = if nodes.is_empty() { nodes } else { format!("\n[nodes]\n{nodes}") };
        let (network, listen, float) = (self.ledger.network.name(), default_listen(), self.float.operator().account);
        let Topics { receipts, ceilings, settlements } = topics;
        format!(
            r#"version = {VERSION}
network = "{network}"
{mirror_url}listen = "{listen}"
database = "gateway.db"
admin_token_file = "admin.token"

# Funders that prove no link between the accounts they fund, such as exchanges and faucets.
hubs = []
# Hosts that are not public, and that a spend may reach all the same.
allow_hosts = []

[float]
account = "{float}"
{key_file}

[earn]
fee_payer = "{fee_payer}"
key_file = "fee-payer.key"

[topics]
receipts = "{receipts}"
ceilings = "{ceilings}"
settlements = "{settlements}"
{nodes}"#
        )
    }
}
