//! Starting a gateway, at once or when its ledger can be reached.

use std::sync::Arc;
use std::time::Duration;

use tab_core::host::BoxFuture;
use tab_evm::EvmScheme;
use tab_hedera::{Client, GrpcNodes};
use tab_x402::system::System;
use tokio::sync::OnceCell;

use super::capacity::fitted;
use super::connect::{nobody_at, token_and_mirror};
use super::evm::deployment;
use super::outage::Watched;
use super::{Config, Connected, Database, Doing, SetupError};
use crate::store::Store;
use crate::{Code, Fault, Gateway, Hedera};

const PAUSE: Duration = Duration::from_secs(1);

pub struct Started {
    /// While the ledger cannot be reached this is a standby, which signs and publishes nothing.
    pub gateway: Arc<Gateway>,
    /// The gateway to take a standby's place, once it has passed every check. For any other it never comes.
    pub successor: BoxFuture<'static, Result<Arc<Gateway>, SetupError>>,
}

impl Config {
    /// Checks the config against the network and the database, and starts the gateway's jobs.
    pub async fn start(&self) -> Result<Arc<Gateway>, SetupError> {
        Start::new(self)?.attempt().await
    }

    /// The same, but a ledger that cannot be reached is waited for.
    pub async fn start_or_stand_by(&self) -> Result<Started, SetupError> {
        let start = Start::new(self)?;
        let cause = match start.web.check(start.ping()).await? {
            Err(cause) => cause,
            Ok(()) => match start.attempt().await {
                Err(error) if start.web.is_down() => error.0,
                attempt => return Ok(Started { gateway: attempt?, successor: Box::pin(std::future::pending()) }),
            },
        };
        let gateway = start.standby().await?;
        tracing::warn!(%cause, "waiting for {}; until it answers, nothing is paid or sold", start.awaited());
        Ok(Started { gateway, successor: Box::pin(start.when_the_ledger_is_back()) })
    }
}

/// What the attempts to start one gateway share.
struct Start {
    config: Config,
    /// It reaches the mirror or, with no Hedera, the EVM nodes.
    web: Arc<Watched>,
    store: OnceCell<Arc<dyn Store>>,
}

impl Start {
    /// A secret that cannot be read is an error now, and not only when the ledger is back.
    fn new(config: &Config) -> Result<Self, SetupError> {
        config.hedera_keys().try_for_each(|key| key.read().map(drop))?;
        config.evm.as_ref().map(|evm| evm.key()).transpose()?;

        let config = Config { limits: fitted(&config.limits)?, ..config.clone() };
        Ok(Self { web: Watched::new(config.outbound_proxy()?)?, config, store: OnceCell::new() })
    }

    fn awaited(&self) -> &'static str {
        if self.config.publish.is_public() { "the mirror node" } else { "the EVM node" }
    }

    /// Asks the ledger something small.
    async fn ping(&self) -> Result<(), SetupError> {
        let (config, web) = (&self.config, self.web.clone());
        match config.evm.as_ref().filter(|_| !config.publish.is_public()) {
            Some(evm) => evm.nodes(web)?.chain_id().await.map(drop).doing(self.awaited()),
            None => {
                let (_, mirror) = token_and_mirror(web, config.network, config.mirror_url.as_deref(), &config.limits)?;
                mirror.clock().await.map(drop).doing(self.awaited())
            }
        }
    }

    async fn store(&self) -> Result<Arc<dyn Store>, SetupError> {
        self.store.get_or_try_init(|| self.config.open_store()).await.cloned()
    }

    async fn attempt(&self) -> Result<Arc<Gateway>, SetupError> {
        let Connected { parts, settings } = self.config.connect_by(self.web.clone(), self.store()).await?;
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
        let config = &self.config;
        let mut parts = config.bare_parts(config.alerts.webhook(config.outbound_proxy()?)?, self.store().await?)?;
        if let Ok((float, topics)) = config.on_hedera() {
            // It has a transport of its own, so that its readers do not change what an attempt learns of the mirror.
            let web = Watched::new(config.outbound_proxy()?)?;
            let (usdc, mirror) = token_and_mirror(web, config.network, config.mirror_url.as_deref(), &config.limits)?;
            // Only the mirror can say how the float's key is to be read.
            let nobody = nobody_at(float.account);
            let nodes = Client::new(Arc::new(GrpcNodes::default()), Arc::new(System), Arc::new(System), nobody);
            parts.hedera = Some(Hedera { publisher: nodes.clone(), nodes, mirror, usdc, topics });
        }
        // It names the float. A standby has no ledger's time to date a hold by, so nothing comes to be signed.
        if let Some(evm) = &config.evm {
            parts.schemes.push(Arc::new(EvmScheme::new(deployment(config.network)?, evm.key()?)));
        }
        Gateway::standby(parts, config.settings()?).await.map_err(|fault| self.explain(fault))
    }

    async fn when_the_ledger_is_back(self) -> Result<Arc<Gateway>, SetupError> {
        loop {
            tokio::time::sleep(PAUSE).await;
            if self.ping().await.is_err() && self.web.is_down() {
                continue;
            }
            match self.attempt().await {
                Err(error) if self.web.is_down() => tracing::debug!(%error, "still waiting for {}", self.awaited()),
                attempt => return attempt.inspect(|_| tracing::info!("{} is back; serving fully", self.awaited())),
            }
        }
    }
}
