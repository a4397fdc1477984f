//! What comes back out.

use futures_util::future::try_join_all;
use tab_core::Bp;
use tab_core::words::Reason;
use tab_ledger::{RequestHash, Weight};

use super::*;

const ALL: Slice = Slice { after: None, order: Order::Asc, limit: 100 };

fn down(after: Option<u64>, limit: u32) -> Slice {
    Slice { after, order: Order::Desc, limit }
}

fn places(messages: StoreResult<Vec<StoredMessage>>) -> Vec<u64> {
    messages.unwrap().iter().map(|stored| stored.message.i).collect()
}

fn account(number: u64) -> Address {
    AccountId::new(number).into()
}

fn weight(i: u64, payer: u64, why: Reason) -> StoredMessage {
    let (cp, why, model) = (account(payer), vec![why], "tab-v3".into());
    message(i, Body::Weight(Weight { cp, att: true, bp: Bp(0), why, block: true, rev: micro(1), share: Bp(0), model }))
}

pub async fn tabs_are_listed_by_number_then_by_handle_and_woken_in_time([store, _]: Stores) {
    let id = |tab: &str| tab.parse::<TabId>().unwrap();
    for (tab, wake_at) in [("0.0.100", Some(5)), ("a-b", Some(7)), ("0.0.20", None), ("ab", None), ("a", Some(8))] {
        let mut append = append(id(tab), 1);
        (append.row.state, append.row.wake_at) = (tab.to_string(), wake_at.map(at));
        append.writes.messages = (1..=tab.len() as u64).map(register).collect();
        done(&store, append).await;
    }
    for (after, order, limit, expected) in [
        (None, Order::Asc, 9, "0.0.20 0.0.100 a a-b ab"),
        (Some("0.0.20"), Order::Asc, 2, "0.0.100 a"),
        (Some("a"), Order::Asc, 9, "a-b ab"),
        (None, Order::Desc, 1, "ab"),
        (Some("a-b"), Order::Desc, 2, "a 0.0.100"),
    ] {
        let listed = store.tabs(Slice { after: after.map(id), order, limit }).await.unwrap();
        assert_eq!(listed.into_iter().map(|row| row.state).collect::<Vec<_>>().join(" "), expected);
    }
    assert_eq!(store.due_tabs(at(7)).await.unwrap(), ["0.0.100", "a-b"].map(id));
    assert_eq!(store.heads().await.unwrap().into_values().collect::<Vec<_>>(), [6, 7, 1, 3, 2]);
    assert_eq!(places(store.book(id("a-b"), Slice::after(1, 9)).await), [2, 3]);
}

pub async fn a_stray_is_listed_once_and_halts_until_it_is_booked([store, other]: Stores) {
    let stray =
        |byte, seconds| Stray { tx: PaymentId::Nonce([byte; 32]), at: at(seconds), amount: micro(1), to: account(1) };
    let [late, early, halting] = [stray(1, 9), stray(3, 5), stray(2, 9)];
    for (stray, halts, is_new) in [(late, false, true), (early, false, true), (early, true, false)] {
        assert_eq!(store.add_stray(stray, halts).await.unwrap(), is_new);
    }
    assert!(!other.is_halted().await.unwrap() && store.add_stray(halting, true).await.unwrap());
    assert_eq!(other.strays(false, None, 9).await.unwrap(), [early, late, halting]);
    assert_eq!(other.strays(false, Some(early.tx), 1).await.unwrap(), [late]);
    assert!(other.is_halted().await.unwrap());

    assert_eq!(store.book_stray(stray(4, 0).tx).await.unwrap(), None);
    assert_eq!(store.book_stray(halting.tx).await.unwrap(), Some(halting));
    assert!(!store.add_stray(halting, true).await.unwrap() && !other.is_halted().await.unwrap());
    assert_eq!(other.strays(true, None, 9).await.unwrap(), [halting]);
}

pub async fn messages_are_paged_by_kind_in_either_order([store, _]: Stores) {
    let message = |i| if i % 3 == 0 { weight(i, 1, Reason::Independent) } else { register(i) };
    let messages: Vec<_> = (1..=9).map(message).collect();
    done(&store, writing(1, Writes { messages: messages.clone(), ..Writes::default() })).await;
    let both = &["weight", "register"];
    assert_eq!(store.messages(TAB, both, Slice::after(0, u32::MAX)).await.unwrap(), messages);
    assert_eq!(places(store.messages(TAB, both, Slice::after(2, 3)).await), [3, 4, 5]);
    assert_eq!(places(store.messages(TAB, both, down(None, 4)).await), [9, 8, 7, 6]);
    assert_eq!(places(store.messages(TAB, &["weight"], down(Some(9), 5)).await), [6, 3]);
    assert!(store.messages(numbered(1), both, ALL).await.unwrap().is_empty());
}

