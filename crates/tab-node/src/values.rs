//! The guard's pure functions.

use napi_derive::napi;
use serde_json::Value;
use tab_guard::{GENESIS, PaymentIntent, ToolCall, Usdc};

use crate::json::{digits, read, thrown, write};

/// The `prev` of a log's first record.
#[napi]
pub fn genesis() -> String {
    GENESIS.to_string()
}

/// The RFC 8785 form of a JSON text.
#[napi(catch_unwind)]
pub fn canonical(json: String) -> napi::Result<String> {
    tab_guard::canonical(&read::<Value>(&json).map_err(thrown)?).map_err(thrown)
}

/// A record's hash.
#[napi(catch_unwind)]
pub fn hash_record(record: String) -> napi::Result<String> {
    read(&record).and_then(|record| tab_guard::hash_record(&record)).map(|hash| hash.to_string()).map_err(thrown)
}

/// What a tool call would pay, or `null`.
#[napi(catch_unwind)]
pub fn extract_intent(call: String) -> napi::Result<String> {
    ToolCall::from_json(&call).and_then(|call| write(&PaymentIntent::extract(&call))).map_err(thrown)
}

/// Dollars, as a person types them or as JavaScript prints a number, in micro-USDC.
#[napi(catch_unwind)]
pub fn usd_to_micro(dollars: String) -> napi::Result<String> {
    let rounded = |typed| tab_guard::usd_to_micro(&dollars).map(|micro| micro.to_string()).map_err(|_| thrown(typed));
    Usdc::parse_typed(&dollars).map(digits).or_else(rounded)
}

/// Micro-USDC as dollars.
#[napi(catch_unwind)]
pub fn format_usd(micro: String) -> napi::Result<String> {
    Ok(tab_guard::format_usd(&micro.parse().map_err(thrown)?))
}

/// Checks the name of a network.
#[napi(catch_unwind)]
pub fn check_network(name: String) -> napi::Result<()> {
    name.parse::<tab_guard::Network>().map(drop).map_err(thrown)
}
