//! The real parts, and the checks that a gateway must pass before it starts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use tab_core::chain::Chain;
use tab_core::host::{BoxFuture, Entropy};
use tab_core::{AccountId, Asset, Network, TokenId, TopicId, Usdc};
use tab_evm::UptoScheme;
use tab_hedera::{
    Client, Facilitator, GrpcNodes, HederaScheme, KeyKind, ListedNodes, Mirror, MirrorOptions, Nodes, PrivateKey,
    Signer,
};
use tab_ledger::{Topic, Topics};
use tab_x402::system::{HttpOptions, HttpTransport, Proxy, Reach, System};
use tab_x402::{Scheme, Transport};
use url::Url;

use super::outage::Watched;
use super::{Account, Config, Doing, Earn, OutboundProxy, Secret, SetupError};
use crate::seller::{RemoteFacilitator, Settler, Upstream};
use crate::store::Store;
use crate::{Hedera, Limits, Parts, Settings, Spawner, Webhook};

const SHORTEST_ADMIN_TOKEN: usize = 16;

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
    pub network: Network,
    pub token: TokenId,
    pub mirror: Mirror,
    nodes: Arc<dyn Nodes>,
}

pub(super) fn token_and_mirror(
    web: Arc<dyn Transport>,
    network: Network,
    mirror_url: Option<&str>,
    limits: &Limits,
) -> Result<(TokenId, Mirror), SetupError> {
    let not_hedera = || SetupError(format!("{network} is not a Hedera network; use testnet or mainnet"));
    let (token, public) = network.usdc_token().zip(Mirror::default_url(network)).ok_or_else(not_hedera)?;
    let options = MirrorOptions { requests_per_second: limits.mirror_requests_per_second, ..MirrorOptions::default() };
    // The mirror's own error quotes the URL, which may hold a key.
    let invalid =
        |_| SetupError("mirror_url is not a mirror node's URL, which starts with https:// and has no query".into());
    Ok((token, Mirror::new(mirror_url.unwrap_or(public), web, Arc::new(System), options).map_err(invalid)?))
}

/// An account with a key of nobody's, for a client that must not be able to sign.
pub(super) fn nobody_at(account: AccountId) -> Signer {
    Signer { account, key: PrivateKey::generate(KeyKind::Ed25519, System.seed()) }
}

impl Ledger {
    /// Uses the public mirror unless `mirror_url` names another, and the mirror's node list unless `nodes` has any.
    pub async fn connect(
        web: Option<Arc<dyn Transport>>,
        network: Network,
        mirror_url: Option<&str>,
        nodes: &BTreeMap<AccountId, String>,
        limits: &Limits,
    ) -> Result<Self, SetupError> {
        let web = web.map_or_else(|| Watched::new(None).map(|direct| direct as _), Ok)?;
        let (token, mirror) = token_and_mirror(web, network, mirror_url, limits)?;
        let listed = ListedNodes::new(mirror.clone(), Arc::new(System));
        let nodes: Arc<dyn Nodes> = match nodes.len() {
            0 => Arc::new(listed.read().await.doing("cannot list the consensus nodes")?),
            _ => Arc::new(GrpcNodes::new(nodes.clone()).doing("nodes")?),
        };
        Ok(Self { network, token, mirror, nodes })
    }

