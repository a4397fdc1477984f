//! The real parts, and the checks that a gateway must pass before it starts.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use tab_core::host::BoxFuture;
use tab_core::{AccountId, Network, TokenId};
use tab_hedera::{Client, Facilitator, GrpcNodes, HederaRail, ListedNodes, Mirror, MirrorOptions, Nodes, Signer};
use tab_ledger::Topic;
use tab_x402::Rail;
use tab_x402::system::{HttpOptions, HttpTransport, Reach, System};
use url::Url;

use super::{Config, Doing, Earn, Secret, SetupError};
use crate::earn::{RemoteFacilitator, Settler, Upstream};
use crate::{Limits, Parts, Settings, Spawner};

const SHORTEST_ADMIN_TOKEN: usize = 16;
const MIRROR_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

/// Runs tasks on the current Tokio runtime.
pub struct TokioSpawner;

impl Spawner for TokioSpawner {
    fn spawn(&self, work: BoxFuture<'static, ()>) {
        tokio::spawn(work);
    }
}

#[async_trait]
impl Upstream for HttpTransport {
    async fn is_listening(&self, url: &Url) -> bool {
        let Some((host, port)) = url.host_str().zip(url.port_or_known_default()) else { return false };
        tokio::net::TcpStream::connect(format!("{host}:{port}")).await.is_ok()
    }
}

/// A Hedera network: its mirror and its nodes.
#[derive(Clone)]
pub struct Ledger {
    /// Which.
    pub network: Network,
    /// Its USDC.
    pub token: TokenId,
    /// Its mirror node.
    pub mirror: Mirror,
    nodes: Arc<dyn Nodes>,
}

impl Ledger {
    /// Uses the public mirror unless `mirror_url` names another, and the mirror's node list unless `nodes` has any.
    pub async fn connect(
        network: Network,
        mirror_url: Option<&str>,
        nodes: &BTreeMap<AccountId, String>,
        limits: &Limits,
    ) -> Result<Self, SetupError> {
        let not_hedera = || SetupError(format!("{network} is not a Hedera network; use testnet or mainnet"));
        let (token, public) = network.usdc_token().zip(Mirror::default_url(network)).ok_or_else(not_hedera)?;
        let transport =
            HttpTransport::new(HttpOptions { timeout: MIRROR_TIMEOUT, ..HttpOptions::default() }).doing("HTTP")?;
        let options =
            MirrorOptions { requests_per_second: limits.mirror_requests_per_second, ..MirrorOptions::default() };
        let mirror = Mirror::new(mirror_url.unwrap_or(public), Arc::new(transport), Arc::new(System), options)
            .doing("mirror_url")?;
        let listed = ListedNodes::new(mirror.clone(), Arc::new(System));
        let nodes: Arc<dyn Nodes> = match nodes.len() {
            0 => Arc::new(listed.read().await.doing("cannot list the consensus nodes")?),
            _ => Arc::new(GrpcNodes::new(nodes.clone()).doing("nodes")?),
        };
        Ok(Self { network, token, mirror, nodes })
    }

    /// The network that a config names.
    pub async fn of(config: &Config) -> Result<Self, SetupError> {
        Self::connect(config.network, config.mirror_url.as_deref(), &config.nodes, &config.limits).await
    }

    /// A client whose fees `operator` pays.
    pub fn client(&self, operator: Signer) -> Client {
        Client::new(Arc::clone(&self.nodes), Arc::new(System), Arc::new(System), operator)
    }

    /// The same, for a key as it was pasted, once the mirror shows that it is the account's.
    pub async fn checked_client(
        &self,
        role: &str,
        account: AccountId,
        key: &SecretString,
    ) -> Result<Client, SetupError> {
        Ok(self.client(self.mirror.signer(account, key.expose_secret()).await.doing(role)?))
    }

    /// The facilitator that `earn` describes, if it is our own.
    pub async fn facilitator(&self, earn: &Earn) -> Result<Facilitator, SetupError> {
        let account = earn.fee_payer.ok_or_else(|| SetupError("the config has no earn.fee_payer".to_owned()))?;
        let key = Secret::FEE_PAYER_KEY.read(earn.key_file.as_deref())?;
        Ok(Facilitator::new(
            self.network,
            self.checked_client("the fee payer", account, &key).await?,
            self.mirror.clone(),
        ))
    }

