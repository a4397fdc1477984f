//! Checks a buyer's payment against the ledger, pays its fee, and submits it.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tab_core::{AccountId, Network, TransactionId};
use tab_x402::wire::{FacilitatorRequest, Settled, Verified};

use super::{Inspected, Invalid, Requirements, inspect, require};
use crate::{Client, LEAST_VALIDITY_LEFT, Method, Mirror, MirrorError, SubmitError, lock, proto};

/// By then a payment has expired, and is refused for that.
const REMEMBERED_FOR: Duration = Duration::from_secs(240);

/// A payment that should settle. Only [`Facilitator::check`] makes one.
#[derive(Debug)]
pub struct Checked(Inspected);

impl Checked {
    /// Its id, payer, amount and deadline.
    pub fn payment(&self) -> &Inspected {
        &self.0
    }
}

/// Why a checked payment is not known to have settled now.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettleError {
    /// Its id was presented before. That payment may have settled, or may yet.
    #[error("this payment was presented before")]
    Repeated,
    /// The network did not confirm it.
    #[error(transparent)]
    Submit(#[from] SubmitError),
}

/// Settles `exact` payments on one network. Its client's operator is the fee payer.
pub struct Facilitator {
    network: Network,
    client: Client,
    mirror: Mirror,
    /// All have one payer, so the oldest comes first.
    presented: Mutex<BTreeSet<TransactionId>>,
}

impl From<MirrorError> for Invalid {
    fn from(error: MirrorError) -> Self {
        Self::new(Self::UNAVAILABLE, error)
    }
}

impl Invalid {
    /// The code of a payment that could not be checked, and may be good.
    pub const UNAVAILABLE: &str = "ledger_unavailable";
    /// The code of a payment that was presented before.
    pub const REPEATED: &str = "duplicate_payment";
}

impl Facilitator {
    /// A facilitator whose fees `client`'s operator pays. That account should hold little else than hbar.
    pub fn new(network: Network, client: Client, mirror: Mirror) -> Self {
        Self { network, client, mirror, presented: Mutex::default() }
    }

    /// The network that it settles on.
    pub fn network(&self) -> Network {
        self.network
    }

    /// The account that offers must name as `extra.feePayer`.
    pub fn fee_payer(&self) -> AccountId {
        self.client.operator().account
    }

    /// [`inspect`]s a payment, then checks its time, its payer's signature on every body, and the payer's balance.
    pub async fn check(&self, payment: &[u8], asked: &Requirements) -> Result<Checked, Invalid> {
        require(asked.network == self.network, "invalid_network", "this facilitator settles on another network")?;
        require(asked.fee_payer == self.fee_payer(), "fee_payer_mismatch", "the fee payer is not this facilitator's")?;
        let mut payment = inspect(payment, asked)?;
        let now = self.client.now();
        require(payment.id.valid_start <= now, "payment_not_yet_valid", "its valid start is in the future")?;
        let in_time = now + LEAST_VALIDITY_LEFT < payment.deadline;
        require(in_time, "payment_expired", "less than the 10 s that a node asks for is left of its valid duration")?;
        let nodes = self.client.current_nodes().await;
        require(!nodes.is_empty(), Invalid::UNAVAILABLE, "no consensus node is known")?;
        let reachable = payment.copies.iter().any(|copy| nodes.contains(&copy.node));
        require(reachable, "unknown_nodes", "it is signed for no node that this facilitator knows")?;
        require(!lock(&self.presented).contains(&payment.id), Invalid::REPEATED, "it was presented before")?;

        let payer = self.mirror.account(payment.payer).await?.filter(|payer| !payer.deleted);
        for copy in &mut payment.copies {
            let key = payer.as_ref().and_then(|payer| payer.key_among(&copy.signatures));
            let key =
                key.ok_or_else(|| Invalid::new("invalid_signature", "the payer has no single key, or did not sign"))?;
            let signature = key.signature_in(&copy.signatures, &copy.body);
            let signature = signature.ok_or_else(|| Invalid::new("invalid_signature", "the payer did not sign it"))?;
            // Other signatures would only raise the fee, and a short prefix could clash with the fee payer's.
            let prefix = Bytes::copy_from_slice(key.as_bytes());
            copy.signatures = vec![proto::SignaturePair { prefix, ..signature.clone() }];
        }
        let usdc = self.network.usdc_token().ok_or_else(|| Invalid::new("invalid_network", "it is not Hedera's"))?;
        let held = self.mirror.token(payment.payer, usdc).await?;
        let covered = held.is_some_and(|held| !held.frozen && held.balance >= payment.amount);
        require(covered, "insufficient_funds", "the payer cannot spend that much USDC")?;
        Ok(Checked(payment))
    }

