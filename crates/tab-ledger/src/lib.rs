//! The ten messages, and one tab's book as a fold over them.
//!
//! The gateway asks a [`Book`] what to publish next, and the verifier asks the same `Book` what
//! should have been published. Nothing here does I/O, and time is an argument. This crate is internal.

mod allowance;
mod body;
mod book;
mod memo;
mod merge;
mod message;
mod review;
mod rules;
mod settlement;
mod terms;

pub use allowance::Allowance;
pub use body::{
    Body, Ceiling, Credit, Debit, Evidence, Hold, HoldId, Refused, Register, Repair, RequestHash, Settlement, Weight,
};
pub use book::{Book, BookError, OpenHold};
pub use memo::tab_in_memo;
pub use merge::{Fork, Merge};
pub use message::{MAX_MESSAGE_BYTES, Message, MessageError, Topic, Topics};
pub use review::{FlowLog, Weights};
pub use rules::{Purchase, Refusal};
pub use terms::{DEFAULT_GRACE, DEFAULT_SPAN, DEFAULT_WINDOW_SECONDS, Rules, Terms};
