//! What left the house's accounts on an EVM chain. Nothing is earned there, so what came in is not read.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tab_core::{EvmAddress, Network, PaymentId, Timestamp};
use tab_evm::{EvmError, History, Means, Outflow, Outflows};
use tab_hedera::Mirror;

use super::Transfer;
use crate::{CHAIN_SLACK, Error, MOST_FLOATS};

const MIRROR_POLL: Duration = Duration::from_millis(250);
const MIRROR_POLLS: u32 = 120;

/// How much of the chain was read.
#[derive(Clone, Copy)]
pub(crate) struct ChainCut {
    pub network: Network,
    /// The time of its newest block.
    pub end: Timestamp,
    /// The time of its newest final block.
    pub final_time: Timestamp,
    /// Whether the topics were cut after that newest block was made, so that every transfer's hold was read.
    pub before_topics: bool,
}

struct Reader {
    /// When the gateway first named the account. Its past is not the gateway's.
    since: Timestamp,
    pages: Option<Outflows>,
    page: VecDeque<Outflow>,
}

pub(crate) struct ChainFloats {
    history: History,
    pub cut: ChainCut,
    readers: BTreeMap<EvmAddress, Reader>,
}

impl ChainFloats {
    /// Waits for the mirror to pass the chain's end, and gives the time at which to cut the topics.
    pub async fn open(history: History, mirror: &Mirror) -> Result<(Self, Timestamp), Error> {
        // Either clock may be off, so both are waited for, within reason.
        let wanted = history.end().clamp(history.seen, history.seen + CHAIN_SLACK);
        let mut reached = mirror.clock().await?;
        for _ in 0..MIRROR_POLLS {
            if reached >= wanted {
                break;
            }
            history.clock().sleep(MIRROR_POLL).await;
            reached = mirror.clock().await?;
        }
        let (network, end, final_time) = (history.usdc().chain().network, history.end(), history.final_time);
        let cut = ChainCut { network, end, final_time, before_topics: reached >= wanted };
        Ok((Self { history, cut, readers: BTreeMap::new() }, reached))
    }

    /// Reads an account's outflows from a time on, unless they are being read.
    pub fn watch(&mut self, network: Network, float: EvmAddress, since: Timestamp) -> Result<(), Error> {
        if network != self.cut.network {
            return Err(Error::WrongChain { served: self.cut.network, wanted: network });
        }
        self.readers.entry(float).or_insert(Reader { since, pages: None, page: VecDeque::new() });
        if self.readers.len() > MOST_FLOATS { Err(Error::TooManyFloats) } else { Ok(()) }
    }

    /// Takes the next transfer of some float, if one is no later than `until`.
    pub async fn take(&mut self, until: Option<Timestamp>) -> Result<Option<Transfer>, EvmError> {
        loop {
            let Some((outflow, since)) = self.next(until).await? else { return Ok(None) };
            if self.readers.contains_key(&outflow.to) {
                continue;
            }
            let Outflow { at, to, amount, transaction, by } = outflow;
            return Ok(Some(Transfer {
                id: PaymentId::Nonce(if let Means::Authorization(nonce) = by { nonce } else { transaction }),
                at,
                net: -amount,
                parties: vec![(to.into(), amount)],
                submitted: matches!(by, Means::Authorization(_)),
                house: matches!(&by, Means::Call(data) if data.ends_with(b"house")),
                memo_tab: None,
                before_books: at < since,
            }));
        }
    }

    async fn next(&mut self, until: Option<Timestamp>) -> Result<Option<(Outflow, Timestamp)>, EvmError> {
        for (float, Reader { since, pages, page }) in &mut self.readers {
            let pages = match pages {
                Some(pages) => pages,
                None => pages.insert(self.history.outflows(*float, *since - CHAIN_SLACK).await?),
            };
            while page.is_empty()
                && let Some(next) = pages.next_page().await?
            {
                *page = next.into();
            }
            if let Some(outflow) = page.pop_front_if(|outflow| until.is_none_or(|until| outflow.at <= until)) {
                return Ok(Some((outflow, *since)));
            }
        }
        Ok(None)
    }
}