    /// Everything that would stop this float from paying, or from publishing on these topics.
    async fn problems(&self, float: &Signer, config: &Config) -> Result<Vec<String>, tab_hedera::MirrorError> {
        let (account, token, mut problems) = (float.account, self.token, Vec::new());
        match self.mirror.token(account, token).await? {
            None => {
                problems.push(format!("the float {account} is not associated with USDC ({token}); run `tab bootstrap`"))
            }
            Some(usdc) if usdc.frozen => problems.push(format!("the float {account} is frozen for USDC ({token})")),
            Some(usdc) if !usdc.balance.is_positive() => tracing::warn!(%account, "the float has no USDC to pay with"),
            Some(_) => {}
        }
        for name in Topic::ALL {
            let id = *config.topics.get(name);
            let problem =
                match self.mirror.topic(id).await?.filter(|topic| !topic.deleted).map(|topic| topic.submit_key) {
                    None => "does not exist",
                    Some(None) => "has no single submit key, so anybody could post to it",
                    Some(Some(key)) if key != float.key.public_key() => "has a submit key that is not the float's",
                    _ if Topic::ALL.iter().any(|other| *other < name && *config.topics.get(*other) == id) => {
                        "is named twice"
                    }
                    _ => continue,
                };
            problems.push(format!("the {name} topic {id} {problem}"));
        }
        Ok(problems)
    }
}

/// All that [`Gateway::start`](crate::Gateway::start) needs.
pub struct Connected {
    /// The real parts.
    pub parts: Parts,
    /// The settings.
    pub settings: Settings,
}

impl Config {
    /// The operator's bearer token.
    pub fn admin_token(&self) -> Result<SecretString, SetupError> {
        let token = Secret::ADMIN_TOKEN.read(self.admin_token_file.as_deref())?;
        if token.expose_secret().len() < SHORTEST_ADMIN_TOKEN {
            return Err(SetupError(format!("the admin token must be at least {SHORTEST_ADMIN_TOKEN} characters")));
        }
        if !token.expose_secret().chars().all(|letter| letter.is_ascii_graphic() || " \t".contains(letter)) {
            let problem = "the admin token must be one line of ASCII, since it is sent as a header";
            return Err(SetupError(problem.to_owned()));
        }
        if token.expose_secret().contains([' ', '\t']) {
            tracing::warn!("the admin token has a space in it; what follows is a part of it, and no comment");
        }
        Ok(token)
    }

    /// Checks the keys, the float and the topics against the network, and opens the database.
    pub async fn connect(&self) -> Result<Connected, SetupError> {
        let float_key = Secret::FLOAT_KEY.read(self.float.key_file.as_deref())?;
        let webhook = self.alerts.webhook()?;
        let ledger = Ledger::of(self).await?;
        let nodes = ledger.checked_client("the float", self.float.account, &float_key).await?;
        let problems = ledger.problems(nodes.operator(), self).await.doing("cannot check the float and the topics")?;
        if !problems.is_empty() {
            return Err(SetupError(problems.join("\n")));
        }

        let options = HttpOptions {
            timeout: self.limits.seller_timeout,
            max_body: self.limits.reply_bytes,
            reach: Reach::Anywhere,
        };
        let guarded = HttpOptions { reach: Reach::PublicAnd(self.allow_hosts.clone()), ..options.clone() };
        let open = Arc::new(HttpTransport::new(options).doing("HTTP")?);
        let settler = match &self.earn {
            None => None,
            Some(Earn { facilitator_url: Some(url), .. }) => {
                let remote = RemoteFacilitator::connect(url.clone(), open.clone(), self.network).await;
                Some(Settler::Remote(remote.doing("earn.facilitator_url")?))
            }
            Some(earn) => Some(Settler::Own(ledger.facilitator(earn).await?.into())),
        };
        let settings = self.settings(ledger.token);
        let rail =
            HederaRail::of(self.network, &nodes, settings.house.iter().copied().collect(), ledger.mirror.clone());
        let mut rails: Vec<Arc<dyn Rail>> = vec![Arc::new(rail.doing("the float")?)];
        if let Some(evm) = &self.evm {
            rails.push(Arc::new(evm.rail(self.network).await?));
        }
        let parts = Parts {
            clock: Arc::new(System),
            entropy: Arc::new(System),
            spawner: Arc::new(TokioSpawner),
            store: self.database.open(self.database_password_file.as_deref()).await?,
            nodes,
            mirror: ledger.mirror,
            rails,
            sellers: Arc::new(HttpTransport::new(guarded).doing("HTTP")?),
            agents: open,
            settler,
            webhook,
        };
        Ok(Connected { parts, settings })
    }

    fn settings(&self, token: TokenId) -> Settings {
        // A private mirror's URL may hold a key, so readers are sent to the public one.
        let public = self.mirror_url.as_deref().filter(|_| self.stand_in).or(Mirror::default_url(self.network));
        Settings {
            network: self.network,
            token,
            topics: self.topics,
            window: self.window.as_secs(),
            span: self.span,
            house: self.earn.iter().filter_map(|earn| earn.fee_payer).chain([self.float.account]).collect(),
            hubs: self.hubs.clone(),
            public_mirror_url: public.unwrap_or_default().trim_end_matches('/').trim_end_matches("/api/v1").to_owned(),
            stand_in: self.stand_in,
            limits: self.limits.clone(),
            low: self.alerts.low(),
        }
    }
}
