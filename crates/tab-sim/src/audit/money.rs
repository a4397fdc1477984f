//! The float's transfers against the books, payment by payment.

use std::collections::BTreeMap;

use super::{Audit, Entry, Record};
use crate::diary::Diary;

pub(super) fn check(record: &Record, diary: &Diary, audit: &mut Audit) {
    outflows(record, audit);
    inflows(record, diary, audit);
}

fn outflows(record: &Record, audit: &mut Audit) {
    let holds = record.all("hold").map(|hold| (hold.text("pay"), (hold, hold.text("cp"))));
    let payouts =
        record.all("settlement").map(|settlement| (settlement.text("tx"), (settlement, settlement.text("tab"))));
    let notices: BTreeMap<&str, (&Entry, &str)> = holds.chain(payouts).collect();
    let mut booked = BTreeMap::<&str, i64>::new();
    for entry in ["debit", "repair", "settlement"].into_iter().flat_map(|kind| record.all(kind)) {
        *booked.entry(entry.text("tx")).or_default() += entry.number("paid") - entry.number("amt");
    }

    for (id, transfer) in
        record.outflows.iter().filter(|(id, transfer)| transfer.memo != "house" && !record.lost.contains(*id))
    {
        let most = notices.get(id.as_str()).filter(|_| record.untied.contains(id)).map(|(hold, _)| hold.number("amt"));
        let (amount, booked) = (most.unwrap_or(transfer.amount), booked.remove(id.as_str()).unwrap_or_default());
        audit.require(amount == booked, "float_equals_books", || format!("{id} paid {amount}, and {booked} is booked"));
        let announced = |(notice, payee): &(&Entry, &str)| notice.at < transfer.at && *payee == transfer.party;
        audit.require(notices.get(id.as_str()).is_some_and(announced), "announced_first", || {
            format!("no hold or settlement for {} came before {id}", transfer.party)
        });
    }
    for (id, booked) in booked {
        audit.require(booked == 0, "float_equals_books", || format!("{id} paid nothing, and {booked} is booked"));
    }
}

fn inflows(record: &Record, diary: &Diary, audit: &mut Audit) {
    let mut credits = BTreeMap::<&str, &Entry>::new();
    for credit in record.all("credit") {
        let id = credit.text("tx");
        audit.require(credits.insert(id, credit).is_none(), "float_equals_books", || format!("{id} has two credits"));
        let is_true = record.inflows.get(id).is_some_and(|transfer| {
            let is_its_own = diary.presented.contains_key(id) || transfer.memo == credit.text("tab");
            is_its_own && (transfer.amount, &*transfer.party) == (credit.number("amt"), credit.text("cp"))
        });
        audit.require(is_true, "float_equals_books", || format!("no transfer bears out {}", credit.json));
    }
    for (id, transfer) in &record.inflows {
        // A handle takes no deposit.
        let first = record
            .books
            .get(&transfer.memo)
            .filter(|_| transfer.memo.starts_with("0.0."))
            .and_then(|book| book.first());
        let is_deposit = first.is_some_and(|opened| opened.at.max(opened.number("ts")) < transfer.at);
        let is_owed = is_deposit || diary.presented.contains_key(id) && !diary.has_lost_tail;
        audit.require(!is_owed || credits.contains_key(id.as_str()), "float_equals_books", || {
            format!("{id} has no credit: {transfer:?}")
        });
    }
}
