//! Moving a gateway to another database.

use std::sync::Arc;

use futures_util::future::{join, try_join_all};

use crate::books::{Needs, Snapshot};
use crate::store::Slice;
use crate::{Code, Fault, Gateway, Parts, Rebuilt, Settings};

const PAGE: u32 = 100;

impl Gateway {
    /// Rebuilds the store of `new`, then copies from that of `old` what the topics lack: secrets, routes and the pause.
    pub async fn move_store(old: Parts, new: Parts, settings: Settings) -> Result<Rebuilt, Fault> {
        let (old, new) = (Self::new(old, settings.clone()).await?, Self::new(new, settings).await?);
        old.await_rest().await?;
        old.catch_up_with_topics().await?;
        // A sale in flight is on no topic, so it would never be credited.
        let totals = old.parts.store.totals().await?;
        if totals.unpublished + totals.unresolved > 0 {
            return Err(Code::StoreUnavailable.because(format!(
                "the old database has work in flight (unpublished messages: {}, unresolved payments: {}); \
                 run a gateway on it, paused, until /metrics shows none",
                totals.unpublished, totals.unresolved
            )));
        }

        let rebuilt = new.refill().await?;
        new.set_paused(old.is_paused().await?).await?;
        let mut after = 0;
        loop {
            let rows = old.parts.store.tabs(Slice::after(after, PAGE)).await?;
            let snapshots = rows.iter().map(Snapshot::read).collect::<Result<Vec<_>, _>>()?;
            let Some(last) = snapshots.last() else { break };
            after = last.book.tab().num;
            try_join_all(snapshots.into_iter().map(|snapshot| new.adopt(snapshot))).await?;
        }
        join(old.parts.store.close(), new.parts.store.close()).await;
        Ok(rebuilt)
    }

    /// A tab that has a token already keeps all that it has, so a repeat revives no old one.
    async fn adopt(self: &Arc<Self>, old: Snapshot) -> Result<(), Fault> {
        self.change(old.book.tab(), Needs::default(), move |draft| {
            if !draft.snapshot().secrets.has_token() {
                let snapshot = draft.snapshot_mut();
                (snapshot.secrets, snapshot.routes) = (old.secrets.clone(), old.routes.clone());
            }
            Ok(())
        })
        .await
    }
}
