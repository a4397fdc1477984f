//! The bound on connections that stay open for reuse.
//!
//! The HTTP client bounds them only for each host, and a caller can name any number of hosts.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tab_core::host::lock;
use url::{Origin, Url};

pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// The client looks for idle connections once in each timeout, so one can last for two.
const SURELY_CLOSED: Duration = IDLE_TIMEOUT.saturating_mul(2);

/// Counts the connections that may be kept. A request that gets no place closes its own.
pub(super) struct Pool {
    most: usize,
    places: Mutex<Places>,
}

#[derive(Default)]
struct Places {
    in_use: usize,
    /// The oldest first.
    idle: Vec<(Origin, Instant)>,
}

/// One request's right to leave its connection open.
pub(super) struct Place(Arc<Pool>, Origin);

impl Pool {
    pub(super) fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, places: Mutex::default() })
    }

    pub(super) fn place(self: &Arc<Self>, url: &Url) -> Option<Place> {
        let (origin, mut places) = (url.origin(), lock(&self.places));
        let closed = places.idle.partition_point(|(_, since)| since.elapsed() > SURELY_CLOSED);
        places.idle.drain(..closed);
        match places.idle.iter().rposition(|(idle, _)| *idle == origin) {
            Some(reused) => drop(places.idle.remove(reused)),
            None if places.in_use + places.idle.len() >= self.most => return None,
            None => {}
        }
        places.in_use += 1;
        Some(Place(Arc::clone(self), origin))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut places = lock(&self.0.places);
        places.in_use -= 1;
        places.idle.push((self.1.clone(), Instant::now()));
    }
}
