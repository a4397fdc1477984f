//! What callers were told and agents were sent, against what happened.

use std::collections::BTreeMap;

use tab_gateway::Code;
use tab_gateway::seller::Charge;

use super::{Audit, Record};
use crate::Told;
use crate::diary::{Delivery, Diary, Story};

/// What a buyer was promised.
#[derive(Clone, Copy)]
pub(super) struct Selling {
    pub(super) charge: Charge,
    /// No fault made a gateway lose its claim on a sale, or its note of the delivery.
    pub(super) claims_held: bool,
}

pub(super) fn check(record: &Record, diary: &Diary, terms: Selling, audit: &mut Audit) {
    let (mut booked, mut charged) = (BTreeMap::new(), BTreeMap::<_, i64>::new());
    for entry in record.all("debit").chain(record.all("repair")) {
        booked.entry(entry.text("tx")).or_insert(-entry.number("amt"));
        *charged.entry(entry.text("tx")).or_default() -= entry.number("amt");
    }
    for (number, story) in
        diary.orders.iter().enumerate().filter(|(_, story)| !story.is_forgotten && !story.is_repeated)
    {
        let Story { order, signed, goods, told, bodies, .. } = story;
        let mut require = |holds, check| audit.require(holds, check, || format!("order {number}: {story:?}"));
        if story.is_by_sdk && !order.keyed {
            // It may be signed for again once a payment can no longer happen.
            require(
                signed.iter().filter(|id| record.outflows.contains_key(&id.to_string())).count() <= 1,
                "call_paid_once",
            );
            continue;
        }
        require(signed.len() <= 1, "key_paid_once");
        if story.is_by_sdk {
            continue;
        }
        let signed = signed.first().map(ToString::to_string);
        let moved = signed.as_ref().is_some_and(|id| record.outflows.contains_key(id));
        let is_true = |told: &Told| match told {
            Told::Held(id, most) => signed.as_ref() == Some(id) && story.meter.is_some() && *most == order.price(),
            // Its debit may have been put right since.
            Told::Paid(id, amount) if story.meter.is_some() => {
                let was = |sums: &BTreeMap<&str, i64>| sums.get(id.as_str()) == Some(&amount.micro());
                signed.as_ref() == Some(id) && (was(&booked) || was(&charged))
            }
            // A seller's word that the store could not take is never booked, if it proves false.
            Told::Paid(id, amount) if !moved && !booked.contains_key(id.as_str()) => {
                signed.as_ref() == Some(id) && goods.is_some() && amount.is_positive()
            }
            Told::Paid(id, amount) => signed.as_ref() == Some(id) && booked.get(id.as_str()) == Some(&amount.micro()),
            Told::Free => !moved && goods.is_some(),
            Told::Fault(Code::NotPaid) => !moved,
            Told::Fault(Code::OutcomeUnknown) | Told::Nothing => true,
            // Each of these says that nothing was signed. With a key, another try may have.
            Told::Refused | Told::Fault(_) => order.keyed || signed.is_none(),
        };
        require(told.iter().all(is_true), "replies_are_true");
        let has_goods = goods.as_ref().is_none_or(|goods| bodies.contains(goods));
        require(has_goods || told.contains(&Told::Nothing), "caller_gets_goods");
    }
    if !diary.has_lost_tail {
        sales(record, diary, terms, audit);
    }
    for error in &diary.internal {
        audit.require(false, "no_internal_error", || error.clone());
    }
}

fn sales(record: &Record, diary: &Diary, terms: Selling, audit: &mut Audit) {
    let credits: BTreeMap<_, _> = record.all("credit").map(|credit| (credit.text("tx"), credit)).collect();
    for (id, visits) in &diary.presented {
        let mut require = |holds, check| audit.require(holds, check, || format!("{id}: {:?}", visits.answers));
        let sent: Vec<&Delivery> = diary.deliveries.iter().filter(|delivery| delivery.payment == *id).collect();
        let paid_at = record.inflows.get(id).map(|transfer| transfer.at.unsigned_abs());
        let answers = |came| visits.answers.iter().filter(|(_, answer)| *answer == came).count();
        let is_paid_by = |sent: &&Delivery| paid_at.is_some_and(|paid| paid <= sent.at.as_nanos());
        match terms.charge {
            Charge::First => require(sent.iter().all(is_paid_by), "sale_paid_first"),
            Charge::OnSuccess => {
                let worked_first = sent.iter().any(|sent| sent.succeeded && !is_paid_by(sent));
                require(paid_at.is_none() || worked_first, "charged_on_success");
            }
        }
        require(answers(Some(true)) <= 1 || !terms.claims_held, "sale_delivered_once");
        require(answers(Some(true)) == 0 || paid_at.is_some(), "sale_is_paid");
        require(paid_at.is_none() || answers(Some(true)) + answers(None) > 0, "buyer_gets_goods");
        if let Some(credit) = credits.get(id.as_str()) {
            let is_earned = credit.flag("att") != Some(true) || sent.iter().any(|sent| sent.succeeded);
            require(is_earned && sent.iter().all(|sent| sent.tab == credit.text("tab")), "credit_is_earned");
        }
    }
    for (id, credit) in credits.iter().filter(|(id, _)| !diary.presented.contains_key(**id)) {
        audit.require(credit.flag("att") != Some(true), "credit_is_earned", || format!("{id} is no sale"));
    }
}
