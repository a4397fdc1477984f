//! Sets a scene on a local network, through the same transactions that anybody would send.

use std::sync::Arc;

use tab_core::host::{Clock, Entropy};
use tab_core::{AccountId, EvmAddress, TransactionId, Usdc};
use tab_hedera::proto::{self, Data};
use tab_hedera::{
    Client, Facilitator, HBAR, HederaScheme, KeyKind, Mirror, MirrorError, MirrorOptions, NewAccount, PrivateKey,
    Signer, SubmitError,
};
use tab_x402::{Challenge, ChallengeLimits, Request, Response, Scheme, SchemeError, Transport, exchange};
use url::Url;

use crate::ledger::TRANSFER_SELECTOR;
use crate::{FAUCET, Localnet, NETWORK, Stage, USDC};

/// Enough for a hundred million messages.
const FAUCET_GIFT: u64 = 1_000_000 * HBAR;
/// Accounts that the faucet did not fund get less, so that one can fund a line of others.
const PRIVATE_GIFT: u64 = 20 * HBAR;
const GAS: i64 = 1_000_000;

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

    /// A scheme that pays from `payer`.
    pub fn scheme(&self, payer: &Signer) -> Result<HederaScheme, SchemeError> {
        HederaScheme::of(NETWORK, &self.client(payer), Vec::new())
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
        let scheme = self.scheme(payer)?;
        let (offer, ()) =
            Challenge::read(&response, ChallengeLimits::default())?.choose_by(|offer| scheme.check(offer))?;
        let ticket = scheme.prepare(&offer, self.clock.now(), self.entropy.seed())?;
        Ok(exchange::pay(site, request, scheme.sign(offer, &ticket).await?).await?)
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

    /// A hollow account with hbar, as a public faucet makes one for an EVM address. The mirror must not lag.
    pub async fn hollow_account(&self) -> Result<Signer, SubmitError> {
        let (key, address) = self.evm_key();
        let mut transfer = proto::Transfer::of_hbar(FAUCET, FAUCET, FAUCET_GIFT.cast_signed());
        for credit in transfer.hbar.iter_mut().flat_map(|list| &mut list.amounts).filter(|entry| entry.amount > 0) {
            credit.account = Some(proto::AccountId { alias: Some(address.0.to_vec().into()), ..Default::default() });
        }
        let id = self.faucet.new_id();
        self.faucet.execute(id, Data::Transfer(transfer), "", &[]).await?;
        Ok(Signer { account: self.created_under(id).await?, key })
    }

    /// A hollow account that `funder` creates by sending it `usdc` through the EVM. The mirror must not lag.
    pub async fn evm_child_of(&self, funder: &Signer, usdc: Usdc) -> Result<Signer, SubmitError> {
        let (key, address) = self.evm_key();
        let id = self.call_usdc(funder, &address.0, usdc).await?;
        Ok(Signer { account: self.created_under(id).await?, key })
    }

    fn evm_key(&self) -> (PrivateKey, EvmAddress) {
        let key = PrivateKey::generate(KeyKind::Ecdsa, self.entropy.seed());
        let address = key.public_key().evm_address().unwrap_or(EvmAddress([0; 20]));
        (key, address)
    }

    async fn created_under(&self, id: TransactionId) -> Result<AccountId, SubmitError> {
        let family = self.mirror.transactions(id).await.map_err(|error| SubmitError::Unknown(error.0))?;
        let created = family.into_iter().filter(|row| row.nonce > 0).find_map(|row| row.entity);
        created.ok_or_else(|| SubmitError::Unknown(format!("the mirror shows no account that {id} created")))
    }

    /// Sends USDC by airdrop. The sender pays the fee.
    pub async fn airdrop(
        &self,
        from: &Signer,
        to: AccountId,
        amount: Usdc,
        memo: &str,
    ) -> Result<TransactionId, SubmitError> {
        let (client, tokens) = (self.client(from), proto::Transfer::of_token(USDC, from.account, to, amount).tokens);
        let id = client.new_id();
        client.execute(id, Data::Airdrop(proto::Airdrop { tokens }), memo, &[]).await.map(|_| id)
    }

    /// Sends USDC by calling its contract, so that it moves in a child transaction. The sender pays the fee.
    pub async fn transfer_by_contract(
        &self,
        from: &Signer,
        to: AccountId,
        amount: Usdc,
    ) -> Result<TransactionId, SubmitError> {
        self.call_usdc(from, &to.num.to_be_bytes(), amount).await
    }

    async fn call_usdc(&self, from: &Signer, to: &[u8], amount: Usdc) -> Result<TransactionId, SubmitError> {
        let word = |bytes: &[u8]| [&vec![0; 32 - bytes.len()], bytes].concat();
        let input = [TRANSFER_SELECTOR.to_vec(), word(to), word(&amount.micro().to_be_bytes())].concat().into();
        let call = proto::CallContract { contract: Some(USDC.into()), gas: GAS, tinybars: 0, input };
        let client = self.client(from);
        let id = client.new_id();
        client.execute(id, Data::CallContract(call), "", &[]).await.map(|_| id)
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
