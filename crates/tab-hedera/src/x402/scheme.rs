//! The buyer's side.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tab_core::chain::Ticket;
use tab_core::host::BoxFuture;
use tab_core::text::excerpt;
use tab_core::{AccountId, Address, Network, Timestamp, TokenId, TransactionId};
use tab_x402::{Declined, Offer, Payment, Scheme, SchemeError, must_match};

use super::{Payload, TRANSFER_METHOD};
use crate::nodes::{ENOUGH_NODES, spread};
use crate::proto::{self, Message};
use crate::{BACKDATE, Client, HBAR};

/// Pays `exact` offers in USDC from one Hedera account.
pub struct HederaScheme {
    network: Network,
    usdc: TokenId,
    /// Its operator pays, and each payment is addressed to the nodes that it has at the time.
    client: Client,
    own: Vec<AccountId>,
}

impl HederaScheme {
    /// `own` lists our other accounts. Like the payer, none may be the fee payer: our signature could pay the fees.
    pub fn of(network: Network, client: &Client, own: Vec<AccountId>) -> Result<Self, SchemeError> {
        let usdc = network.usdc_token().ok_or_else(|| SchemeError(format!("{network} is not a Hedera network")))?;
        Ok(Self { network, usdc, client: client.clone(), own })
    }

    /// The offer's payee and fee payer, if it can be paid.
    fn parties(&self, offer: &Offer) -> Result<(AccountId, AccountId), Declined> {
        let payee = offer.payee().hedera().filter(|_| offer.network() == self.network);
        let payee = payee.ok_or_else(|| Declined::Network(offer.network().to_string()))?;
        if payee == self.client.operator().account {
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
        if fee_payer == self.client.operator().account || self.own.contains(&fee_payer) {
            return Err(Declined::Terms(format!("its fee payer {fee_payer} is one of the payer's own accounts")));
        }
        Ok((payee, fee_payer))
    }

    fn payment(
        &self,
        offer: Offer,
        ticket: &Ticket,
        memo: String,
        nodes: &[AccountId],
    ) -> Result<Payment, SchemeError> {
        if nodes.is_empty() {
            return Err(SchemeError("no consensus node is known: the mirror node has not listed any".to_owned()));
        }
        must_match(ticket, &offer)?;
        let (payee, fee_payer) = self.parties(&offer).map_err(unpayable)?;
        let id = TransactionId { payer: fee_payer, valid_start: ticket.start };
        let valid_for = offer.life() + BACKDATE;
        if ticket.id != id.into() || ticket.deadline != ticket.start + valid_for {
            return Err(SchemeError(format!("payment {} was prepared for another fee payer or lifetime", ticket.id)));
        }
        let transfer = proto::Transfer::of_token(self.usdc, self.client.operator().account, payee, ticket.amount);
        let mut body = proto::TransactionBody::new(id, valid_for, HBAR, proto::Data::Transfer(transfer));
        body.memo = memo;
        let nodes = spread(nodes, ticket.start.subsec_nanos() as usize).take(ENOUGH_NODES);
        let transactions = nodes.map(|node| body.sign_for(node, &[&self.client.operator().key])).collect();
        offer.answer(&Payload { transaction: STANDARD.encode(proto::TransactionList { transactions }.encode_to_vec()) })
    }
}

fn unpayable(why: Declined) -> SchemeError {
    SchemeError(format!("the offer cannot be paid: {why}"))
}

impl Scheme for HederaScheme {
    fn network(&self) -> Network {
        self.network
    }

    fn payer(&self) -> Address {
        self.client.operator().account.into()
    }

    fn check(&self, offer: &Offer) -> Result<(), Declined> {
        self.parties(offer).map(|_| ())
    }

    /// The id has only 30 bits of the seed, so a busy caller must check that it has not stored the same one.
    fn prepare(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, SchemeError> {
        let (payee, fee_payer) = self.parties(offer).map_err(unpayable)?;
        let amount = offer.price().to_usdc();
        let amount =
            amount.ok_or_else(|| SchemeError("the price is more than a Hedera transfer can carry".to_owned()))?;
        let drawn = u64::from_le_bytes(seed.first_chunk().copied().unwrap_or_default());
        let start = now - BACKDATE - Duration::from_nanos(drawn % 1_000_000_000);
        let id = TransactionId { payer: fee_payer, valid_start: start }.into();
        let deadline = start + offer.life() + BACKDATE;
        Ok(Ticket { network: self.network, id, payee: payee.into(), amount, start, deadline, upto: false })
    }

    fn sign<'a>(&'a self, offer: Offer, ticket: &'a Ticket) -> BoxFuture<'a, Result<Payment, SchemeError>> {
        self.sign_with_memo(offer, ticket, String::new())
    }

    fn sign_with_memo<'a>(
        &'a self,
        offer: Offer,
        ticket: &'a Ticket,
        memo: String,
    ) -> BoxFuture<'a, Result<Payment, SchemeError>> {
        Box::pin(async move { self.payment(offer, ticket, memo, &self.client.current_nodes().await) })
    }
}
