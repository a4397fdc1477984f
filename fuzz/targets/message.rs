//! A topic's messages, one to a line, and the book that they fold into.
#![no_main]

use tab_core::{AccountId, Timestamp};
use tab_ledger::{Body, Book, FlowLog, Message, MessageError};

fn round_trip(mut message: Message) {
    // Evidence is any JSON, and a float in it need not come back to the last bit.
    if let Body::Refused(refused) = &mut message.body {
        refused.ev.retain(|_, value| value.is_string() || value.is_u64());
    }
    match message.encode() {
        Ok(json) => assert_eq!(Message::decode(json.as_bytes()).unwrap(), message),
        Err(error) => assert!(matches!(error, MessageError::TooLarge(_))),
    }
}

libfuzzer_sys::fuzz_target!(|topic: &[u8]| {
    let (mut book, mut flows) = (Book::new(AccountId::new(1)), FlowLog::default());
    for mut message in topic.split(|byte| *byte == b'\n').filter_map(|line| Message::decode(line).ok()) {
        round_trip(message.clone());
        // Chance would never get the numbering right.
        let win = match &message.body {
            Body::Register(register) => register.win,
            _ => None,
        };
        message.w = message.ts.secs().checked_div(win.unwrap_or(book.terms().win)).unwrap_or_default();
        (message.tab, message.i) = (book.tab(), book.last_i() + 1);

        let before = book.clone();
        if book.apply(&message).is_err() {
            assert_eq!(book, before);
            continue;
        }
        let now = message.ts;
        flows.record(&message);
        assert!(!book.available(book.held(now)).is_negative() && book.per_call_cap() <= book.window_cap());
        let score = book.score(&Default::default(), &flows.totals(book.terms().scored_windows(now)), |_| false, now);
        let inputs = book.inputs(&score);
        assert!(inputs.ceiling().0 <= inputs.cap);
        for time in [now, Timestamp::from_nanos(u64::MAX)] {
            if let Ok(Some(settlement)) = book.settlement(time) {
                assert!(!settlement.interest.is_positive() && settlement.paid.micro() <= book.balance().micro().max(0));
            }
        }
    }
    assert_eq!(serde_json::from_str::<Book>(&serde_json::to_string(&book).unwrap()).unwrap(), book);
});