    pub async fn of(config: &Config) -> Result<Self, SetupError> {
        config.on_hedera()?;
        config.ledger(Watched::new(config.outbound_proxy()?)?).await
    }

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
        let client = self.checked_client("the fee payer", account, &key).await?;
        Ok(Facilitator::new(self.network, client, self.mirror.clone()))
    }

    /// The house, once nothing would stop it from paying or publishing.
    pub async fn checked_house(
        &self,
        float: &Account,
        publisher: Option<&Account>,
        topics: Topics<TopicId>,
    ) -> Result<Hedera, SetupError> {
        let key = Secret::FLOAT_KEY.read(float.key_file.as_deref())?;
        let nodes = self.checked_client("the float", float.account, &key).await?;
        let publisher = match publisher {
            Some(Account { account, key_file }) => {
                self.checked_client("the publisher", *account, &Secret::PUBLISHER_KEY.read(key_file.as_deref())?)
                    .await?
            }
            None => nodes.clone(),
        };
        let problems = self.topic_problems(publisher.operator(), float.account, topics).await;
        let mut problems = problems.doing("cannot check the topics")?;
        match self.usdc_of(float.account).await {
            Ok(balance) if balance.is_positive() => {}
            Ok(_) => tracing::warn!(account = %float.account, "the float has no USDC to pay with"),
            Err(problem) => problems.insert(0, problem.0),
        }
        let hedera = Hedera { nodes, publisher, mirror: self.mirror.clone(), usdc: self.token, topics };
        if problems.is_empty() { Ok(hedera) } else { Err(SetupError(problems.join("\n"))) }
    }

    /// The float's balance, unless it could not pay with one.
    pub(super) async fn usdc_of(&self, float: AccountId) -> Result<Usdc, SetupError> {
        let token = self.token;
        Err(SetupError(match self.mirror.token(float, token).await.doing("cannot check the float")? {
            None => format!("the float {float} is not associated with USDC ({token}); run `tab bootstrap`"),
            Some(usdc) if usdc.frozen => format!("the float {float} is frozen for USDC ({token})"),
            Some(usdc) => return Ok(usdc.balance),
        }))
    }

    /// Everything that would stop the publisher from publishing.
    pub(super) async fn topic_problems(
        &self,
        publisher: &Signer,
        float: AccountId,
        topics: Topics<TopicId>,
    ) -> Result<Vec<String>, tab_hedera::MirrorError> {
        let whose = if publisher.account == float { "float" } else { "publisher" };
        let (not_ours, mut problems) = (format!("has a submit key that is not the {whose}'s"), Vec::new());
        for name in Topic::ALL {
            let id = *topics.get(name);
            let problem =
                match self.mirror.topic(id).await?.filter(|topic| !topic.deleted).map(|topic| topic.submit_key) {
                    None => "does not exist",
                    Some(None) => "has no single submit key, so anybody could post to it",
                    Some(Some(key)) if key != publisher.key.public_key() => &not_ours,
                    _ if Topic::ALL.iter().any(|other| *other < name && *topics.get(*other) == id) => "is named twice",
                    _ => continue,
                };
            problems.push(format!("the {name} topic {id} {problem}"));
        }
        Ok(problems)
    }
}

/// All that [`Gateway::start`](crate::Gateway::start) needs.
pub struct Connected {
    pub parts: Parts,
    pub settings: Settings,
}

impl Config {
    pub fn admin_token(&self) -> Result<SecretString, SetupError> {
        let token = Secret::ADMIN_TOKEN.read_some(self.admin_token_file.as_deref())?;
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
        if token.expose_secret().starts_with(['"', '\'']) || token.expose_secret().contains("TOKEN=") {
            tracing::warn!("the admin token has quotes or a variable's name, which count as a part of it");
        }
        Ok(token)
    }

    pub(super) fn outbound_proxy(&self) -> Result<Option<Proxy>, SetupError> {
        self.proxy.as_ref().map(OutboundProxy::read).transpose()
    }

    pub(super) async fn ledger(&self, web: Arc<dyn Transport>) -> Result<Ledger, SetupError> {
        Ledger::connect(Some(web), self.network, self.mirror_url.as_deref(), &self.nodes, &self.limits).await
    }

    pub(super) async fn open_store(&self) -> Result<Arc<dyn Store>, SetupError> {
        self.database.open(self.database_password_file.as_deref()).await
    }

    /// Writes a consistent copy of the database, which may be in use, to a new file.
    pub fn back_up(&self, file: &Path) -> Result<(), SetupError> {
        self.database.back_up(self.database_password_file.as_deref(), file)
    }

    /// Checks the keys, the floats and the topics against the networks, and opens the database.
    pub async fn connect(&self) -> Result<Connected, SetupError> {
        self.connect_by(Watched::new(self.outbound_proxy()?)?, self.open_store()).await
    }

    /// `web` reaches the ledger whose clock dates the books. `store` is awaited last, so that a config that fails a
    /// check creates no database.
    pub(super) async fn connect_by(
        &self,
        web: Arc<Watched>,
        store: impl Future<Output = Result<Arc<dyn Store>, SetupError>>,
    ) -> Result<Connected, SetupError> {
        let (settings, proxy) = (self.settings()?, self.outbound_proxy()?);
        let (mut schemes, mut chains) = (Vec::<Arc<dyn Scheme>>::new(), Vec::<Arc<dyn Chain>>::new());
        let (mut hedera, mut settler) = (None, None);
        if let Ok((float, topics)) = self.on_hedera() {
            let ledger = self.ledger(web.clone()).await?;
            let house = ledger.checked_house(float, self.publisher.as_ref(), topics).await?;
            let scheme = HederaScheme::of(self.network, &house.nodes, settings.house.iter().copied().collect());
            schemes.push(Arc::new(scheme.doing("the float")?));
            settler = self.settler(&ledger).await?;
            hedera = Some(house);
        }
        if let Some(evm) = &self.evm {
            let (scheme, chain) = match hedera {
                Some(_) => evm.patient(self.network, proxy).await?,
                None => evm.checked_by(web, self.network).await?,
            };
            let scheme = if self.publish.is_sealed() { scheme.for_sealed_books() } else { scheme };
            schemes.push(Arc::new(scheme.clone()));
            schemes.push(Arc::new(UptoScheme::new(scheme, chain.clone())));
            chains.push(Arc::new(chain));
        }
        let webhook = self.alerts.webhook(self.outbound_proxy()?)?;
        Ok(Connected {
            parts: Parts { hedera, chains, schemes, settler, ..self.bare_parts(webhook, store.await?)? },
            settings,
        })
    }

