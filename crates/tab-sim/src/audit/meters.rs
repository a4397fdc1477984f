//! Payments to sellers who charge by use: what was held for each, and what was booked.

use std::collections::BTreeMap;

use super::{Audit, Entry, Record};
use crate::diary::Diary;

pub(super) fn check(record: &Record, diary: &Diary, audit: &mut Audit) {
    let holds: BTreeMap<&str, &Entry> = record.all("hold").map(|hold| (hold.text("pay"), hold)).collect();
    for story in &diary.orders {
        for hold in story.signed.iter().filter_map(|id| holds.get(id.to_string().as_str())) {
            let is_signed_so = hold.flag("upto") == story.meter.map(|_| true);
            let is_right = is_signed_so && hold.number("amt") == story.order.price().micro();
            audit.require(is_right, "hold_is_the_most", || format!("{} is for {story:?}", hold.json));
        }
    }
    for debit in record.all("debit") {
        let Some(hold) = holds.get(debit.text("tx")).filter(|hold| hold.flag("upto") == Some(true)) else { continue };
        let shown = record.charges.get(debit.text("tx")).map(Vec::as_slice).unwrap_or_default();
        let is_it = |charge: &Option<i64>| charge.unwrap_or(hold.number("amt")) == -debit.number("amt");
        audit.require(shown.iter().any(is_it), "debit_is_the_chains", || {
            format!("blocks have shown {shown:?} for {}", debit.json)
        });
    }
}
