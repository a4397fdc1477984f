//! Holding what the mirror shows against the store. A frame is unpacked as a stranger would unpack it.

use std::collections::BTreeMap;

use tab_core::TabId;
use tab_hedera::mirror::TopicMessage;
use tab_ledger::frame::Packed;
use tab_ledger::{Body, Hold, Message, Piece, Posted, Seal};

use crate::store::{Sighting, Store, StoreResult, outbox};

const LOST_PLACES: &str = "lost places";

/// Notes the places that a message declares lost, since the topics may have messages there that the store never will.
pub(crate) async fn note_lost_places(store: &dyn Store, message: &Message) -> StoreResult<()> {
    let places @ (tab, i, _) = (message.tab, message.i, message.last_i());
    store.set_setting(&format!("{LOST_PLACES} {tab} {i}"), &serde_json::to_string(&places)?).await
}

pub(super) struct Sighter<'a> {
    store: &'a dyn Store,
    /// A tab, and the places after one up to another.
    lost: Vec<(TabId, u64, u64)>,
    holds: BTreeMap<(TabId, u64), Hold>,
    /// The seal after the last receipt that was unpacked.
    seal: Option<Seal>,
    sightings: Vec<Sighting>,
    unknown: u64,
}

impl<'a> Sighter<'a> {
    pub(super) async fn new(store: &'a dyn Store) -> StoreResult<Self> {
        let lost = store
            .settings(LOST_PLACES)
            .await?
            .iter()
            .map(|json| serde_json::from_str(json))
            .collect::<Result<_, _>>()?;
        Ok(Self { store, lost, holds: BTreeMap::new(), seal: None, sightings: Vec::new(), unknown: 0 })
    }

    pub(super) async fn take(&mut self, posted: Posted, row: &TopicMessage) -> StoreResult<()> {
        if let Posted::Lost(stray) = posted {
            self.unknown += u64::from(!outbox::mark_lost(self.store, stray.tx).await?);
        }
        for piece in posted.pieces(&row.message) {
            let (tab, i, ..) = piece.place();
            let json = match piece {
                _ if self.lost.iter().any(|(of, after, last)| *of == tab && *after < i && i <= *last) => continue,
                Piece::Json(_, json) => Some(json),
                Piece::Packed(packed) => self.unpack(&packed).await?,
            };
            self.unknown += u64::from(json.is_none());
            self.sightings.extend(json.map(|json| Sighting { tab, i, json, seq: row.sequence, at: row.consensus }));
        }
        Ok(())
    }

    async fn unpack(&mut self, packed: &Packed) -> StoreResult<Option<String>> {
        let hold = match packed.needs() {
            Some(i) => self.hold(packed.tab, i).await?,
            None => None,
        };
        let message;
        (message, self.seal) = packed.before.or(self.seal).and_then(|before| packed.unpack(before, hold).ok()).unzip();
        if let Some(Message { body: Body::Hold(hold), tab, i, .. }) = message {
            self.holds.insert((tab, i), hold);
        }
        Ok(message.and_then(|message| message.encode().ok()))
    }

    async fn hold(&mut self, tab: TabId, i: u64) -> StoreResult<Option<Hold>> {
        if let Some(hold) = self.holds.remove(&(tab, i)) {
            return Ok(Some(hold));
        }
        Ok(match self.store.message(tab, i).await?.map(|stored| stored.message.body) {
            Some(Body::Hold(hold)) => Some(hold),
            _ => None,
        })
    }

    /// Notes each message's first sighting, and returns how many of all that it took the store does not have.
    pub(super) async fn confirm(self) -> StoreResult<u64> {
        Ok(self.unknown + self.store.confirm(self.sightings).await?)
    }
}
