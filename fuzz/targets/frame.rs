//! A frame, and the messages that come out of it.
#![no_main]

use std::collections::BTreeMap;

use tab_core::TabId;
use tab_ledger::frame::{self, Link, Packed};
use tab_ledger::{Body, Message, Piece, Reel, Seal};

/// Each receipt that can be read from a frame alone, with what a gateway would have stored beside it.
fn unpack(receipts: &[Packed]) -> Vec<(Message, Link)> {
    let (mut holds, mut seal, mut unpacked) = (BTreeMap::new(), None::<Seal>, Vec::new());
    for packed in receipts {
        let (before, hold) = (packed.before.or(seal), packed.needs());
        let message;
        (message, seal) =
            before.and_then(|before| packed.unpack(before, holds.get(&(packed.tab, hold)).copied()).ok()).unzip();
        if let Some(Message { body: Body::Hold(hold), tab, i, .. }) = message {
            holds.insert((tab, Some(i)), hold);
        }
        unpacked
            .extend(message.zip(before).map(|(message, Seal(before))| (message, Link { before, hold, part_of: None })));
    }
    unpacked
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(receipts) = frame::read(bytes) else { return };
    let mut reels = BTreeMap::<TabId, Reel<()>>::new();
    for packed in receipts.clone() {
        let reel = reels.entry(packed.tab).or_default();
        _ = reel.push(Piece::Packed(packed), ());
        while reel.pop().is_some() {}
    }

    // Whatever needs no other receipt packs again to the same message.
    for (message, link) in unpack(&receipts) {
        // Evidence is any JSON, and a float in it need not come back to the last bit.
        if link.hold.is_some() || matches!(message.body, Body::Refused(_)) {
            continue;
        }
        let Ok(frames) = frame::pack(vec![(message.clone(), link)], 1) else { continue };
        let again = unpack(&frame::read(&frames[0].bytes).unwrap());
        let [(mut again, _)] = <[_; 1]>::try_from(again).unwrap();
        again.w = message.w;
        // The window is a part of the seal, and so of a hold's ids.
        if let (Body::Hold(again), Body::Hold(first)) = (&mut again.body, &message.body) {
            (again.hold, again.pay) = (first.hold, again.pay.hedera().map_or(first.pay, Into::into));
        }
        assert_eq!(again, message);
    }
});
