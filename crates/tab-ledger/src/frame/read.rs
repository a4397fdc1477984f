//! Reading a frame, which needs nothing but its bytes.

use std::fmt::Display;

use tab_core::{Address, Network, PaymentId, TabId, Timestamp, TransactionId, Usdc};

use super::wire::{Head, Item, Transaction, VOUCHED};
use super::{Gist, Packed, UPTO_VERSION, VERSION};
use crate::{Credit, Hold, HoldId, MAX_MESSAGE_BYTES, MessageError, RequestHash, Seal};

const NO_HOLD: &str = "no hold follows its mark for upto";

fn flaw(what: impl Display) -> MessageError {
    MessageError::Frame(what.to_string())
}

fn later(time: Timestamp, by: i64) -> Timestamp {
    Timestamp::from_nanos(time.as_nanos().wrapping_add_signed(by))
}

/// A frame's receipts, in its order.
pub fn read(bytes: &[u8]) -> Result<Vec<Packed>, MessageError> {
    if bytes.len() > MAX_MESSAGE_BYTES {
        return Err(MessageError::TooLarge(bytes.len()));
    }
    let (version, bytes) = postcard::take_from_bytes::<u8>(bytes)?;
    if !(VERSION..=UPTO_VERSION).contains(&version) {
        return Err(MessageError::Version(version.into()));
    }
    let (Head { tok, win }, mut rest) = postcard::take_from_bytes(bytes)?;
    let (tok, mut reader, mut receipts) = (tok.parse().map_err(flaw)?, Reader::default(), Vec::new());
    while !rest.is_empty() {
        let item;
        (item, rest) = postcard::take_from_bytes(rest)?;
        if version < UPTO_VERSION && matches!(item, Item::Upto | Item::Part { .. }) {
            return Err(flaw("upto needs version 2"));
        }
        if let Some(gist) = reader.take(item)? {
            let ((tab, i), ts) = (reader.next.ok_or_else(|| flaw("a receipt comes before any run"))?, reader.ts);
            let w = ts.secs().checked_div(win).ok_or_else(|| flaw("its windows have no length"))?;
            receipts.push(Packed { tab, i, ts, w, tok, before: reader.before.take(), gist });
            reader.next = Some((tab, i.checked_add(1).ok_or_else(|| flaw("a run has no next place"))?));
        }
    }
    if reader.upto {
        return Err(flaw(NO_HOLD));
    }
    if receipts.is_empty() { Err(flaw("it has no receipt")) } else { Ok(receipts) }
}

/// What the items so far have said.
#[derive(Default)]
struct Reader {
    next: Option<(TabId, u64)>,
    before: Option<Seal>,
    ts: Timestamp,
    upto: bool,
    parties: Vec<(Address, Option<Network>)>,
}

impl Reader {
    fn party(&self, cp: usize) -> Result<(Address, Option<Network>), MessageError> {
        self.parties.get(cp).copied().ok_or_else(|| flaw(format_args!("it has named no party {cp}")))
    }

    fn payment(&self, Transaction(payer, start): Transaction) -> PaymentId {
        TransactionId { payer: payer.into(), valid_start: later(self.ts, start) }.into()
    }

    /// Gives what an item says of a receipt, if it is one.
    fn take(&mut self, item: Item) -> Result<Option<Gist>, MessageError> {
        if let Item::Hold { dt, .. }
        | Item::Debit { dt, .. }
        | Item::Part { dt, .. }
        | Item::Credit { dt, .. }
        | Item::Json { dt, .. } = item
        {
            self.ts = later(self.ts, dt);
        }
        let upto = std::mem::replace(&mut self.upto, matches!(item, Item::Upto));
        if upto && !matches!(item, Item::Hold { .. }) {
            return Err(flaw(NO_HOLD));
        }
        let place = |back| self.next.map_or(0, |(_, i)| i.saturating_sub(back));
        Ok(match item {
            Item::Upto => None,
            Item::Run { tab, i, before } => {
                (self.next, self.before) = (Some((tab.parse().map_err(flaw)?, i)), Some(Seal(before)));
                None
            }
            Item::Party { account, net } => {
                let net = Some(net).filter(|net| !net.is_empty()).map(str::parse).transpose().map_err(flaw)?;
                self.parties.push((account.into(), net));
                None
            }
            Item::Hold { cp, amt, exp: (seconds, nanos), req, vouched, pay, .. } => {
                let exp = self.ts.secs().checked_add(seconds).and_then(|seconds| Timestamp::from_parts(seconds, nanos));
                let ((cp, net), exp) = (self.party(cp)?, exp.ok_or_else(|| flaw("a hold's exp is no time"))?);
                let vouched = *VOUCHED.get(usize::from(vouched)).ok_or_else(|| flaw("a hold's vouched is unknown"))?;
                let pay = pay.map_or(PaymentId::Nonce([0; 32]), |id| self.payment(id));
                let (hold, amt, req) = (HoldId::default(), Usdc::from_micro(amt), RequestHash(req));
                Some(Gist::Hold(Hold { hold, cp, amt, exp, req, pay, net, vouched, upto }))
            }
            Item::Debit { back, .. } => Some(Gist::Debit(place(back), None)),
            Item::Part { back, amt, .. } => Some(Gist::Debit(place(back), Some(Usdc::from_micro(amt)))),
            Item::Credit { cp, amt, short, att, req, tx, .. } => {
                let ((cp, _), amt, short) = (self.party(cp)?, Usdc::from_micro(amt), short.map(Usdc::from_micro));
                Some(Gist::Credit(Credit { cp, amt, short, att, req: RequestHash(req), tx: self.payment(tx) }))
            }
            Item::Json { json, .. } => Some(Gist::Json(json.to_owned())),
        })
    }
}
