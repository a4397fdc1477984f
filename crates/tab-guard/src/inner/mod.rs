//! The hook that the guard wraps.

mod command;
mod rules;

pub use command::CommandHook;
pub use rules::KeeperHubRules;
use tab_core::host::BoxFuture;

use crate::{Decision, Result, ToolCall};

/// A hook that rules before the guard does. The guard can only tighten its answer.
///
/// A closure from `&ToolCall` to [`Decision`] is one.
pub trait InnerHook: Send + Sync {
    /// Rules on a call. `None` is no opinion, and an error is a deny.
    fn decide<'a>(&'a self, call: &'a ToolCall) -> BoxFuture<'a, Result<Option<Decision>>>;
}

impl<F: Fn(&ToolCall) -> Decision + Send + Sync> InnerHook for F {
    fn decide<'a>(&'a self, call: &'a ToolCall) -> BoxFuture<'a, Result<Option<Decision>>> {
        Box::pin(async move { Ok(Some(self(call))) })
    }
}
