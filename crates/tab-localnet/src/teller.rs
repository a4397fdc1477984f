//! Sets a scene on a local network, through the same transactions that anybody would send.

use std::sync::Arc;

use tab_core::host::{Clock, Entropy};
use tab_core::{AccountId, Usdc};
use tab_hedera::{
    Client, Facilitator, HBAR, HederaRail, KeyKind, Mirror, MirrorError, MirrorOptions, NewAccount, Nodes, PrivateKey,
    Signer, SubmitError,
};
use tab_x402::{Challenge, ChallengeLimits, Rail, RailError, Request, Response, Transport, exchange};
use url::Url;

use crate::{FAUCET, Localnet, NETWORK, Stage, USDC};

/// Enough for a hundred million messages.
const FAUCET_GIFT: u64 = 1_000_000 * HBAR;
/// Accounts that the faucet did not fund get less, so that one can fund a line of others.
const PRIVATE_GIFT: u64 = 20 * HBAR;

/// The faucet's holder, which reaches a [`Localnet`] with no socket.
#[derive(Clone)]
pub struct Teller {
    net: Arc<Localnet>,
    clock: Arc<dyn Clock>,
    entropy: Arc<dyn Entropy>,
    faucet: Client,
    mirror: Mirror,
}

impl Teller {
    /// `key` is the one that the network was made with.
    pub fn new(
        net: Arc<Localnet>,
        clock: Arc<dyn Clock>,
        entropy: Arc<dyn Entropy>,
        key: PrivateKey,
    ) -> Result<Self, MirrorError> {
        let options = MirrorOptions { requests_per_second: 0, ..MirrorOptions::default() };
        let mirror = Mirror::new("http://mirror.invalid", net.clone(), clock.clone(), options)?;
        let faucet = Client::new(net.clone(), clock.clone(), entropy.clone(), Signer { account: FAUCET, key });
        Ok(Self { net, clock, entropy, faucet, mirror })
    }

    /// The teller of a new network in memory, on `stage`'s clock.
    pub fn on(stage: &Stage) -> Result<Self, MirrorError> {
        let (stage, key) = (Arc::new(stage.clone()), PrivateKey::generate(KeyKind::Ed25519, stage.seed()));
        Self::new(Localnet::new(stage.clone(), key.public_key()), stage.clone(), stage, key)
    }

    /// Its network.
    pub fn net(&self) -> &Arc<Localnet> {
        &self.net
    }

    /// The faucet's account and key.
    pub fn faucet(&self) -> &Signer {
        self.faucet.operator()
    }

    /// The network's mirror, with no rate limit.
    pub fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    /// A client whose fees `operator` pays.
    pub fn client(&self, operator: &Signer) -> Client {
        Client::new(self.net.clone(), self.clock.clone(), self.entropy.clone(), operator.clone())
    }

    /// A facilitator whose fees `operator` pays.
    pub fn facilitator(&self, operator: &Signer) -> Facilitator {
        Facilitator::new(NETWORK, self.client(operator), self.mirror.clone())
    }

    /// A rail that pays from `payer`.
    pub fn rail(&self, payer: &Signer) -> Result<HederaRail, RailError> {
        HederaRail::new(NETWORK, payer.clone(), Vec::new(), self.net.accounts(), self.mirror.clone())
    }

    /// Buys `url` from `site` as any x402 buyer with a wallet would, at whatever price it asks.
    pub async fn buy(
        &self,
        payer: &Signer,
        site: &dyn Transport,
        url: Url,
    ) -> Result<Response, Box<dyn std::error::Error + Send + Sync>> {
        let (request, response) = exchange::ask(site, Request::get(url), 0).await?;
        if response.status != http::StatusCode::PAYMENT_REQUIRED {
            return Ok(response);
        }
        let rail = self.rail(payer)?;
        let (offer, ()) =
            Challenge::read(&response, ChallengeLimits::default())?.choose_by(|offer| rail.check(offer))?;
        let ticket = rail.prepare(&offer, self.clock.now(), self.entropy.seed())?;
        Ok(exchange::pay(site, request, rail.sign(offer, &ticket).await?).await?)
    }

    /// A new account that the faucet funds with hbar and with `usdc`. It is associated even if that is zero.
    pub async fn account(&self, usdc: Usdc) -> Result<Signer, SubmitError> {
        let owner = self.create(&self.faucet, FAUCET_GIFT).await?;
        self.associate(&owner).await?;
        if usdc.is_positive() {
            self.give(owner.account, usdc, "").await?;
        }
        Ok(owner)
    }

    /// A new account that `funder` creates, and that is not associated with USDC.
    pub async fn child_of(&self, funder: &Signer) -> Result<Signer, SubmitError> {
        if funder.account != FAUCET {
            self.faucet.transfer_hbar(self.faucet.new_id(), self.faucet(), funder.account, PRIVATE_GIFT, "").await?;
        }
        self.create(&self.client(funder), PRIVATE_GIFT).await
    }

    async fn create(&self, funder: &Client, tinybars: u64) -> Result<Signer, SubmitError> {
        let key = PrivateKey::generate(KeyKind::Ed25519, self.entropy.seed());
        let account = NewAccount { key: key.public_key(), tinybars, automatic_associations: 0 };
        Ok(Signer { account: funder.create_account(funder.new_id(), account).await?, key })
    }

    /// Lets an account hold USDC.
    pub async fn associate(&self, owner: &Signer) -> Result<(), SubmitError> {
        self.faucet.associate(self.faucet.new_id(), owner, USDC).await.map(drop)
    }

    /// Sends USDC from the faucet.
    pub async fn give(&self, to: AccountId, amount: Usdc, memo: &str) -> Result<(), SubmitError> {
        self.transfer(self.faucet(), to, amount, memo).await
    }

    /// Sends USDC from any account. The faucet pays the fee.
    pub async fn transfer(&self, from: &Signer, to: AccountId, amount: Usdc, memo: &str) -> Result<(), SubmitError> {
        self.faucet.transfer_token(self.faucet.new_id(), USDC, from, to, amount, memo).await.map(drop)
    }

    /// An account's USDC, as far as the mirror has read.
    pub async fn balance(&self, account: AccountId) -> Result<Usdc, MirrorError> {
        Ok(self.mirror.token(account, USDC).await?.map_or(Usdc::ZERO, |held| held.balance))
    }
}
