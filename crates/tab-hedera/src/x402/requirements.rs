//! What a seller asks for.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use tab_core::text::excerpt;
use tab_core::{AccountId, Network, Units, Usdc};

use super::{Invalid, TRANSFER_METHOD};

/// An `exact` price in USDC on Hedera. It serializes as an entry of a v2 challenge's `accepts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requirements {
    /// The network, whose pinned USDC is the asset.
    pub network: Network,
    /// The price.
    pub amount: Usdc,
    /// Who is paid.
    pub pay_to: AccountId,
    /// The facilitator's account, which pays the network's fee.
    pub fee_payer: AccountId,
    /// How long the buyer should keep its payment valid.
    pub max_timeout_seconds: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    scheme: String,
    network: String,
    asset: String,
    #[serde(alias = "maxAmountRequired")]
    amount: String,
    pay_to: AccountId,
    #[serde(default)]
    max_timeout_seconds: u64,
    extra: Extra,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extra {
    fee_payer: AccountId,
    asset_transfer_method: Option<String>,
}

impl Requirements {
    /// Reads a v1 or v2 offer.
    pub fn from_json(json: &str) -> Result<Self, Invalid> {
        let unusable = |why: &dyn std::fmt::Display| Invalid::new("invalid_payment_requirements", why);
        let fields: Fields = serde_json::from_str(json).map_err(|error| unusable(&excerpt(&error.to_string())))?;
        if fields.scheme != "exact" || fields.extra.asset_transfer_method.is_some_and(|named| named != TRANSFER_METHOD)
        {
            return Err(Invalid::new("unsupported_scheme", "only the exact scheme, by plain transfer, is settled"));
        }
        let network = Network::ALL.iter().find(|network| network.is_hedera() && network.id() == fields.network);
        let network = *network.ok_or_else(|| Invalid::new("invalid_network", "the network is not one of Hedera's"))?;
        if fields.asset != network.usdc() {
            return Err(Invalid::new("invalid_asset", format!("the asset is not USDC, {}", network.usdc())));
        }
        let amount = fields.amount.parse::<Units>().ok().and_then(|units| units.to_usdc());
        let amount = amount.filter(|amount| amount.is_positive());
        Ok(Self {
            network,
            amount: amount
                .ok_or_else(|| unusable(&"the amount is not a positive whole number that Hedera can carry"))?,
            pay_to: fields.pay_to,
            fee_payer: fields.extra.fee_payer,
            max_timeout_seconds: fields.max_timeout_seconds,
        })
    }

    /// A v2 challenge with this one offer, for the `PAYMENT-REQUIRED` header. `error` says why payment is asked for.
    pub fn challenge(&self, url: &str, description: &str, error: &str) -> Value {
        let resource = json!({"url": url, "description": description, "mimeType": ""});
        json!({"x402Version": 2, "error": error, "resource": resource, "accepts": [self]})
    }
}

impl Serialize for Requirements {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let offer = json!({
            "scheme": "exact",
            "network": self.network,
            "asset": self.network.usdc(),
            "amount": self.amount.micro().to_string(),
            "payTo": self.pay_to,
            "maxTimeoutSeconds": self.max_timeout_seconds,
            "extra": {"feePayer": self.fee_payer},
        });
        offer.serialize(to)
    }
}