pub async fn a_message_keeps_its_first_sighting([store, _]: Stores) {
    done(&store, writing(1, Writes { messages: (1..=4).map(register).collect(), ..Writes::default() })).await;
    assert_eq!(places(store.unpublished(at(4), 2).await), [1, 2]);
    for seq in [12, 13] {
        store.mark_published(vec![(TAB, 1..=1)], seq).await.unwrap();
    }
    assert_eq!((store.sequence(TAB, 1).await.unwrap(), store.sequence(TAB, 2).await.unwrap()), (Some(12), None));
    assert_eq!(places(store.unpublished(at(4), 9).await), [2, 3]);

    let seen = |i, seq| Sighting { tab: TAB, i, json: register(i).json, seq, at: at(seq) };
    let forged = Sighting { json: register(4).json, ..seen(3, 14) };
    assert_eq!(store.confirm(vec![seen(2, 10), seen(1, 11), seen(1, 12), forged, seen(5, 15)]).await.unwrap(), 2);
    assert_eq!((store.confirm(vec![seen(2, 16)]).await.unwrap(), store.confirm(Vec::new()).await.unwrap()), (0, 0));
    let shown = |i, seq| StoredMessage { seq: Some(seq), at: Some(at(seq)), ..register(i) };
    assert_eq!(store.confirmed(Topic::Ceilings, ALL).await.unwrap(), [shown(2, 10), shown(1, 11)]);
    assert_eq!(places(store.confirmed(Topic::Ceilings, down(None, 1)).await), [1]);
    assert!(store.confirmed(Topic::Receipts, ALL).await.unwrap().is_empty());
    assert_eq!(store.totals().await.unwrap().unpublished, 2);
}

pub async fn a_receipt_waits_for_its_frame_until_that_is_published([store, _]: Stores) {
    let link = |i| tab_ledger::frame::Link {
        before: [0x5c; 32],
        hold: Some(i).filter(|i| i % 2 == 0),
        part_of: Some(i).filter(|i| i % 3 == 0),
    };
    let (messages, links) = ((1..=6).map(register).collect(), (2..=6).map(|i| (i, link(i))).collect());
    done(&store, writing(1, Writes { messages, links, ..Writes::default() })).await;
    assert_eq!(places(store.unpublished(at(9), 9).await), [1]);
    assert_eq!(outbox::unframed(&*store, 2).await.unwrap(), [2, 3].map(|i| (register(i).message, link(i))));
    assert_eq!(places(outbox::in_time(&*store, Some(&register(2).message), 3).await), [3, 4, 5]);

    store.mark_published(vec![(TAB, 1..=2), (numbered(1), 1..=9), (TAB, 4..=5)], 7).await.unwrap();
    store.mark_published(vec![(TAB, 5..=5)], 8).await.unwrap();
    assert_eq!(outbox::unframed(&*store, 9).await.unwrap(), [3, 6].map(|i| (register(i).message, link(i))));
    assert_eq!((store.sequence(TAB, 5).await.unwrap(), outbox::oldest(&*store).await.unwrap()), (Some(7), Some(at(3))));
    for (tab, i, has_any) in [(TAB, 2, false), (TAB, 3, true), (numbered(1), 9, false)] {
        assert_eq!(outbox::has_any(&*store, tab, i).await.unwrap(), has_any);
    }
}

pub async fn due_payments_are_paged_without_a_gap([store, _]: Stores) {
    let payments = [(9, 1), (10, 2), (11, 2), (9, 2), (9, 3), (9, 4)].map(|(payer, start)| payment(TAB, payer, start));
    done(&store, writing(1, Writes { new_payments: payments.clone().into(), ..Writes::default() })).await;
    let confirmed = (payments[4].0, PaymentRow { state: PaymentState::Confirmed, ..payments[4].1.clone() });
    done(&store, writing(2, Writes { payments: [confirmed.clone()].into(), ..Writes::default() })).await;

    let mut due = store.due_payments(at(3), None, 2).await.unwrap();
    due.extend(store.due_payments(at(3), due.last(), 9).await.unwrap());
    assert_eq!(due, payments[..4].iter().map(|(_, payment)| payment.clone()).collect::<Vec<_>>());
    let other_way = PaymentKey::In(confirmed.1.ticket.id);
    assert_eq!(store.payments(vec![confirmed.0, other_way]).await.unwrap(), [confirmed].into());
    assert_eq!(store.totals().await.unwrap().unresolved, 5);
}