    /// Signs as the fee payer, submits, and waits for consensus. Of all payments with one id, one at most succeeds.
    ///
    /// Facilitators in several processes that share a fee payer can each see success if they submit at the same moment.
    pub async fn submit(&self, Checked(payment): Checked) -> Result<(), SettleError> {
        if !self.claim(payment.id) {
            return Err(SettleError::Repeated);
        }
        let key = &self.client.operator().key;
        let known = self.client.node_accounts();
        let nodes: Vec<_> = payment.copies.iter().map(|copy| copy.node).filter(|node| known.contains(node)).collect();
        let sign = |node| {
            let copy = payment.copies.iter().find(|copy| copy.node == node)?;
            let others = copy.signatures.iter().filter(|pair| pair.prefix != key.public_key().as_bytes());
            Some(proto::Transaction::new(copy.body.clone(), others.cloned().chain([key.sign(&copy.body)]).collect()))
        };
        match self.client.deliver(payment.id, Method::Transfer, &nodes, sign).await {
            // The receipt belongs to whatever used the id first, which may have been a cheaper payment.
            Ok(receipt) if receipt.repeat => Err(SettleError::Repeated),
            Ok(_) => Ok(()),
            Err(error) => {
                if matches!(error, SubmitError::NotExecuted { .. }) {
                    lock(&self.presented).remove(&payment.id);
                }
                Err(error.into())
            }
        }
    }

    fn claim(&self, id: TransactionId) -> bool {
        let (mut presented, horizon) = (lock(&self.presented), self.client.now() - REMEMBERED_FOR);
        while presented.first().is_some_and(|oldest| oldest.valid_start < horizon) {
            presented.pop_first();
        }
        presented.insert(id)
    }

    async fn check_request(&self, request: &FacilitatorRequest) -> Result<Checked, Invalid> {
        let asked = Requirements::from_json(request.payment_requirements.get())?;
        self.check(request.payment_payload.get().as_bytes(), &asked).await
    }

    /// Answers `/verify`.
    pub async fn verify(&self, request: &FacilitatorRequest) -> Verified {
        match self.check_request(request).await {
            Ok(checked) => Verified { is_valid: true, invalid_reason: None, payer: Some(checked.0.payer.to_string()) },
            Err(invalid) => Verified { is_valid: false, invalid_reason: Some(invalid.code.to_owned()), payer: None },
        }
    }

    /// Answers `/settle`.
    pub async fn settle(&self, request: &FacilitatorRequest) -> Settled {
        match self.check_request(request).await {
            Ok(checked) => self.settle_checked(checked).await,
            Err(invalid) => self.settled(String::new(), None, Some(invalid.code)),
        }
    }

    /// [`submit`](Self::submit), with the outcome as a `PAYMENT-RESPONSE` header carries it.
    pub async fn settle_checked(&self, checked: Checked) -> Settled {
        let (id, payer) = (checked.0.id, checked.0.payer);
        let reason = self.submit(checked).await.err().map(|error| match error {
            SettleError::Repeated => Invalid::REPEATED,
            SettleError::Submit(SubmitError::Unknown(_) | SubmitError::Expired) => "settlement_unconfirmed",
            SettleError::Submit(_) => "transaction_failed",
        });
        self.settled(id.to_string(), Some(payer), reason)
    }

    /// Stock clients want `transaction` and `network` in a failure too.
    fn settled(&self, transaction: String, payer: Option<AccountId>, failure: Option<&str>) -> Settled {
        Settled {
            success: failure.is_none(),
            error_reason: failure.map(str::to_owned),
            payer: payer.map(|payer| payer.to_string()),
            transaction: Some(transaction),
            transaction_id: None,
            network: Some(self.network.to_string()),
        }
    }

    /// Answers `/supported`.
    pub fn supported(&self) -> Value {
        let fee_payer = self.fee_payer();
        let kind =
            json!({"x402Version": 2, "scheme": "exact", "network": self.network, "extra": {"feePayer": fee_payer}});
        json!({"kinds": [kind], "extensions": [], "signers": {"hedera:*": [fee_payer]}})
    }
}
