//! A tool call, as an agent's hook sees it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use tab_x402::Offer;
use url::Url;

use crate::{Error, Result};

/// A tool call, in the shape of Claude Code's hook input.
///
/// The input is kept as text, so that no amount passes through a float.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool's name.
    pub tool_name: String,
    /// Its arguments.
    pub tool_input: Option<Box<RawValue>>,
    /// What ties the call's later events to this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// Claude Code's mode. Under `bypassPermissions` nobody is there to answer an ask.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission_mode: Option<String>,
    /// The seller's host, when the guard itself read the offer.
    #[serde(skip)]
    pub(crate) seller: Option<String>,
}

impl ToolCall {
    /// A call of `tool_name` with these arguments.
    pub fn new(tool_name: impl Into<String>, tool_input: &serde_json::Value) -> Self {
        let tool_input = serde_json::value::to_raw_value(tool_input).ok();
        Self { tool_name: tool_name.into(), tool_input, tool_use_id: None, permission_mode: None, seller: None }
    }

    /// Reads a hook's input.
    pub fn from_json(json: &str) -> Result<Self> {
        let unreadable = |why: &dyn std::fmt::Display| Error::other(format!("the hook's input is no tool call: {why}"));
        // Serde would also fill a struct from an array.
        if !json.trim_start().starts_with('{') {
            return Err(unreadable(&"it is not a JSON object"));
        }
        let call: Self = serde_json::from_str(json).map_err(|error| unreadable(&error))?;
        if call.names_a_wallet() && call.tool_input.as_deref().is_some_and(|input| Fields::read(input).is_none()) {
            return Err(unreadable(&"its tool_input is not a readable object"));
        }
        Ok(call)
    }

    /// The call that stands for paying a seller's offer, in the form that KeeperHub's hook reads.
    pub fn for_offer(offer: &Offer, url: &Url) -> Self {
        let challenge = json!({
            "payTo": offer.payee(),
            "amount": offer.price(),
            "unit": "microUsdc",
            "asset": offer.network().usdc(),
            "network": offer.network(),
        });
        Self::to_seller(url, &json!({ "paymentChallenge": challenge }))
    }

    pub(crate) fn to_seller(url: &Url, input: &serde_json::Value) -> Self {
        Self { seller: url.host_str().map(str::to_owned), ..Self::new("tab_signer", input) }
    }

    /// Whether the tool is one of KeeperHub's, whose payments pass through its signer.
    pub fn is_keeperhub(&self) -> bool {
        self.tool_name.to_ascii_lowercase().contains("keeperhub") || self.is_unpriced()
    }

    /// Whether it is KeeperHub's `call_workflow`, which pays a price that its arguments do not show.
    pub fn is_unpriced(&self) -> bool {
        let name = self.tool_name.to_ascii_lowercase();
        name == "call_workflow" || (name.ends_with("call_workflow") && self.names_a_wallet())
    }

    /// Whether nobody is there to answer an ask.
    pub fn is_unattended(&self) -> bool {
        self.permission_mode.as_deref() == Some("bypassPermissions")
    }

    /// The argument `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<String> {
        self.input().get(key).and_then(text)
    }

    pub(crate) fn names_a_wallet(&self) -> bool {
        let name = self.tool_name.to_ascii_lowercase();
        ["keeperhub", "wallet", "sign"].iter().any(|word| name.contains(word))
    }

    pub(crate) fn input(&self) -> Fields<'_> {
        self.tool_input.as_deref().and_then(Fields::read).unwrap_or_default()
    }
}

/// One level of a JSON object. As in JavaScript, the last of a repeated key wins.
#[derive(Default)]
pub(crate) struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    fn read(object: &'a RawValue) -> Option<Self> {
        serde_json::from_str(object.get()).ok().map(Self)
    }

    /// A null counts as absent.
    pub(crate) fn get(&self, key: &str) -> Option<&'a RawValue> {
        self.0.get(key).copied().filter(|value| value.get() != "null")
    }

    pub(crate) fn object(&self, key: &str) -> Self {
        self.get(key).and_then(Self::read).unwrap_or_default()
    }
}

pub(crate) fn text(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).ok()
}