fn attempt(started: u64, body: Option<Vec<u8>>) -> Attempt {
    let reply = body.map(|body| SellerReply {
        status: 200,
        content_type: None,
        truncated: false,
        settled: false,
        reason: None,
        goods: Goods::Here { headers: [("x-api-key".into(), "é\"".into())].into(), body: body.into() },
    });
    let (fingerprint, started) = (RequestHash::default(), at(started));
    Attempt {
        fingerprint,
        started,
        taken: started,
        answered: None,
        payment: None,
        owner: None,
        reply,
        call: None,
        has_twin: false,
        resend: None,
    }
}

fn set(version: u64, attempts: Vec<(KeyHash, Option<Attempt>)>) -> Append {
    writing(version, Writes { attempts: attempts.into_iter().collect(), ..Writes::default() })
}

pub async fn free_replies_are_evicted_before_paid_ones_and_the_oldest_first([store, _]: Stores) {
    let keys = ["paid 1", "paid 2", "free 3", "free 4"].map(|key| KeyHash(key.into()));
    let attempts = (1..).zip(&keys).map(|(started, key)| {
        let payment = (started < 3).then(|| payment(TAB, 1, started).1.ticket.id);
        (key.clone(), Some(Attempt { payment, ..attempt(started, Some(vec![0; 10_000])) }))
    });
    done(&store, set(1, attempts.collect())).await;
    let left = async || {
        let goods = try_join_all(keys.iter().map(|key| store.goods(TAB, key))).await.unwrap();
        let known = store.attempts(TAB, keys.to_vec(), at(0)).await.unwrap().len();
        (known, goods.iter().map(Option::is_some).collect::<Vec<_>>())
    };
    let before = store.reply_bytes().await.unwrap()[0].1;
    assert!((40_000..44_000).contains(&before), "{before}");
    let freed = store.evict(TAB, 1).await.unwrap();
    assert_eq!(store.reply_bytes().await.unwrap(), [(TAB, before - freed)]);
    assert_eq!(left().await, (3, vec![true, true, false, true]));
    store.evict(TAB, 15_000).await.unwrap();
    assert_eq!(left().await, (2, vec![false, true, false, false]));
    assert_eq!(store.evict(numbered(1), 1).await.unwrap(), 0);
}

pub async fn finished_payments_and_unscored_flows_are_pruned([store, _]: Stores) {
    let in_state = |payer, state| PaymentRow { state, ..payment(TAB, payer, 1).1 };
    let spend = Purpose::Spend { hold: Default::default(), req: Default::default() };
    let lapsed = PaymentRow { purpose: spend, ..in_state(3, PaymentState::Lapsed) };
    let payments = [in_state(1, PaymentState::Booked), in_state(2, PaymentState::Booked), lapsed];
    let keys = payments.each_ref().map(PaymentRow::key);
    let flow = Flow { attested: micro(1), ..Flow::default() };
    let flows = (1..4).map(|window| ((window, account(1)), flow)).collect();
    let new_payments = keys.into_iter().zip(payments).collect();
    done(&store, writing(1, Writes { new_payments, flows, ..Writes::default() })).await;
    let confirmed = in_state(1, PaymentState::Confirmed);
    let (expires, payments) = (confirmed.expires().unwrap(), [(keys[0], confirmed)].into());
    done(&store, writing(2, Writes { payments, flows_from: Some(2), ..Writes::default() })).await;

    assert_eq!(store.span(TAB, 0..9).await.unwrap().first_window, Some(2));
    for (now, left) in [(at(expires.secs() - 1), &keys[..]), (at(u32::MAX.into()), &keys[1..])] {
        store.purge(now).await.unwrap();
        assert!(store.payments(keys.to_vec()).await.unwrap().keys().eq(left));
    }
}

