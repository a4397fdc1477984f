//! The buyer's side.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tab_core::host::BoxFuture;
use tab_core::text::excerpt;
use tab_core::{AccountId, Address, Network, Timestamp, TokenId, TransactionId, Usdc};
use tab_x402::{Declined, Offer, Payment, Rail, RailError, Resolution, Ticket};

use super::{Payload, TRANSFER_METHOD};
use crate::nodes::{ENOUGH_NODES, spread};
use crate::proto::{self, Message};
use crate::{BACKDATE, Client, HBAR, Mirror, Signer};

/// The nodes that payments can be addressed to.
enum Addressees {
    Fixed(Vec<AccountId>),
    Of(Client),
}

/// Pays `exact` offers in USDC from one Hedera account.
pub struct HederaRail {
    network: Network,
    usdc: TokenId,
    payer: Signer,
    own: Vec<AccountId>,
    nodes: Addressees,
    mirror: Mirror,
}

impl HederaRail {
    /// `own` lists our other accounts. Like the payer, none may be the fee payer: our signature could pay the fees.
    pub fn new(
        network: Network,
        payer: Signer,
        own: Vec<AccountId>,
        nodes: Vec<AccountId>,
        mirror: Mirror,
    ) -> Result<Self, RailError> {
        if nodes.is_empty() {
            return Err(RailError("a Hedera payment is addressed to nodes: name at least one".to_owned()));
        }
        Self::with(network, payer, own, Addressees::Fixed(nodes), mirror)
    }

    /// The same for a client's operator. Each payment is addressed to the nodes that the client has at the time.
    pub fn of(network: Network, client: &Client, own: Vec<AccountId>, mirror: Mirror) -> Result<Self, RailError> {
        Self::with(network, client.operator().clone(), own, Addressees::Of(client.clone()), mirror)
    }

    fn with(
        network: Network,
        payer: Signer,
        own: Vec<AccountId>,
        nodes: Addressees,
        mirror: Mirror,
    ) -> Result<Self, RailError> {
        let usdc = network.usdc_token().ok_or_else(|| RailError(format!("{network} is not a Hedera network")))?;
        Ok(Self { network, usdc, payer, own, nodes, mirror })
    }

    /// The offer's payee and fee payer, if it can be paid.
    fn parties(&self, offer: &Offer) -> Result<(AccountId, AccountId), Declined> {
        let payee = offer.payee().hedera().filter(|_| offer.network() == self.network);
        let payee = payee.ok_or_else(|| Declined::Network(offer.network().to_string()))?;
        if payee == self.payer.account {
            return Err(Declined::Terms(format!("its payee {payee} is the payer")));
        }
        if let Some(method) = offer.extra("assetTransferMethod").filter(|method| *method != TRANSFER_METHOD) {
            let method = excerpt(&method.to_string());
            return Err(Declined::Terms(format!(
                "its transfer method is {method}, and only {TRANSFER_METHOD} is paid"
            )));
        }
        let named = offer.extra("feePayer").and_then(|named| named.as_str());
        let named = named.ok_or_else(|| Declined::Unreadable("it names no extra.feePayer".to_owned()))?;
        let fee_payer = named.parse().map_err(|error| Declined::Unreadable(format!("extra.feePayer {error}")))?;
        if fee_payer == self.payer.account || self.own.contains(&fee_payer) {
            return Err(Declined::Terms(format!("its fee payer {fee_payer} is one of the payer's own accounts")));
        }
        Ok((payee, fee_payer))
    }

    fn payment(&self, offer: Offer, ticket: &Ticket, nodes: &[AccountId]) -> Result<Payment, RailError> {
        if nodes.is_empty() {
            return Err(RailError("no consensus node is known: the mirror node has not listed any".to_owned()));
        }
        ticket.must_match(&offer)?;
        let (payee, fee_payer) = self.parties(&offer).map_err(unpayable)?;
        let id = TransactionId { payer: fee_payer, valid_start: ticket.start };
        let valid_for = offer.life() + BACKDATE;
        if ticket.id != id.into() || ticket.deadline != ticket.start + valid_for {
            return Err(RailError(format!("payment {} was prepared for another fee payer or lifetime", ticket.id)));
        }
        let transfer = proto::Transfer::of_token(self.usdc, self.payer.account, payee, ticket.amount);
        let mut body = proto::TransactionBody::new(id, valid_for, HBAR, proto::Data::Transfer(transfer));
        let nodes = spread(nodes, ticket.start.subsec_nanos() as usize).take(ENOUGH_NODES);
        let transactions = nodes.map(|node| body.sign_for(node, &[&self.payer.key])).collect();
        offer.answer(&Payload { transaction: STANDARD.encode(proto::TransactionList { transactions }.encode_to_vec()) })
    }
}

fn unpayable(why: Declined) -> RailError {
    RailError(format!("the offer cannot be paid: {why}"))
}

impl Rail for HederaRail {
    fn network(&self) -> Network {
        self.network
    }

    fn payer(&self) -> Address {
        self.payer.account.into()
    }

    fn check(&self, offer: &Offer) -> Result<(), Declined> {
        self.parties(offer).map(|_| ())
    }

    /// The id has only 30 bits of the seed, so a busy caller must check that it has not stored the same one.
    fn prepare(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, RailError> {
        let (payee, fee_payer) = self.parties(offer).map_err(unpayable)?;
        let amount = offer.price().to_usdc();
        let amount =
            amount.ok_or_else(|| RailError("the price is more than a Hedera transfer can carry".to_owned()))?;
        let drawn = u64::from_le_bytes(seed.first_chunk().copied().unwrap_or_default());
        let start = now - BACKDATE - Duration::from_nanos(drawn % 1_000_000_000);
        let id = TransactionId { payer: fee_payer, valid_start: start }.into();
        let deadline = start + offer.life() + BACKDATE;
        Ok(Ticket { network: self.network, id, payee: payee.into(), amount, start, deadline })
    }

    fn sign<'a>(&'a self, offer: Offer, ticket: &'a Ticket) -> BoxFuture<'a, Result<Payment, RailError>> {
        Box::pin(async move {
            match &self.nodes {
                Addressees::Fixed(nodes) => self.payment(offer, ticket, nodes),
                Addressees::Of(client) => self.payment(offer, ticket, &client.current_nodes().await),
            }
        })
    }

    fn balance(&self) -> BoxFuture<'_, Result<Usdc, RailError>> {
        Box::pin(async {
            let held = self.mirror.token(self.payer.account, self.usdc).await.map_err(|error| RailError(error.0))?;
            Ok(held.map(|held| held.balance).unwrap_or_default())
        })
    }

    fn resolve<'a>(&'a self, ticket: &'a Ticket) -> BoxFuture<'a, Result<Resolution, RailError>> {
        Box::pin(async move {
            let id = ticket.id.hedera().filter(|_| ticket.network == self.network);
            let id = id.ok_or_else(|| RailError(format!("payment {} is not on {}", ticket.id, self.network)))?;
            let lookup = self.mirror.lookup(id).await.map_err(|error| RailError(error.0))?;
            let moved = lookup.success.map(|found| (found.net(self.usdc, self.payer.account), found.consensus));
            Ok(match moved {
                Some((net, at)) if net.is_negative() => Resolution::Paid { amount: -net, at },
                _ if lookup.clock > ticket.expiry() => Resolution::Never,
                _ => Resolution::NotYet,
            })
        })
    }
}
