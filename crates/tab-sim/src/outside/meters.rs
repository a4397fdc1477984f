//! Sellers on Base who charge by use, with x402's `upto`.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use serde_json::{Value, json};
use tab_evm::Authorization;
use tab_x402::wire::PAYMENT_RESPONSE;

use super::base::Way;
use super::{Base, Reply, status};
use crate::{Meter, Rig, lock};

/// What a permit allows. Its signature is not checked here: the tests on anvil do that.
pub(super) fn permit(header: &[u8]) -> Option<Authorization> {
    let payment: Value = serde_json::from_slice(header).ok()?;
    let text = |path: &str| payment.pointer("/payload/permit2Authorization")?.pointer(path)?.as_str();
    let (address, number) = (|path| text(path)?.parse().ok(), |path| text(path)?.parse::<u64>().ok());
    Some(Authorization {
        from: address("/from")?,
        to: address("/witness/to")?,
        value: number("/permitted/amount")?,
        valid_after: number("/witness/validAfter")?,
        valid_before: number("/deadline")?,
        nonce: text("/nonce")?.chars().try_fold([0; 32], |nonce, digit| with_digit(nonce, digit.to_digit(10)?))?,
    })
}

/// A big-endian number with one more decimal digit, if that fits.
fn with_digit(mut number: [u8; 32], mut carry: u32) -> Option<[u8; 32]> {
    for byte in number.iter_mut().rev() {
        let sum = u32::from(*byte) * 10 + carry;
        ([.., *byte], carry) = (sum.to_be_bytes(), sum >> 8);
    }
    (carry == 0).then_some(number)
}

/// Takes what the meter shows, and states an amount. A charge of nothing sends no transaction.
pub(super) async fn settle(base: Arc<Base>, permit: Authorization, meter: Meter) -> Reply {
    let [taken, said] = [meter.takes, meter.says].map(|percent| permit.value * u64::from(percent) / 100);
    let way = if meter.is_batched { Way::Batched } else { Way::Permit };
    if taken > 0 && !base.settle(Authorization { value: taken, ..permit }, way).await {
        return status(StatusCode::PAYMENT_REQUIRED);
    }
    let (mut reply, settled) = (status(StatusCode::OK)?, json!({ "success": true, "amount": said.to_string() }));
    reply.headers.extend(STANDARD.encode(settled.to_string()).parse().ok().map(|value| (PAYMENT_RESPONSE, value)));
    Ok(reply)
}

impl Rig {
    /// Makes an order's seller, which is on Base, charge by use. The order's price is then the most.
    pub fn meter(&self, number: usize, meter: Meter) {
        lock(&self.diary).orders.get_mut(number).into_iter().for_each(|story| story.meter = Some(meter));
    }

    /// Gives the float's approval of Permit2, which it has at first, or takes that back.
    pub fn approve_permit2(&self, is_approved: bool) {
        self.house.base.iter().for_each(|base| *lock(&base.is_approved) = is_approved);
    }
}