pub async fn a_key_keeps_its_reply_byte_for_byte_until_it_expires([store, _]: Stores) {
    let keys = ["a", "b", "c", "d"].map(|key| KeyHash(key.into()));
    done(&store, set(1, keys.iter().map(|key| (key.clone(), Some(attempt(0, None)))).collect())).await;
    let bytes = (0..=255).cycle().take(1 << 20).collect();
    let changed = [None, Some(attempt(9, Some(bytes))), Some(attempt(9, None)), Some(attempt(0, Some(b"d".into())))];
    let changed: Vec<_> = keys.iter().cloned().zip(changed).collect();
    done(&store, set(2, changed.clone())).await;
    let kept: BTreeMap<_, _> = changed.into_iter().filter_map(|(key, attempt)| Some((key, attempt?))).collect();
    let mut found = store.attempts(TAB, keys.to_vec(), at(0)).await.unwrap();
    assert_eq!(found[&keys[1]].reply.as_ref().unwrap().goods, Goods::Stored(1 << 20));
    for (key, reply) in found.iter_mut().filter_map(|(key, attempt)| Some((key, attempt.reply.as_mut()?))) {
        reply.goods = store.goods(TAB, key).await.unwrap().unwrap();
    }
    assert!(found == kept);
    assert!(store.attempts(numbered(1), keys.to_vec(), at(0)).await.unwrap().is_empty());

    let day = attempt(0, None).expires();
    assert!(store.attempts(TAB, keys.to_vec(), day).await.unwrap().keys().eq(&keys[1..3]));
    done(&store, set(3, (0..250).map(|n| (KeyHash(n.to_string()), Some(attempt(0, None)))).collect())).await;
    assert!(store.purge(day).await.unwrap() && !store.purge(day).await.unwrap());
    assert!(store.attempts(TAB, keys.to_vec(), at(0)).await.unwrap().keys().eq(&keys[1..3]));
}

pub async fn a_span_sums_its_windows_for_those_who_paid([store, _]: Stores) {
    let flow = |attested, unattested, paid| Flow {
        attested: micro(attested),
        unattested: micro(unattested),
        paid: micro(paid),
    };
    let flows = [
        (4, 1, flow(100, 0, 0)),
        (5, 3, flow(0, 0, 9)),
        (6, 1, flow(1, 2, 3)),
        (7, 1, flow(10, 0, 0)),
        (7, 2, flow(0, 4, 0)),
        (8, 2, flow(100, 0, 0)),
    ];
    let examined = |through| Examined { through: at(through), last_elsewhere: None };
    for (version, why) in [(1, Reason::Independent), (2, Reason::SoleCounterparty)] {
        let writes = Writes {
            flows: flows.iter().map(|(window, cp, flow)| ((*window, account(*cp)), *flow)).collect(),
            messages: vec![weight(version, 1, why)],
            weights: [((account(1), true), version)].into(),
            examined: [(account(1), examined(version))].into(),
            ..Writes::default()
        };
        done(&store, writing(version, writes)).await;
    }
    let span = store.span(TAB, 5..8).await.unwrap();
    assert_eq!(span.flows, [(account(1), flow(22, 4, 6)), (account(2), flow(0, 8, 0))].into());
    assert_eq!((span.first_window, span.examined), (Some(6), [(account(1), examined(2))].into()));
    assert!(span.weights.is_sole(account(1)) && !span.weights.has(account(2), true));
    assert_eq!(places(store.weights(TAB, ALL).await), [2]);
}

pub async fn an_alert_is_raised_once_and_due_until_it_is_delivered([store, other]: Stores) {
    assert!(store.raise(alert("a", Some(2))).await.unwrap() && !other.raise(alert("a", Some(1))).await.unwrap());
    let alerts = vec![alert("a", Some(1)), alert("b", Some(1)), alert("b", Some(1)), alert("logged", None)];
    done(&store, writing(1, Writes { alerts, ..Writes::default() })).await;
    assert_eq!(other.due_alerts(at(2), 9).await.unwrap(), [alert("b", Some(1)), alert("a", Some(2))]);

    let retried = Alert { tries: 1, ..alert("b", Some(5)) };
    store.reschedule(&retried).await.unwrap();
    store.reschedule(&alert("a", None)).await.unwrap();
    assert_eq!(other.due_alerts(at(4), 9).await.unwrap(), []);
    assert_eq!(other.due_alerts(at(5), 9).await.unwrap(), [retried]);
    for (now, undelivered) in [(99, 1), (100, 0)] {
        store.purge(at(now)).await.unwrap();
        assert_eq!(other.totals().await.unwrap().undelivered, undelivered);
    }
}

pub async fn the_first_to_ask_decides_a_setting(stores: Stores) {
    assert_eq!(stores[0].setting("root").await.unwrap(), None);
    let claims: Vec<_> = (0..10).map(|n| n.to_string()).collect();
    let claiming = claims.iter().zip(stores.iter().cycle()).map(|(claim, store)| store.setting_or("root", claim));
    let answers = try_join_all(claiming).await.unwrap();
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
    stores[0].set_setting("root", "other").await.unwrap();
    assert_eq!(stores[1].setting("root").await.unwrap().as_deref(), Some("other"));
}
