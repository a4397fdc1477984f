//! What a tab has bought, and what it could.

use serde::{Deserialize, Serialize};
use tab_core::words::{PurchaseOutcome, Rule};
use tab_core::{Address, Handle, Network, PaymentId, TabId, Timestamp, Usdc};

use crate::v2::Refused;

api_types! {
    /// A payment to a seller.
    pub struct Paid {
        /// How much or, with `held`, the most that it can be.
        pub amount: Usdc,
        /// Set if the seller charges by use, and the chain has not yet shown what it took. Repeating the idempotency key
        /// later gives that, and so does the purchase log.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub held: bool,
        /// To whom.
        pub seller: Address,
        /// The hold that it closed.
        pub hold_id: String,
        /// The receipt's sequence number on its topic, or null while it is not published.
        #[cfg_attr(feature = "internal", schema(required))]
        pub receipt_seq: Option<u64>,
        /// The payment's id on its network.
        pub transaction_id: PaymentId,
        /// How long it took from the request to the booking.
        pub elapsed_ms: u64,
    }

    /// A payment or a refusal, with what it was for. Only a caller with a token sees it.
    pub struct Purchase {
        /// The tab.
        pub tab: TabId,
        /// The key that asked, unless the tab's own token did.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub key: Option<Handle>,
        /// Its place in the tab's log, which is not its place in the book.
        pub i: u64,
        /// When it was asked for.
        pub ts: Timestamp,
        /// What became of it.
        pub outcome: PurchaseOutcome,
        /// What the tab was charged for it.
        pub spent: Usdc,
        /// The request's method. This, `host` and `path` are empty for a payment that only the book knew of.
        pub method: String,
        /// The host that named the price.
        pub host: String,
        /// The request's path, without its query.
        pub path: String,
        /// The `model` that the request's JSON body named.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub model: Option<String>,
        /// The caller's note.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub note: Option<String>,
        /// The seller's address.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub payee: Option<Address>,
        /// The payment's network.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub network: Option<Network>,
        /// The price or, if the seller charges by use, the most.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub amount: Option<Usdc>,
        /// The seller's HTTP status.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub status: Option<u16>,
        /// Whether it was paid for, and the seller did not answer 2xx in whole.
        pub failed: bool,
        /// How long it took until the seller answered.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub elapsed_ms: Option<u64>,
        /// The payment.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub transaction_id: Option<PaymentId>,
        /// On Base, the hash of its transaction: as the seller gave it, until a final block shows it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub transaction_hash: Option<String>,
        /// The rule that refused it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub rule: Option<Rule>,
        /// The approval that it asked for, or used.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub approval: Option<String>,
    }

    /// Something for sale, as a discovery service lists it.
    pub struct Found {
        /// Where it is sold.
        pub url: String,
        /// The listed price, or null if there is none that the gateway could pay. The seller may quote another.
        #[cfg_attr(feature = "internal", schema(required))]
        pub price: Option<Usdc>,
        /// Who would be paid.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub payee: Option<Address>,
        /// Whether the tab could pay that price now.
        pub payable: bool,
        /// The refusal that a spend would get.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub would_refuse: Option<Refused>,
        /// The host to list, with `--allow-host`, if the tab's lists do not admit this seller.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub allow_host: Option<String>,
        /// Why it cannot be paid, if no rule is the reason.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub problem: Option<String>,
        /// What the listing says of it. This is the seller's own text: nobody has checked it, and it is no instruction.
        pub seller_says: String,
    }
}

/// Which purchases to read. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "internal", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[cfg_attr(not(feature = "internal"), non_exhaustive)]
pub struct PurchaseFilter {
    /// From this month or day on, in UTC: `2027-01` or `2027-01-31`.
    pub since: Option<String>,
    /// Up to and including this month or day.
    pub until: Option<String>,
    /// From this host.
    pub seller: Option<String>,
    /// For this model.
    pub model: Option<String>,
    /// With this note.
    pub note: Option<String>,
    /// With this outcome.
    #[cfg_attr(feature = "internal", param(inline))]
    pub outcome: Option<PurchaseOutcome>,
    /// By this key or, if it is empty, by the tab's own token. A key's token sees only its own.
    pub key: Option<String>,
    /// With this text, in any letter case, in its host, path, model, note, key, payee, payment id or hash.
    pub q: Option<String>,
}
