//! The transfers of the house's floats, on every chain and in order of time. All floats count as one purse.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tab_core::chain::{Chain, ChainError, Ticket, Tip, Traits, Transfer};
use tab_core::host::Clock;
use tab_core::{Address, Network, PaymentId, Timestamp, Usdc};
use tab_hedera::{HederaChain, Mirror};
use tab_ledger::Movement;

use super::History;
use crate::{Error, MOST_FLOATS};

const MIRROR_POLL: Duration = Duration::from_millis(250);
const MIRROR_POLLS: u32 = 120;

/// How much was read of the chain beside the topics' own.
#[derive(Clone, Copy)]
pub(crate) struct ChainCut {
    pub network: Network,
    pub tip: Tip,
    /// The time of its newest final block.
    pub final_time: Timestamp,
    /// Whether the topics were cut after its tip was made, so that every transfer's hold was read.
    pub before_topics: bool,
}

struct Reader {
    chain: Arc<dyn Chain>,
    /// When the gateway first named the account. Its past is not the gateway's.
    since: Timestamp,
    history: History,
}

pub(crate) struct Floats {
    mirror: Mirror,
    /// Where the topics are cut.
    pub cut: Timestamp,
    pub beside: Option<(Arc<dyn Chain>, ChainCut)>,
    readers: BTreeMap<Address, Reader>,
}

impl Floats {
    /// Fixes the end of what is read. With a chain beside the mirror's, it waits for the mirror to pass that one's end.
    pub async fn open(mirror: &Mirror, beside: Option<(Arc<dyn Chain>, &dyn Clock)>) -> Result<Self, Error> {
        let mut floats = Self { mirror: mirror.clone(), cut: Timestamp::EPOCH, beside: None, readers: BTreeMap::new() };
        let Some((chain, clock)) = beside else { return Ok(Self { cut: mirror.clock().await?, ..floats }) };
        let (network, final_time, tip) = (chain.network(), chain.final_block().await?.time, chain.tip().await?);
        // Either clock may be off, so both are waited for, within reason.
        let seen = clock.now();
        let wanted = tip.time.clamp(seen, seen + Traits::of(network).clock_slack);
        for polls in 0..=MIRROR_POLLS {
            floats.cut = mirror.clock().await?;
            if floats.cut >= wanted || polls == MIRROR_POLLS {
                break;
            }
            clock.sleep(MIRROR_POLL).await;
        }
        Ok(Self {
            beside: Some((chain, ChainCut { network, tip, final_time, before_topics: floats.cut >= wanted })),
            ..floats
        })
    }

    /// Reads an account's transfers from a time on, unless they are being read. Returns false if its chain was not given.
    pub fn watch(&mut self, network: Network, float: Address, since: Timestamp) -> Result<bool, Error> {
        let (chain, tip): (Arc<dyn Chain>, _) = match (network.usdc_token(), &self.beside) {
            (Some(usdc), _) => {
                let home = HederaChain { network, usdc, mirror: self.mirror.clone(), nodes: None };
                (Arc::new(home), Tip { time: self.cut, ..Tip::default() })
            }
            (None, Some((chain, cut))) if cut.network == network => (Arc::clone(chain), cut.tip),
            (None, Some((_, cut))) => return Err(Error::WrongChain { served: cut.network, wanted: network }),
            (None, None) => return Ok(false),
        };
        self.readers.entry(float).or_insert_with(|| {
            let after = since - Traits::of(network).clock_slack - Duration::from_nanos(1);
            Reader { history: History::new(chain.transfers(float, after.into(), tip)), chain, since }
        });
        let watched = self.readers.values().filter(|reader| reader.chain.network() == network).count();
        if watched > MOST_FLOATS { Err(Error::TooManyFloats) } else { Ok(true) }
    }

    /// Takes the next movement, if that is no later than `until`, with whether it is from before its float was named.
    pub async fn take(&mut self, until: Option<Timestamp>) -> Result<Option<(Movement, bool)>, ChainError> {
        loop {
            let mut due = None::<(Timestamp, Address, &mut Reader)>;
            for (float, reader) in &mut self.readers {
                let next = reader.history.next_time(until).await?;
                if let Some(at) = next.filter(|at| due.as_ref().is_none_or(|other| *at < other.0)) {
                    due = Some((at, *float, reader));
                }
            }
            let Some((transfer, float, since)) =
                due.and_then(|(_, float, reader)| Some((reader.history.take()?, float, reader.since)))
            else {
                return Ok(None);
            };
            // A transfer of several floats is in the history of each, and counts in the first one's.
            if transfer.gains.keys().find(|account| self.readers.contains_key(account)) == Some(&float)
                && let Some(movement) = self.movement(&transfer)
            {
                return Ok(Some((movement, transfer.at < since)));
            }
        }
    }

    /// Money that came in under an id before the floats were read.
    pub async fn earlier_inflow(&mut self, id: PaymentId) -> Result<Option<Movement>, ChainError> {
        let home =
            self.readers.iter().filter(|(float, _)| float.hedera().is_some()).max_by_key(|(_, reader)| reader.since);
        let Some((start, (&payee, Reader { chain, since, .. }))) = id.hedera().map(|id| id.valid_start).zip(home)
        else {
            return Ok(None);
        };
        let ticket =
            Ticket { network: chain.network(), id, payee, amount: Usdc::ZERO, start, deadline: *since, upto: false };
        let transfer = if start < *since { chain.find(payee, &ticket).await?.0 } else { None };
        let earlier = transfer.filter(|transfer| transfer.at < *since).and_then(|transfer| self.movement(&transfer));
        Ok(earlier.filter(|movement| movement.net.is_positive()))
    }

    fn movement(&self, transfer: &Transfer) -> Option<Movement> {
        Movement::of(transfer, |account| self.readers.contains_key(account))
    }
}
