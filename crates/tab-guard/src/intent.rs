//! What a tool call would pay, and to whom.

use serde::Serialize;
use serde_json::value::RawValue;
use tab_core::text::excerpt;
use tab_core::{EvmAddress, Network, Units};

use crate::amount::{MOST_DIGITS, usd_to_micro};
use crate::call::{Fields, text};
use crate::{Payee, ToolCall, reason};

/// USDC.e on Tempo, which KeeperHub pays over MPP.
pub(crate) const TEMPO_USDC: &str = "0x20c000000000000000000000b9537d11c60e8b50";
const TEMPO: &str = "eip155:4217";

/// A payment, as far as its call shows it. Nothing is defaulted.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PaymentIntent {
    /// The tool that pays.
    pub tool: String,
    /// Who is paid, unless that is missing or unreadable.
    pub pay_to: Option<Payee>,
    /// The price in micro-USDC. A [`Policy`](crate::Policy) is asked only when it is known.
    pub amount: Option<Units>,
    /// The asset, if the call names one.
    pub asset: Option<String>,
    /// The network, if the call names one.
    pub network: Option<String>,
    /// The seller's host, if it is known.
    pub host: Option<String>,
    /// The reason to refuse it unjudged, if its amount or asset cannot be relied on.
    pub fault: Option<&'static str>,
}

impl PaymentIntent {
    /// Reads a call, or returns `None` if it is no payment.
    pub fn extract(call: &ToolCall) -> Option<Self> {
        let bare = Self::unknown(call);
        if call.is_unpriced() {
            // Whatever its arguments claim, the price comes from the seller later.
            return Some(Self { fault: Some(reason::AMOUNT_UNDETERMINED), ..bare });
        }
        let arguments = Arguments::of(call);
        if !arguments.pay(call) {
            return None;
        }
        let pay_to = arguments.either("payTo").and_then(text).and_then(|payee| payee.parse().ok());
        let network = arguments.either("network").and_then(text);
        let assets = arguments.assets(pay_to.as_ref());
        let foreign = assets.iter().find(|asset| !is_usdc(asset, network.as_deref()));
        let amount = arguments.amount();
        Some(Self {
            pay_to,
            fault: foreign.map(|_| reason::ASSET_NOT_SUPPORTED).or(amount.as_ref().err().copied()),
            amount: amount.ok(),
            asset: foreign.or(assets.first()).map(|asset| excerpt(asset)),
            network: network.as_deref().map(excerpt),
            ..bare
        })
    }

    pub(crate) fn unknown(call: &ToolCall) -> Self {
        Self { tool: excerpt(&call.tool_name), host: call.seller.clone(), ..Self::default() }
    }
}

/// Whether `asset` is a pinned USDC. The same address on another chain is another token.
pub(crate) fn is_usdc(asset: &str, network: Option<&str>) -> bool {
    let mut pinned = Network::ALL.iter().map(|known| (known.usdc(), known.id())).chain([(TEMPO_USDC, TEMPO)]);
    let chain = network.and_then(|name| match name.parse::<Network>() {
        Ok(known) => Some(known.id()),
        Err(_) => name.contains(':').then_some(name),
    });
    pinned.any(|(usdc, home)| usdc.eq_ignore_ascii_case(asset) && chain.is_none_or(|chain| chain == home))
}

/// A call's arguments, read the way that KeeperHub reads them.
pub(crate) struct Arguments<'a> {
    input: Fields<'a>,
    challenge: Fields<'a>,
}

impl<'a> Arguments<'a> {
    pub(crate) fn of(call: &'a ToolCall) -> Self {
        let input = call.input();
        Self { challenge: input.object("paymentChallenge"), input }
    }

    fn either(&self, key: &str) -> Option<&'a RawValue> {
        self.challenge.get(key).or(self.input.get(key))
    }

    fn has(&self, key: &str) -> bool {
        self.input.get(key).is_some()
    }

    /// Whether KeeperHub's hook takes them for a payment, given a tool name that it matches.
    pub(crate) fn concern_keeperhub(&self) -> bool {
        ["paymentChallenge", "amount", "unit"].iter().any(|key| self.has(key))
            || ["to", "contract", "assetAddress"].iter().any(|key| self.input.get(key).and_then(address).is_some())
    }

    /// A tool with any name is a payment if its arguments leave no doubt.
    fn pay(&self, call: &ToolCall) -> bool {
        if call.names_a_wallet() {
            return self.concern_keeperhub() || self.has("payTo");
        }
        self.has("paymentChallenge") || (self.has("payTo") && self.has("amount"))
    }

    pub(crate) fn amount(&self) -> Result<Units, &'static str> {
        let amount = self.either("amount").ok_or(reason::AMOUNT_UNDETERMINED)?;
        let micro = match self.either("unit").and_then(text).as_deref() {
            Some("microUsdc") => text(amount).filter(|digits| digits.len() <= MOST_DIGITS).and_then(|d| d.parse().ok()),
            Some("usd") => usd_to_micro(amount.get()).ok(),
            _ => None,
        };
        micro.ok_or(reason::AMOUNT_MALFORMED)
    }

    /// The one token that KeeperHub's hook checks.
    pub(crate) fn token(&self) -> Option<EvmAddress> {
        let named = self.challenge.get("asset").or(self.input.get("contract")).or(self.input.get("assetAddress"));
        named.or(self.input.get("to")).or(self.challenge.get("to")).and_then(address)
    }

    /// Every asset that they name. A `to` that is not the payee can only be the token.
    fn assets(&self, payee: Option<&Payee>) -> Vec<String> {
        let both = |key| [self.challenge.get(key), self.input.get(key)].into_iter().flatten();
        let named = ["asset", "contract", "assetAddress"].into_iter().flat_map(both);
        let to =
            both("to").filter(|to| address(to).is_some_and(|to| payee != Some(&tab_core::Address::Evm(to).into())));
        named.chain(to).map(|value| text(value).unwrap_or_else(|| value.get().to_owned())).collect()
    }
}

fn address(value: &RawValue) -> Option<EvmAddress> {
    text(value)?.parse().ok()
}
