//! The settings that Tab's statements run under.

/// How long settings last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Session,
    /// The same, and each statement is planned once. That suits those whose best plan does not depend on their values.
    Lookups,
    Transaction,
}

impl Scope {
    /// The statements that set them, which must come first in their transaction.
    pub(crate) fn settings(self, schema: &str) -> String {
        let (set, isolation, is_local) = match self {
            Self::Session | Self::Lookups => ("SET", "default_transaction_isolation", false),
            Self::Transaction => ("SET LOCAL", "transaction_isolation", true),
        };
        let plans = if self == Self::Lookups { "force_generic_plan" } else { "auto" };
        // A statement's plan is kept, and one made while a table was small must not scan it once it is large.
        format!(
            "{set} {isolation} = 'read committed'; {set} search_path = {schema};
             {set} statement_timeout = '5s'; {set} lock_timeout = '3s'; {set} idle_in_transaction_session_timeout = '5s';
             {set} enable_seqscan = off; {set} jit = off; {set} plan_cache_mode = {plans};
             SELECT set_config('synchronous_commit', 'on', {is_local}) WHERE current_setting('synchronous_commit') = 'off'"
        )
    }
}