    fn http_options(&self) -> Result<HttpOptions, SetupError> {
        let (timeout, max_body) = (self.limits.seller_timeout, self.limits.reply_bytes);
        Ok(HttpOptions { timeout, max_body, proxy: self.outbound_proxy()?, ..HttpOptions::default() })
    }

    /// The parts that need no ledger.
    pub(super) fn bare_parts(&self, webhook: Option<Webhook>, store: Arc<dyn Store>) -> Result<Parts, SetupError> {
        let (reach, idle_connections) =
            (Reach::PublicAnd(self.allow_hosts.clone()), self.limits.idle_connections as usize);
        let sellers = HttpTransport::new(HttpOptions { reach, idle_connections, ..self.http_options()? });
        // An agent is on the operator's own network, so `[proxy]` is not for it.
        let agents = HttpTransport::new(HttpOptions { proxy: None, ..self.http_options()? });
        Ok(Parts {
            clock: Arc::new(System),
            entropy: Arc::new(System),
            spawner: Arc::new(TokioSpawner),
            store,
            hedera: None,
            chains: Vec::new(),
            schemes: Vec::new(),
            sellers: Arc::new(sellers.doing("HTTP")?),
            agents: Arc::new(agents.doing("HTTP")?),
            settler: None,
            webhook,
        })
    }

    async fn settler(&self, ledger: &Ledger) -> Result<Option<Settler>, SetupError> {
        Ok(match &self.earn {
            None => None,
            Some(Earn { facilitator_url: Some(url), .. }) => {
                let (remote, outage) = self.remote_facilitator(url).await?;
                if let Some(cause) = outage {
                    tracing::warn!(%cause, "the facilitator is down; nothing is sold until it is back");
                }
                Some(Settler::Remote(remote))
            }
            Some(earn) => Some(Settler::Own(ledger.facilitator(earn).await?.into())),
        })
    }

    /// Another party's facilitator and, if it is down, how.
    pub(super) async fn remote_facilitator(
        &self,
        url: &Url,
    ) -> Result<(RemoteFacilitator, Option<String>), SetupError> {
        let web = Watched::over(HttpTransport::new(self.http_options()?).doing("HTTP")?);
        let remote = RemoteFacilitator::new(url.clone(), web.clone(), self.network);
        let outage = web.check(async { remote.fee_payer().await.doing("earn.facilitator_url") }).await?.err();
        Ok((remote, outage))
    }

    pub(super) fn settings(&self) -> Result<Settings, SetupError> {
        // A private mirror's URL may hold a key, so readers are sent to the public one.
        let public = self.mirror_url.as_deref().filter(|_| self.stand_in).or(Mirror::default_url(self.network));
        let own = self.float.iter().chain(&self.publisher).map(|own| own.account);
        Ok(Settings {
            publish: self.publish,
            linger: self.linger,
            network: self.network,
            token: self.network.usdc().parse::<Asset>().doing("network")?,
            window: self.window.as_secs(),
            span: self.span,
            house: self.earn.iter().filter_map(|earn| earn.fee_payer).chain(own).collect(),
            hubs: self.hubs.clone(),
            public_mirror_url: public.map(|url| url.trim_end_matches('/').trim_end_matches("/api/v1").to_owned()),
            stand_in: self.stand_in,
            allow_hosts: self.allow_hosts.clone(),
            keep_replies: self.keep_replies,
            discovery: self.discovery_url.clone(),
            public_url: match &self.public_url {
                Some(url) => url.as_str().trim_end_matches('/').to_owned(),
                None if self.listen.ip().is_unspecified() => format!("http://localhost:{}", self.listen.port()),
                None => format!("http://{}", self.listen),
            },
            limits: self.limits.clone(),
            low: self.alerts.low(),
        })
    }
}
