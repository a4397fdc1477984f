//! `GET /v1/events`. Messages are read from the store, so any instance serves all of them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use http::HeaderMap;
use serde::Serialize;
use tab_client::Order;
use tab_core::{TabId, Timestamp};
use tab_ledger::{Message, StoredMessage, Topic, Topics};
use tokio::sync::{Mutex, Semaphore, broadcast, watch};

use super::Shared;
use super::access::Sight;
use crate::store::{Slice, StoreResult};
use crate::{Code, Fault, Gateway};

const POLL: Duration = Duration::from_millis(100);
/// The same, where each round reads a row of every tab.
const POLL_OF_TABS: Duration = Duration::from_millis(500);
/// A listener's token is looked at again after this long, since it may have been revoked.
const TOKEN_BELIEVED: Duration = Duration::from_secs(5);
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

/// One reader of the store for all listeners. With none, it reads nothing.
pub(super) struct Feed {
    gateway: Arc<Gateway>,
    sender: broadcast::Sender<Event>,
    closed: watch::Sender<bool>,
    /// A permit for each listener, since each keeps a connection for as long as it likes.
    places: Arc<Semaphore>,
    read_to: Mutex<ReadTo>,
}

/// Books that are published ahead are followed by topic, and sealed ones by tab.
#[derive(Default)]
struct ReadTo {
    topics: Topics<u64>,
    tabs: BTreeMap<TabId, u64>,
}

impl Feed {
    pub(super) fn start(gateway: Arc<Gateway>) -> Arc<Self> {
        let feed = Arc::new(Self {
            sender: broadcast::Sender::new(BACKLOG),
            closed: watch::Sender::new(false),
            places: Semaphore::new(gateway.settings.limits.event_readers as usize).into(),
            read_to: Mutex::default(),
            gateway,
        });
        let (weak, pause) = (Arc::downgrade(&feed), if feed.is_ahead() { POLL } else { POLL_OF_TABS });
        tokio::spawn(async move {
            while let Some(feed) = weak.upgrade() {
                drop(feed.pump().await);
                tokio::time::sleep(pause).await;
            }
        });
        feed
    }

    pub(super) fn close(&self) {
        self.closed.send_replace(true);
    }

    fn is_ahead(&self) -> bool {
        !self.gateway.settings.publish.is_sealed()
    }

    /// The first listener starts the reading at the newest messages.
    async fn listen(&self) -> StoreResult<broadcast::Receiver<Event>> {
        let (store, mut read_to) = (&self.gateway.books.store, self.read_to.lock().await);
        match self.sender.receiver_count() {
            0 if self.is_ahead() => {
                for topic in Topic::ALL {
                    let newest = store.confirmed(topic, Slice { after: None, order: Order::Desc, limit: 1 }).await?;
                    *read_to.topics.get_mut(topic) = newest.first().and_then(|stored| stored.seq).unwrap_or_default();
                }
            }
            0 => read_to.tabs = store.heads().await?,
            _ => {}
        }
        Ok(self.sender.subscribe())
    }

    async fn pump(&self) -> StoreResult<()> {
        let (store, ReadTo { topics, tabs }) = (&self.gateway.books.store, &mut *self.read_to.lock().await);
        match self.sender.receiver_count() {
            0 => {}
            _ if self.is_ahead() => {
                for topic in Topic::ALL {
                    let after = topics.get_mut(topic);
                    for stored in store.confirmed(topic, Slice::after(*after, PAGE)).await? {
                        *after = stored.seq.unwrap_or(*after);
                        self.send(stored)?;
                    }
                }
            }
            _ => {
                for (tab, last) in store.heads().await? {
                    let after = tabs.entry(tab).or_default();
                    let unread =
                        if *after < last { store.book(tab, Slice::after(*after, PAGE)).await? } else { Vec::new() };
                    for stored in unread {
                        *after = stored.message.i;
                        self.send(stored)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn send(&self, StoredMessage { message, seq, at, .. }: StoredMessage) -> StoreResult<()> {
        let json = serde_json::to_string(&Published { topic: message.body.topic(), message, seq, at })?;
        drop(self.sender.send(Event::default().data(json)));
        Ok(())
    }
}

/// Each message, as a server-sent event.
///
/// It comes once the mirror shows it or, in sealed books, once it is stored, with its `topic`, `seq` and `at`. After a
/// reconnect, read the other routes again. Past `limits.event_readers` the answer is 429.
#[utoipa::path(get, path = "/v1/events", tag = "read", security((), ("adminToken" = [])), responses(
    (status = 200, description = "The stream", content_type = "text/event-stream", body = String),
))]
pub(super) async fn events(api: Shared, headers: HeaderMap) -> Result<impl IntoResponse, Fault> {
    Sight::for_reading(&headers, &api, None).await?;
    let full =
        |_| Code::RateLimited.because("/v1/events has as many readers as limits.event_readers allows; try again");
    let place = Arc::clone(&api.feed.places).try_acquire_owned().map_err(full)?;
    let mut closed = api.feed.closed.subscribe();
    let published = stream::unfold((api.feed.listen().await?, place), async |(mut feed, place)| {
        Some((feed.recv().await.ok()?, (feed, place)))
    });
    let published = published.take_until(async move { drop(closed.wait_for(|closed| *closed).await) });
    let published = published.take_until(async move {
        while Sight::for_reading(&headers, &api, None).await.is_ok() {
            tokio::time::sleep(TOKEN_BELIEVED).await;
        }
    });
    let opened = stream::iter([Event::default().comment("open")]);
    Ok(Sse::new(opened.chain(published).map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()))
}
