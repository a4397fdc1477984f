//! What can be checked about a payment without asking the ledger.

use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use tab_core::{AccountId, Timestamp, TransactionId, Usdc};
use tab_x402::wire;

use super::{Invalid, Payload, Requirements, require, shape};
use crate::proto::{self, Message};
use crate::{HBAR, MAX_MEMO_BYTES, MAX_TRANSACTION_BYTES, VALID_SECONDS};

const MOST_JSON_BYTES: usize = 64 * 1024;
const MOST_BODIES: usize = 64;
/// Each signature adds to the fee.
const MOST_SIGNATURES: usize = 10;
/// The largest default among the official SDKs.
const HIGHEST_FEE: u64 = 2 * HBAR;

/// A payment that moves just what was asked for, if it executes. Its signatures are not yet checked.
#[derive(Clone, Debug)]
pub struct Inspected {
    /// The transaction's id.
    pub id: TransactionId,
    /// The account that is debited.
    pub payer: AccountId,
    /// How much the payee gets.
    pub amount: Usdc,
    /// It cannot execute after this.
    pub deadline: Timestamp,
    /// Its memo, which the buyer chose.
    pub memo: String,
    pub(super) copies: Vec<NodeCopy>,
}

/// The transaction as it is signed for one node.
#[derive(Clone, Debug)]
pub(super) struct NodeCopy {
    pub(super) node: AccountId,
    pub(super) body: Bytes,
    pub(super) signatures: Vec<proto::SignaturePair>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    x402_version: u64,
    #[serde(borrow)]
    accepted: Option<&'a RawValue>,
    scheme: Option<String>,
    network: Option<String>,
    payload: Payload,
}

/// Checks a payment, as the JSON in its header, against what was asked for. It does no I/O.
///
/// Every body must be the same plain USDC transfer: the price, from one account that is not the fee payer, to the payee.
pub fn inspect(payment: &[u8], asked: &Requirements) -> Result<Inspected, Invalid> {
    let list = wire::decode_base64(open(payment, asked)?.transaction.as_bytes()).map_err(Invalid::unreadable)?;
    let list = proto::TransactionList::decode(Bytes::from(list)).map_err(Invalid::unreadable)?.transactions;
    require(list.len() <= MOST_BODIES, "invalid_payload", "it is signed for more than 64 nodes")?;
    let (copies, bodies): (Vec<_>, Vec<_>) = list.into_iter().map(read_copy).collect::<Result<_, _>>()?;
    let body = bodies.first().ok_or_else(|| Invalid::unreadable("it holds no transaction"))?;
    require(bodies.iter().all(|other| other == body), "bodies_differ", "its bodies differ in more than their node")?;

    let id = body.id.as_ref().and_then(proto::TransactionId::read);
    let id = id.ok_or_else(|| Invalid::unreadable("it has no valid transaction id"))?;
    require(id.payer == asked.fee_payer, "fee_payer_mismatch", "its transaction id is not the fee payer's")?;
    require(body.max_fee <= HIGHEST_FEE, "fee_too_high", "it allows a fee of more than 2 hbar")?;
    require(body.memo.len() <= MAX_MEMO_BYTES, "invalid_payload", "its memo is over 100 bytes")?;
    let seconds = body.valid_duration.unwrap_or_default().seconds;
    require(VALID_SECONDS.contains(&seconds), "invalid_payload", "its valid duration is not 15 to 180 s")?;
    let deadline = id.valid_start + Duration::from_secs(seconds.unsigned_abs());
    Ok(Inspected { id, payer: payer(body, asked)?, amount: asked.amount, deadline, memo: body.memo.clone(), copies })
}

fn open(payment: &[u8], asked: &Requirements) -> Result<Payload, Invalid> {
    require(payment.len() <= MOST_JSON_BYTES, "invalid_payload", "it is over 64 KiB")?;
    let envelope: Envelope = serde_json::from_slice(payment).map_err(Invalid::unreadable)?;
    let answers = match (envelope.x402_version, envelope.accepted) {
        (1, _) => {
            envelope.scheme.as_deref() == Some("exact") && envelope.network.as_deref() == Some(asked.network.id())
        }
        (2, Some(accepted)) => {
            let accepted = Requirements::from_json(accepted.get())?;
            Requirements { max_timeout_seconds: asked.max_timeout_seconds, ..accepted } == *asked
        }
        (2, None) => false,
        _ => return Err(Invalid::new("invalid_x402_version", "only versions 1 and 2 are known")),
    };
    require(answers, "requirements_mismatch", "it answers another offer than the one made")?;
    Ok(envelope.payload)
}

/// Reads one entry of the list. The body comes back without its node, to be compared with the others.
fn read_copy(transaction: proto::Transaction) -> Result<(NodeCopy, proto::TransactionBody), Invalid> {
    let current = transaction.old_body.is_empty() && transaction.old_signatures.is_none();
    require(current, "invalid_payload", "it fills other fields than signedTransactionBytes")?;
    require(transaction.signed.len() <= MAX_TRANSACTION_BYTES, "invalid_payload", "a transaction is over 6,144 bytes")?;
    let signed = proto::SignedTransaction::decode(transaction.signed).map_err(Invalid::unreadable)?;
    let signatures = signed.signatures.unwrap_or_default().pairs;
    require(!signatures.is_empty(), "invalid_signature", "it is not signed")?;
    require(signatures.len() <= MOST_SIGNATURES, "invalid_signature", "it has more than 10 signatures")?;
    let only_transfer = "it must move one token and nothing else, with no hbar, NFT, allowance, alias or hook";
    require(shape::is_plain(&signed.body), "not_a_plain_transfer", only_transfer)?;
    let mut body = proto::TransactionBody::decode(signed.body.clone()).map_err(Invalid::unreadable)?;
    let node = body.node.take().and_then(|node| node.read()).ok_or_else(|| Invalid::unreadable("it names no node"))?;
    Ok((NodeCopy { node, body: signed.body, signatures }, body))
}

fn payer(body: &proto::TransactionBody, asked: &Requirements) -> Result<AccountId, Invalid> {
    let list = match &body.data {
        Some(proto::Data::Transfer(transfer)) => transfer.tokens.first(),
        _ => None,
    };
    let list = list.ok_or_else(|| Invalid::new("not_a_plain_transfer", "it moves no token"))?;
    let is_usdc = list.token.and_then(proto::EntityId::token).is_some_and(|id| Some(id) == asked.network.usdc_token());
    require(is_usdc && list.expected_decimals.is_none_or(|d| d.value == 6), "invalid_asset", "it does not move USDC")?;

    let entry = |entry: &proto::AccountAmount| Some((entry.amount, entry.account.as_ref()?.read()?));
    let entries = list.amounts.iter().map(entry).collect::<Option<Vec<_>>>();
    let mut entries = entries.ok_or_else(|| Invalid::unreadable("a transfer names no valid account"))?;
    entries.sort();
    let drains = entries.iter().any(|(amount, account)| *account == asked.fee_payer && *amount < 0);
    require(!drains, "fee_payer_debited", "it debits the fee payer")?;
    let [(debit, payer), (credit, payee)] = entries[..] else {
        return Err(Invalid::new("not_a_plain_transfer", "it must debit one account and credit one"));
    };
    require(
        payee == asked.pay_to && payer != payee,
        "payee_mismatch",
        "it does not pay the payee from another account",
    )?;
    let exact = asked.amount.is_positive() && credit == asked.amount.micro() && debit == -credit;
    require(exact, "amount_mismatch", "it does not move exactly the price")?;
    Ok(payer)
}
