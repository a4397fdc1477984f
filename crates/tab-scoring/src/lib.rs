//! The credit model: who is linked to whom, what revenue counts for, and the ceiling that follows.
//!
//! Nothing here does I/O, and time is an argument. This crate is internal.

mod ceiling;
mod graph;
pub mod model;
mod weight;

pub use ceiling::{Inputs, Standing};
pub use graph::{Fact, Graph, is_system_account};
pub use weight::{Flow, Row, Score, weight_of};
