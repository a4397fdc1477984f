//! `GET /v1/events`. Messages are read from the store, so any instance serves all of them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tab_client::Order;
use tab_core::Timestamp;
use tab_ledger::{Message, Topic, Topics};
use tokio::sync::broadcast;

use super::Shared;
use crate::Gateway;
use crate::store::{Slice, Stored, StoredMessage};

const POLL: Duration = Duration::from_millis(100);
const PAGE: u32 = 500;
/// A listener that falls this far behind is dropped. It reconnects, and reads the routes again.
const BACKLOG: usize = 8192;

#[derive(Serialize)]
struct Published {
    #[serde(flatten)]
    message: Message,
    topic: Topic,
    seq: Option<u64>,
    at: Option<Timestamp>,
}

/// Carries events, and `None` when the server stops.
pub(super) struct Feed(broadcast::Sender<Option<Event>>);

impl Feed {
    pub(super) fn start(gateway: Arc<Gateway>) -> Self {
        let sender = broadcast::Sender::new(BACKLOG);
        let weak = sender.downgrade();
        tokio::spawn(async move {
            let mut read_to = Topics::<Option<u64>>::default();
            while let Some(sender) = weak.upgrade() {
                for topic in Topic::ALL {
                    drop(pump(&gateway, topic, read_to.get_mut(topic), &sender).await);
                }
                tokio::time::sleep(POLL).await;
            }
        });
        Self(sender)
    }

    pub(super) fn close(&self) {
        drop(self.0.send(None));
    }
}

async fn pump(
    gateway: &Gateway,
    topic: Topic,
    read_to: &mut Option<u64>,
    sender: &broadcast::Sender<Option<Event>>,
) -> Stored<()> {
    let store = &gateway.parts.store;
    let Some(after) = read_to.filter(|_| sender.receiver_count() > 0) else {
        let newest = store.confirmed(topic, Slice { after: None, order: Order::Desc, limit: 1 }).await?;
        *read_to = Some(newest.first().and_then(|stored| stored.seq).unwrap_or_default());
        return Ok(());
    };
    for StoredMessage { message, seq, at, .. } in store.confirmed(topic, Slice::after(after, PAGE)).await? {
        *read_to = seq;
        drop(sender.send(Some(Event::default().data(serde_json::to_string(&Published { message, topic, seq, at })?))));
    }
    Ok(())
}

/// Server-sent events: each message once the mirror shows it, with its `topic`, `seq` and `at`.
#[utoipa::path(get, path = "/v1/events", tag = "read", responses(
    (status = 200, description = "The stream", content_type = "text/event-stream", body = String),
))]
pub(super) async fn events(api: Shared) -> impl IntoResponse {
    let published = stream::unfold(api.feed.0.subscribe(), async |mut feed| Some((feed.recv().await.ok()??, feed)));
    let opened = stream::iter([Event::default().comment("open")]);
    Sse::new(opened.chain(published).map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default())
}
