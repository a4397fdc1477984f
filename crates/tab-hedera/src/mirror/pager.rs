//! Lists that come a page at a time.

use std::collections::VecDeque;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tab_core::Timestamp;
use url::Url;

use super::{Mirror, MirrorError, TopicMessage};

/// A scan of 60 days that finds nothing is an empty page, so this many cover centuries.
const MOST_EMPTY_PAGES: usize = 2000;

#[derive(Deserialize)]
pub(super) struct Page<T> {
    #[serde(alias = "transactions", alias = "messages", alias = "tokens", alias = "nodes", alias = "blocks")]
    pub(super) rows: Vec<T>,
    links: Option<Links>,
}

#[derive(Deserialize)]
struct Links {
    next: Option<String>,
}

/// The rest of a list. It holds one page at most, and after an error it can be asked again.
pub struct Pager<T> {
    mirror: Mirror,
    next: Option<Url>,
    /// What is left of the page that [`peek`](Self::peek) read.
    rows: VecDeque<T>,
}

impl<T: DeserializeOwned> Pager<T> {
    pub(super) fn new(mirror: &Mirror, path: &str, query: &str) -> Self {
        Self { mirror: mirror.clone(), next: Some(mirror.url(path, query)), rows: VecDeque::new() }
    }

    /// The next page that has rows, or `None` at the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<T>>, MirrorError> {
        let mut empty_pages = 0;
        while let Some(url) = &self.next {
            let page: Page<T> = self.mirror.get_present(url).await?;
            // Only the link's query is taken, so no link leads to another host or out of the base path.
            let next = page.links.and_then(|links| links.next).map(|link| {
                let mut next = url.clone();
                next.set_query(link.split_once('?').map(|(_, query)| query));
                next
            });
            if next.as_ref() == Some(url) || empty_pages == MOST_EMPTY_PAGES {
                return Err(self.mirror.error(url, "sent pages that never end"));
            }
            self.next = next;
            if !page.rows.is_empty() {
                return Ok(Some(page.rows));
            }
            empty_pages += 1;
        }
        Ok(None)
    }

    /// The row that [`take`](Self::take) gives next, for a reader that takes no whole pages.
    pub async fn peek(&mut self) -> Result<Option<&T>, MirrorError> {
        if self.rows.is_empty() {
            self.rows = self.next_page().await?.unwrap_or_default().into();
        }
        Ok(self.rows.front())
    }

    /// The row that was peeked at.
    pub fn take(&mut self) -> Option<T> {
        self.rows.pop_front()
    }

    /// Every remaining row, for a list that is known to be short.
    pub async fn all(mut self) -> Result<Vec<T>, MirrorError> {
        let mut rows = Vec::new();
        while let Some(page) = self.next_page().await? {
            rows.extend(page);
        }
        Ok(rows)
    }
}

/// Of several readers of topics, the one whose next message is the earliest, with that message's time.
pub async fn earliest<R>(
    readers: &mut [R],
    rows_of: fn(&mut R) -> &mut Pager<TopicMessage>,
) -> Result<Option<(Timestamp, &mut R)>, MirrorError> {
    let mut earliest = None::<(Timestamp, &mut R)>;
    for reader in readers {
        let next = rows_of(reader).peek().await?.map(|row| row.consensus);
        if let Some(time) = next.filter(|time| earliest.as_ref().is_none_or(|other| *time < other.0)) {
            earliest = Some((time, reader));
        }
    }
    Ok(earliest)
}
