//! Every rule about money: the ten messages, a tab's [`Book`] as a fold over them, and the tab as a [`machine`].
//!
//! The gateway gives [`machine::decide`] a command and stores its effects. The verifier has no private inputs, so it
//! asks the same `Book` what should have been published. Nothing here does I/O, and time and chance are arguments.
//! This crate is internal.
#![expect(missing_docs, reason = "a name that says it all needs no comment")]

mod body;
mod book;
mod cover;
mod edition;
pub mod export;
pub mod frame;
pub mod machine;
mod merge;
mod message;
mod movement;
mod period;
mod posted;
mod reel;
mod seal;
mod topic;

pub use body::{
    ApprovalId, Body, Ceiling, Credit, Debit, Evidence, Hold, HoldId, Refused, Register, Repair, RequestHash,
    Settlement, Weight,
};
pub use book::{
    Allowance, Asked, Book, BookError, DEFAULT_GRACE, DEFAULT_SPAN, DEFAULT_WINDOW_SECONDS, FlowLog, Obstacle,
    OpenHold, Purchase, Refusal, Terms, Weights,
};
pub use cover::Cover;
pub use edition::Rules;
pub use merge::{Arrival, Fork, Merge};
pub use message::{CLOCK_LEAD, MAX_MESSAGE_BYTES, Message, MessageError, StoredMessage};
pub use movement::{Movement, tab_in_memo};
pub use period::Every;
pub use posted::Posted;
pub use reel::{Piece, Read, Reel};
pub use seal::Seal;
pub use tab_core::words::Vouched;
pub use topic::{Topic, Topics};
