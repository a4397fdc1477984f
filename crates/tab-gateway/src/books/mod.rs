//! Changing a tab: every change is a function of a [`Draft`], run in the tab's lane.

mod draft;
mod lanes;
mod payments;
mod snapshot;

pub(crate) use draft::Draft;
pub(crate) use lanes::{Lanes, Needs};
pub(crate) use snapshot::Snapshot;
