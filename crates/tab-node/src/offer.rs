//! A 402, cut down to the one offer that a wallet may pay.

use std::collections::BTreeMap;

use http::{HeaderValue, StatusCode};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
use tab_guard::{Declined, Error, Network, Offer, Response, Result, Url};
use tab_x402::wire::{PAYMENT_REQUIRED, decode_base64};

type Fields = BTreeMap<String, Box<RawValue>>;

/// A 402 that JavaScript received, and what its wallet can pay.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Purchase {
    pub(crate) url: Url,
    pub(crate) has_approver: bool,
    header: Option<String>,
    networks: Option<Vec<String>>,
    needs_v2: bool,
}

impl Purchase {
    pub(crate) fn response(&self, body: Vec<u8>) -> Result<Response> {
        let mut response = Response { status: StatusCode::PAYMENT_REQUIRED, body: body.into(), ..Response::default() };
        if let Some(header) = &self.header {
            response
                .headers
                .insert(PAYMENT_REQUIRED, HeaderValue::from_bytes(header.as_bytes()).map_err(Error::other)?);
        }
        Ok(response)
    }

    /// For each offer that the wallet can pay, the challenge that holds it alone.
    pub(crate) fn narrower<'a>(&'a self, response: &'a Response) -> impl Fn(&Offer) -> Result<String, Declined> + 'a {
        move |offer| {
            let is_on = |name: &String| name.parse::<Network>().is_ok_and(|network| network == offer.network());
            if self.networks.as_ref().is_some_and(|networks| !networks.iter().any(is_on)) {
                return Err(Declined::Network(offer.network().to_string()));
            }
            let unreadable = |why: &dyn std::fmt::Display| Declined::Unreadable(why.to_string());
            let json =
                self.header.as_ref().map_or(Ok(response.body.to_vec()), |header| decode_base64(header.as_bytes()));
            let fields: Fields =
                serde_json::from_slice(&json.map_err(|e| unreadable(&e))?).map_err(|e| unreadable(&e))?;
            let is_v2 = fields.get("x402Version").is_some_and(|version| version.get() == "2");
            if self.needs_v2 && !is_v2 {
                return Err(Declined::Terms(
                    "it is for x402 version 1, which KeeperHub's wallet does not pay".to_owned(),
                ));
            }
            self.narrow(fields, offer, is_v2).map_err(|error| unreadable(&error))
        }
    }

    fn narrow(&self, mut fields: Fields, offer: &Offer, is_v2: bool) -> serde_json::Result<String> {
        fields.insert("accepts".to_owned(), to_raw_value(&[with_one_price(offer, is_v2)?])?);
        if is_v2 {
            // The wallet sends the payment and the caller's headers to `resource.url`, so the seller may not choose it.
            let given = fields.get("resource").and_then(|resource| serde_json::from_str(resource.get()).ok());
            let mut resource: Map<String, Value> = given.unwrap_or_default();
            resource.insert("url".to_owned(), self.url.as_str().into());
            fields.insert("resource".to_owned(), to_raw_value(&resource)?);
        }
        serde_json::to_string(&fields)
    }
}

/// The offer as the seller wrote it, less a different price in the other version's field, which a wallet might read.
fn with_one_price(offer: &Offer, is_v2: bool) -> serde_json::Result<Box<RawValue>> {
    let (ruled, other) = if is_v2 { ("amount", "maxAmountRequired") } else { ("maxAmountRequired", "amount") };
    let mut fields: Fields = serde_json::from_str(offer.raw().get())?;
    let second = fields.remove(other);
    if second.is_none_or(|second| fields.get(ruled).is_some_and(|price| price.get() == second.get())) {
        return Ok(offer.raw().to_owned());
    }
    to_raw_value(&fields)
}
