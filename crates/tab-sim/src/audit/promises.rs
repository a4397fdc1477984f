//! What callers were told and agents were sent, against what happened.

use std::collections::BTreeMap;

use tab_gateway::Code;

use super::{Audit, Record};
use crate::Told;
use crate::diary::{Delivery, Diary, Story};

pub(super) fn check(record: &Record, diary: &Diary, audit: &mut Audit) {
    let mut booked = BTreeMap::new();
    for entry in record.all("debit").chain(record.all("repair")) {
        booked.entry(entry.text("tx")).or_insert(-entry.number("amt"));
    }
    for (number, story) in diary.orders.iter().enumerate() {
        let Story { order, signed, told } = story;
        let mut require = |holds, check| audit.require(holds, check, || format!("order {number}: {story:?}"));
        require(signed.len() <= 1, "key_paid_once");
        let signed = signed.first().map(ToString::to_string);
        let moved = signed.as_ref().is_some_and(|id| record.outflows.contains_key(id));
        let is_true = |told: &Told| match told {
            Told::Paid(id, amount) => signed.as_ref() == Some(id) && booked.get(id.as_str()) == Some(&amount.micro()),
            Told::Fault(Code::NotPaid) => !moved,
            Told::Fault(Code::OutcomeUnknown) | Told::Nothing => true,
            // Each of these says that nothing was signed. With a key, another try may have.
            Told::Refused | Told::Fault(_) => order.keyed || signed.is_none(),
        };
        require(told.iter().all(is_true), "replies_are_true");
    }
    sales(record, diary, audit);
    for error in &diary.internal {
        audit.require(false, "no_internal_error", || error.clone());
    }
}

fn sales(record: &Record, diary: &Diary, audit: &mut Audit) {
    let mut delivered = BTreeMap::<&str, &Delivery>::new();
    for delivery @ Delivery { payment, at, .. } in &diary.deliveries {
        let is_first = delivered.insert(payment, delivery).is_none();
        audit.require(is_first, "sale_delivered_once", || format!("{payment} was delivered twice"));
        let is_paid = record.inflows.get(payment).is_some_and(|transfer| transfer.at.unsigned_abs() <= at.as_nanos());
        audit.require(is_paid, "sale_paid_first", || format!("{payment} was delivered before it was paid"));
    }
    for credit in record.all("credit") {
        let (delivery, attested) = (delivered.get(credit.text("tx")), credit.flag("att") == Some(true));
        let is_earned =
            delivery.map_or(!attested, |sent| sent.tab == credit.text("tab") && (sent.succeeded || !attested));
        audit.require(is_earned, "credit_is_earned", || format!("no delivery bears out {}", credit.json));
    }
}
