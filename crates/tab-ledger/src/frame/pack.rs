//! Filling frames.

use std::ops::RangeInclusive;

use tab_core::{Address, Network, TabId, Timestamp, TransactionId, Usdc};

use super::wire::{Account, Head, Item, Transaction, VOUCHED};
use super::{Link, UPTO_VERSION, VERSION};
use crate::{Body, Credit, Hold, MAX_MESSAGE_BYTES, Message, MessageError};

/// A frame, with what it holds.
#[derive(Clone, Debug)]
pub struct Frame {
    pub bytes: Vec<u8>,
    pub runs: Vec<(TabId, RangeInclusive<u64>)>,
    /// The earliest `ts` in it.
    pub oldest: Timestamp,
    last_ts: Timestamp,
    parties: Vec<Party>,
}

type Party = (Address, Option<Network>);

/// Packs the receipts of one gateway, whose windows have `win` seconds. Each frame but the last is full.
pub fn pack(mut receipts: Vec<(Message, Link)>, win: u64) -> Result<Vec<Frame>, MessageError> {
    receipts.sort_by_key(|(message, _)| (message.tab, message.i));
    let mut frames = Vec::<Frame>::new();
    for (message, link) in &receipts {
        if frames.last_mut().map(|frame| frame.add(message, *link)).transpose()? != Some(true) {
            let mut frame = Frame::start(message, win)?;
            if !frame.add(message, *link)? {
                return Err(MessageError::Frame(format!("message {} of tab {} fits in none", message.i, message.tab)));
            }
            frames.push(frame);
        }
    }
    Ok(frames)
}

fn between(earlier: Timestamp, later: Timestamp) -> i64 {
    later.as_nanos().wrapping_sub(earlier.as_nanos()).cast_signed()
}

impl Frame {
    fn start(first: &Message, win: u64) -> Result<Self, MessageError> {
        let bytes = postcard::to_allocvec(&(VERSION, Head { tok: &first.tok.to_string(), win }))?;
        Ok(Self { bytes, runs: Vec::new(), oldest: first.ts, last_ts: Timestamp::EPOCH, parties: Vec::new() })
    }

    /// Returns false, and is unchanged, if the receipt does not fit.
    fn add(&mut self, message @ &Message { tab, i, ts, .. }: &Message, link: Link) -> Result<bool, MessageError> {
        let (mut bytes, dt) = (Vec::new(), between(self.last_ts, ts));
        let first =
            self.runs.last().filter(|(last, run)| *last == tab && run.end() + 1 == i).map(|(_, run)| *run.start());
        if first.is_none() {
            bytes = postcard::to_extend(&Item::Run { tab: &tab.to_string(), i, before: link.before }, bytes)?;
        }
        let party = match message.body {
            Body::Hold(hold) => Some((hold.cp, hold.net)),
            Body::Credit(credit) => Some((credit.cp, None)),
            _ => None,
        };
        let cp = self.parties.iter().position(|known| Some(*known) == party);
        let new_party = party.filter(|_| cp.is_none());
        if let Some((address, net)) = new_party {
            let account =
                Account::of(address).ok_or_else(|| MessageError::Frame(format!("none can name {address}")))?;
            bytes = postcard::to_extend(&Item::Party { account, net: net.map_or("", Network::id) }, bytes)?;
        }
        let item = compact(message, link, dt, cp.unwrap_or(self.parties.len()));
        let is_upto = matches!(message.body, Body::Hold(Hold { upto: true, .. }));
        let version = if is_upto || matches!(item, Some(Item::Part { .. })) { UPTO_VERSION } else { VERSION };
        if is_upto && item.is_some() {
            bytes = postcard::to_extend(&Item::Upto, bytes)?;
        }
        bytes = match item {
            Some(item) => postcard::to_extend(&item, bytes)?,
            None => postcard::to_extend(&Item::Json { dt, json: &serde_json::to_string(&message.body)? }, bytes)?,
        };

        let fits = self.bytes.len() + bytes.len() <= MAX_MESSAGE_BYTES;
        if fits {
            self.bytes.first_mut().into_iter().for_each(|first| *first = version.max(*first));
            self.bytes.extend(bytes);
            self.parties.extend(new_party);
            self.runs.pop_if(|_| first.is_some());
            self.runs.push((tab, first.unwrap_or(i)..=i));
            (self.oldest, self.last_ts) = (self.oldest.min(ts), ts);
        }
        Ok(fits)
    }
}

/// A receipt's own item, if it has one.
fn compact(&Message { ref body, i, ts, .. }: &Message, link: Link, dt: i64, cp: usize) -> Option<Item<'static>> {
    let transaction = |id: TransactionId| Transaction(id.payer.into(), between(ts, id.valid_start));
    Some(match *body {
        Body::Hold(Hold { amt, exp, req, pay, vouched, .. }) => Item::Hold {
            dt,
            cp,
            amt: amt.micro(),
            exp: (exp.secs().checked_sub(ts.secs())?, exp.subsec_nanos()),
            req: req.0,
            vouched: VOUCHED.iter().position(|kind| *kind == vouched)?.try_into().ok()?,
            pay: pay.hedera().map(transaction),
        },
        Body::Debit(debit) => match link.part_of {
            Some(hold) => Item::Part { dt, back: i.checked_sub(hold)?, amt: (-debit.amt).micro() },
            None => Item::Debit { dt, back: i.checked_sub(link.hold?)? },
        },
        Body::Credit(Credit { amt, short, att, req, tx, .. }) => {
            let (amt, short, tx) = (amt.micro(), short.map(Usdc::micro), transaction(tx.hedera()?));
            Item::Credit { dt, cp, amt, short, att, req: req.0, tx }
        }
        _ => return None,
    })
}
