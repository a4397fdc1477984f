//! Seals: a hash of a tab's whole book, which each of its payments carries. `docs/reference/books.md` gives the recipe.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tab_core::{Address, Asset, Network, PaymentId, TabId, Timestamp, TransactionId, Usdc, canonical};

use crate::{Body, Debit, Hold, HoldId, Message, MessageError, RequestHash, Vouched};

const MEMO: &str = "tab:";
/// RFC 8785 writes a number as a float, which keeps every digit of one below this.
const EXACT: u64 = 1 << 53;
/// Of a hold or a debit.
const MOST_KEYS: usize = 16;

/// The hash of a tab's messages up to one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal(#[serde(with = "hex")] pub [u8; 32]);

impl Seal {
    /// The seal after a message, given the one before it. A book has none until a `register` says that it is sealed.
    pub fn after(last: Option<Self>, message: &Message, json: &str) -> Result<Option<Self>, MessageError> {
        last.or_else(|| Self::start(message)).map(|last| last.then(message, json)).transpose()
    }

    /// The next seal. It is of the message's own text, so that it covers the keys that this program does not know too.
    pub fn then(self, message: &Message, json: &str) -> Result<Self, MessageError> {
        let derived: &[&str] = match message.body {
            Body::Hold(Hold { pay: PaymentId::Nonce(_), .. }) => &["hold", "pay"],
            Body::Hold(_) => &["hold"],
            _ => &[],
        };
        let text = match plain_members(json) {
            Some(members) => {
                let mut text = String::with_capacity(json.len());
                for (_, member) in members.iter().filter(|(key, _)| !derived.contains(key)) {
                    text.extend([if text.is_empty() { "{" } else { "," }, member]);
                }
                text + "}"
            }
            None => {
                let mut keys: Map<String, Value> = serde_json::from_str(json)?;
                keys.retain(|key, _| !derived.contains(&key.as_str()));
                canonical::json(&keys)?
            }
        };
        Ok(self.over(text))
    }

    /// The same for a message that this program made, without writing it out and reading it back.
    pub fn then_own(self, message: &Message) -> Result<Self, MessageError> {
        let &Message { tab, w, tok, ts, i, .. } = message;
        let sorted = |t, cp, amt, req| {
            let (exp, hold, net, pay, tx, upto, vouched) = Default::default();
            Sorted { amt, cp, exp, hold, i, net, pay, req, t, tab, tok, ts, tx, upto, v: message.version(), vouched, w }
        };
        let sorted = match message.body {
            _ if i.max(w) >= EXACT => None,
            Body::Hold(Hold { hold: _, cp, amt, exp, req, pay, net, vouched, upto }) => {
                Some(Sorted { exp: Some(exp), net, pay: pay.hedera(), upto, vouched, ..sorted("hold", cp, amt, req) })
            }
            Body::Debit(Debit { cp, amt, hold, req, tx }) => {
                Some(Sorted { hold: Some(hold), tx: Some(tx), ..sorted("debit", cp, amt, req) })
            }
            _ => None,
        };
        match sorted {
            Some(sorted) => Ok(self.over(serde_json::to_vec(&sorted)?)),
            None => self.then(message, &message.encode()?),
        }
    }

    fn over(self, text: impl AsRef<[u8]>) -> Self {
        Self(Sha256::new_with_prefix(self.0).chain_update(text).finalize().into())
    }

    /// What the chain starts from, if this message announces one. The float sets one gateway apart from another.
    fn start(Message { body, tab, .. }: &Message) -> Option<Self> {
        let Body::Register(register) = body else { return None };
        let (network, float) =
            register.publish.filter(|mode| mode.is_sealed()).and(register.floats.first_key_value())?;
        Some(Self(Sha256::digest(format!("{network} {float} {tab}")).into()))
    }

    /// How a transfer carries it where it is not the payment's id.
    pub fn memo(self) -> String {
        format!("{MEMO}{}", URL_SAFE_NO_PAD.encode(self.0))
    }

    pub fn in_memo(memo: &[u8]) -> Option<Self> {
        URL_SAFE_NO_PAD.decode(memo.strip_prefix(MEMO.as_bytes())?).ok()?.try_into().ok().map(Self)
    }
}

/// The keys of a hold or a debit that its seal is of, in the order of RFC 8785.
#[derive(Serialize)]
struct Sorted {
    amt: Usdc,
    cp: Address,
    #[serde(skip_serializing_if = "Option::is_none")]
    exp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hold: Option<HoldId>,
    i: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    net: Option<Network>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pay: Option<TransactionId>,
    req: RequestHash,
    t: &'static str,
    tab: TabId,
    tok: Asset,
    ts: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    tx: Option<PaymentId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    upto: bool,
    v: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    vouched: Option<Vouched>,
    w: u64,
}

/// A message's members in order of key, if each is already spelt as RFC 8785 would, as those of holds and debits are.
///
/// A comma inside a value leaves pieces that are no members, so such a message is never taken for a plain one.
fn plain_members(json: &str) -> Option<Vec<(&str, &str)>> {
    let is_plain = |value: &str| match value.as_bytes() {
        [b'"', text @ .., b'"'] => !text.contains(&b'"'),
        b"true" | b"false" => true,
        _ => value.parse::<u64>().is_ok_and(|number| number < EXACT),
    };
    let json = Some(json).filter(|json| json.is_ascii() && !json.contains('\\'))?;
    let mut members = Vec::with_capacity(MOST_KEYS);
    for member in json.strip_prefix('{')?.strip_suffix('}')?.split(',') {
        let (key, rest) = member.strip_prefix('"')?.split_once('"')?;
        members.push(rest.strip_prefix(':').is_some_and(is_plain).then_some((key, member))?);
    }
    members.sort_unstable_by_key(|(key, _)| *key);
    members.is_sorted_by(|a, b| a.0 < b.0).then_some(members)
}

impl Hold {
    /// The same hold, with the keys that are derived from its seal. A payment on Hedera keeps its id.
    pub fn sealed(self, Seal(seal): Seal) -> Self {
        Self {
            hold: HoldId::from_prefix(seal),
            pay: self.pay.hedera().map_or(PaymentId::Nonce(seal), Into::into),
            ..self
        }
    }
}
