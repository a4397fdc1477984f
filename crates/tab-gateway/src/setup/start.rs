//! Starting a gateway, at once or when its mirror is back.

use std::sync::Arc;
use std::time::Duration;

use secrecy::ExposeSecret;
use tab_core::host::{BoxFuture, Entropy};
use tab_hedera::{Client, GrpcNodes, KeyKind, Mirror, PastedKey, PrivateKey, Signer};
use tab_x402::system::{HttpOptions, HttpTransport, Reach, System};
use tokio::sync::OnceCell;

use super::capacity::fitted;
use super::connect::token_and_mirror;
use super::outage::Watched;
use super::{Config, Connected, Database, Doing, Secret, SetupError, TokioSpawner};
use crate::store::Store;
use crate::{Code, Fault, Gateway, Parts};

const PAUSE: Duration = Duration::from_secs(1);

pub struct Started {
    /// While the mirror is down this is a standby, which signs and publishes nothing.
    pub gateway: Arc<Gateway>,
    /// The gateway to take a standby's place, once it has passed every check. For any other it never comes.
    pub successor: BoxFuture<'static, Result<Arc<Gateway>, SetupError>>,
}

impl Config {
    /// Checks the config against the network and the database, and starts the gateway's jobs.
    pub async fn start(&self) -> Result<Arc<Gateway>, SetupError> {
        Start::new(self)?.attempt().await
    }

    /// The same, but a mirror that is down is waited for.
    pub async fn start_or_stand_by(&self) -> Result<Started, SetupError> {
        let start = Start::new(self)?;
        let cause = match start.web.check(async { start.mirror.clock().await.doing("the mirror node") }).await? {
            Err(cause) => cause,
            Ok(_) => match start.attempt().await {
                Err(error) if start.web.is_down() => error.0,
                attempt => return Ok(Started { gateway: attempt?, successor: Box::pin(std::future::pending()) }),
            },
        };
        let gateway = start.standby().await?;
        tracing::warn!(%cause, "waiting for the mirror node; until it answers, nothing is paid or sold");
        Ok(Started { gateway, successor: Box::pin(start.when_the_mirror_is_back()) })
    }
}

/// What the attempts to start one gateway share.
struct Start {
    config: Config,
    web: Arc<Watched>,
    mirror: Mirror,
    store: OnceCell<Arc<dyn Store>>,
}

impl Start {
    /// A secret that cannot be read is an error now, and not only when the mirror is back.
    fn new(config: &Config) -> Result<Self, SetupError> {
        let float_key = Secret::FLOAT_KEY.read(config.float.key_file.as_deref())?;
        float_key.expose_secret().parse::<PastedKey>().doing("the float's key cannot be used")?;
        if let Some(earn) = config.earn.as_ref().filter(|earn| earn.facilitator_url.is_none()) {
            Secret::FEE_PAYER_KEY.read(earn.key_file.as_deref())?;
        }
        config.evm.as_ref().map(|evm| evm.key()).transpose()?;

        let config = Config { limits: fitted(&config.limits)?, ..config.clone() };
        let web = Watched::new(config.outbound_proxy()?)?;
        let (_, mirror) = token_and_mirror(web.clone(), config.network, config.mirror_url.as_deref(), &config.limits)?;
        Ok(Self { config, web, mirror, store: OnceCell::new() })
    }

    async fn store(&self) -> Result<Arc<dyn Store>, SetupError> {
        self.store.get_or_try_init(|| self.config.open_store()).await.cloned()
    }

    async fn attempt(&self) -> Result<Arc<Gateway>, SetupError> {
        let ledger = self.config.ledger(self.web.clone()).await?;
        let Connected { parts, settings } = self.config.connect_to(ledger, self.store()).await?;
        Gateway::start(parts, settings).await.map_err(|fault| self.explain(fault))
    }

    /// A mistyped path opens an empty database, which looks like a lost one.
    fn explain(&self, fault: Fault) -> SetupError {
        let name = match &self.config.database {
            _ if fault.code != Code::StoreUnavailable => return SetupError(fault.error),
            Database::Sqlite(file) => std::path::absolute(file).as_ref().unwrap_or(file).display().to_string(),
            Database::Postgres(_) => "on PostgreSQL".to_owned(),
        };
        let hint = "if that is the wrong one, correct `database` in the config";
        SetupError(format!("opened the database {name} ({hint}): {}", fault.error))
    }

    async fn standby(&self) -> Result<Arc<Gateway>, SetupError> {
        // It has a transport of its own, so that its readers do not change what an attempt learns of the mirror.
        let (config, web) = (&self.config, Watched::new(self.config.outbound_proxy()?)?);
        let (token, mirror) = token_and_mirror(web, config.network, config.mirror_url.as_deref(), &config.limits)?;
        // Only the mirror can say how the float's key is to be read. With a key of nobody's, nothing can be signed.
        let nobody =
            Signer { account: config.float.account, key: PrivateKey::generate(KeyKind::Ed25519, System.seed()) };
        let options = HttpOptions { reach: Reach::PublicAnd(Vec::new()), ..HttpOptions::default() };
        let sellers = Arc::new(HttpTransport::new(options).doing("HTTP")?);
        let parts = Parts {
            clock: Arc::new(System),
            entropy: Arc::new(System),
            spawner: Arc::new(TokioSpawner),
            webhook: config.alerts.webhook(config.outbound_proxy()?)?,
            store: self.store().await?,
            nodes: Client::new(Arc::new(GrpcNodes::default()), Arc::new(System), Arc::new(System), nobody),
            mirror,
            chains: Vec::new(),
            schemes: Vec::new(),
            agents: sellers.clone(),
            sellers,
            settler: None,
        };
        Gateway::standby(parts, config.settings(token)).await.map_err(|fault| self.explain(fault))
    }

    async fn when_the_mirror_is_back(self) -> Result<Arc<Gateway>, SetupError> {
        loop {
            tokio::time::sleep(PAUSE).await;
            if self.mirror.clock().await.is_err() && self.web.is_down() {
                continue;
            }
            match self.attempt().await {
                Err(error) if self.web.is_down() => tracing::debug!(%error, "still waiting for the mirror node"),
                attempt => return attempt.inspect(|_| tracing::info!("the mirror node is back; serving fully")),
            }
        }
    }
}
