//! KeeperHub's own rules, evaluated here.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::RawValue;
use tab_core::host::BoxFuture;
use tab_core::{Network, Units};

use super::InnerHook;
use crate::intent::{Arguments, TEMPO_USDC};
use crate::{Decision, Error, Result, ToolCall, reason, usd_to_micro};

/// The rules of KeeperHub's PreToolUse hook: a token list, and two thresholds for a single payment.
///
/// Their file is read for each payment. Without one, KeeperHub's defaults apply.
#[derive(Clone, Debug)]
pub struct KeeperHubRules(Source);

#[derive(Clone, Debug)]
enum Source {
    Home,
    File(PathBuf),
    Defaults,
}

impl KeeperHubRules {
    /// The rules in `~/.keeperhub/safety.json`.
    pub fn from_home() -> Self {
        Self(Source::Home)
    }

    /// The rules in a file of that format.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self(Source::File(path.into()))
    }

    /// KeeperHub's defaults, whatever is on disk: allow up to $5, and block above $100.
    pub fn defaults() -> Self {
        Self(Source::Defaults)
    }

    fn load(&self) -> Result<Safety> {
        match &self.0 {
            Source::Home => {
                let home = std::env::home_dir().ok_or_else(|| Error::other("there is no home directory; set HOME"))?;
                Safety::read(&home.join(".keeperhub/safety.json"))
            }
            Source::File(path) => Safety::read(path),
            Source::Defaults => Safety::parse("{}").map_err(Error::Other),
        }
    }

    fn rule(&self, call: &ToolCall) -> Result<Option<Decision>> {
        let arguments = Arguments::of(call);
        if !call.names_a_wallet() || !arguments.concern_keeperhub() {
            return Ok(None);
        }
        let safety = self.load()?;
        let listed = |token: String| match &safety.tokens {
            Some(tokens) => tokens.iter().any(|listed| listed.eq_ignore_ascii_case(&token)),
            // The default list is of what KeeperHub's wallet holds. It says nothing about a key of the user's own.
            None if call.seller.is_some() => true,
            None => [Network::Base.usdc(), TEMPO_USDC].iter().any(|listed| listed.eq_ignore_ascii_case(&token)),
        };
        Ok(Some(match arguments.amount() {
            Err(reason::AMOUNT_MALFORMED) => Decision::deny(reason::AMOUNT_MALFORMED),
            _ if arguments.token().is_some_and(|token| !listed(token.to_string())) => {
                Decision::deny(reason::CONTRACT_NOT_ALLOWLISTED)
            }
            Err(undetermined) => Decision::deny(undetermined),
            Ok(amount) if amount > safety.block_above => Decision::deny(reason::BLOCKED_BY_SAFETY_RULE),
            Ok(amount) if amount > safety.ask_above => Decision::Ask { reason: None },
            Ok(_) => Decision::Allow,
        }))
    }
}

impl InnerHook for KeeperHubRules {
    fn decide<'a>(&'a self, call: &'a ToolCall) -> BoxFuture<'a, Result<Option<Decision>>> {
        Box::pin(async move { self.rule(call) })
    }
}

struct Safety {
    ask_above: Units,
    block_above: Units,
    tokens: Option<Vec<String>>,
}

impl Safety {
    fn read(path: &Path) -> Result<Self> {
        let json = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => "{}".to_owned(),
            read => read.map_err(Error::at(path))?,
        };
        Self::parse(json.trim_start_matches('\u{feff}'))
            .map_err(|why| Error::other(format!("{} is not valid: {why}", path.display())))
    }

    fn parse(json: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct File {
            auto_approve_max_usd: Option<Box<RawValue>>,
            ask_threshold_usd: Option<Box<RawValue>>,
            block_threshold_usd: Option<Box<RawValue>>,
            allowlisted_contracts: Option<Vec<String>>,
        }

        let file: File = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let dollars = |value: &Option<Box<RawValue>>, default| {
            usd_to_micro(value.as_deref().map_or(default, RawValue::get)).map_err(|error| error.to_string())
        };
        let ask_above = dollars(&file.auto_approve_max_usd, "5")?;
        let block_above = dollars(&file.block_threshold_usd, "100")?;
        // The middle threshold decides nothing, but KeeperHub's hook refuses to run if it is out of order.
        if !(&ask_above..=&block_above).contains(&&dollars(&file.ask_threshold_usd, "50")?) {
            return Err("ask_threshold_usd (default 50) must lie between the other two thresholds".to_owned());
        }
        Ok(Self { ask_above, block_above, tokens: file.allowlisted_contracts })
    }
}
