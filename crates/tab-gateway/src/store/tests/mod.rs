//! One suite, which every store passes. Each test has two handles on one new database, as two gateways would.

mod appends;
mod log;
mod reads;

use std::sync::Arc;

use tab_client::Order;
use tab_core::chain::Ticket;
use tab_core::{AccountId, Address, Network, TokenId, TransactionId, Usdc};
use tab_ledger::machine::*;
use tab_ledger::{Body, Message, Register};
use tab_postgres::{Pool, Server};
use tab_scoring::Flow;

use super::*;

type Stores = [Arc<dyn Store>; 2];

macro_rules! suite {
    ($($module:ident::$test:ident,)+) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $test() {
                let dir = tempfile::tempdir().unwrap();
                let open = |_| std::sync::Arc::new(super::SqliteStore::open(&dir.path().join("db")).unwrap()) as _;
                super::$module::$test([0, 1].map(open)).await;
            })+
        }

        mod on_postgres {
            $(#[tokio::test]
            #[ignore = "needs TAB_TEST_POSTGRES, which .ci/servers.sh sets"]
            async fn $test() {
                let server = super::new_database().await;
                let (a, b) = tokio::try_join!(super::PostgresStore::open(&server), super::PostgresStore::open(&server)).unwrap();
                super::$module::$test([std::sync::Arc::new(a), std::sync::Arc::new(b)]).await;
            })+
        }
    };
}

suite! {
    appends::one_of_many_writers_gets_each_version,
    appends::an_append_that_is_refused_writes_nothing,
    appends::one_of_many_tabs_gets_a_payment_key,
    appends::a_job_writes_only_while_it_holds_the_lease,
    appends::a_pause_stops_only_what_has_a_gate,
    appends::reservations_on_many_tabs_stop_exactly_at_the_limit,
    appends::totals_follow_every_change_and_never_overflow,
    reads::tabs_are_listed_by_number_then_by_handle_and_woken_in_time,
    reads::messages_are_paged_by_kind_in_either_order,
    reads::a_message_keeps_its_first_sighting,
    reads::a_receipt_waits_for_its_frame_until_that_is_published,
    reads::due_payments_are_paged_without_a_gap,
    reads::a_key_keeps_its_reply_byte_for_byte_until_it_expires,
    reads::free_replies_are_evicted_before_paid_ones_and_the_oldest_first,
    reads::finished_payments_and_unscored_flows_are_pruned,
    reads::a_span_sums_its_windows_for_those_who_paid,
    reads::an_alert_is_raised_once_and_due_until_it_is_delivered,
    reads::a_stray_is_listed_once_and_halts_until_it_is_booked,
    log::the_sums_follow_each_change_of_a_purchase,
    log::a_token_names_its_tab_until_it_is_replaced,
    log::a_movement_counts_once_and_not_if_its_block_was_replaced,
    appends::the_last_version_cannot_write,
    reads::the_first_to_ask_decides_a_setting,
}

async fn new_database() -> Server {
    let url = std::env::var("TAB_TEST_POSTGRES").unwrap();
    let admin = Pool::new(&url.parse().unwrap(), 1, "public").unwrap();
    let name = admin.query("SELECT 'store_' || md5(random()::text)", &[]).await.unwrap()[0].get::<_, String>(0);
    admin.query(&format!("CREATE DATABASE {name}"), &[]).await.unwrap();
    format!("{}/{name}", url.rsplit_once('/').unwrap().0).parse().unwrap()
}

const TAB: TabId = numbered(2000);

const fn numbered(number: u64) -> TabId {
    TabId::Account(AccountId::new(number))
}

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_secs(seconds)
}

fn micro(amount: i64) -> Usdc {
    Usdc::from_micro(amount)
}

fn append(tab: TabId, version: u64) -> Append {
    let row = TabRow { version, state: format!("{{\"version\":{version}}}"), ..TabRow::default() };
    Append { tab, row, fence: None, gate: None, writes: Writes::default() }
}

fn writing(version: u64, writes: Writes) -> Append {
    Append { writes, ..append(TAB, version) }
}

async fn done(store: &Arc<dyn Store>, append: Append) {
    assert_eq!(store.append(append).await.unwrap(), Appended::Done);
}

/// Its `ts` is `i` seconds.
fn message(i: u64, body: Body) -> StoredMessage {
    let message = Message::new(TAB, TokenId::new(9), i, at(i), 0, body);
    StoredMessage { json: message.encode().unwrap(), message, seq: None, at: None }
}

fn register(i: u64) -> StoredMessage {
    message(i, Body::Register(Register { uaid: Some("'é\\\"\u{0}".into()), ..Register::default() }.into()))
}

/// A payout, which is due from `start` seconds.
fn payment(tab: TabId, payer: u64, start: u64) -> (PaymentKey, PaymentRow) {
    let (start, network) = (at(start), Network::HederaTestnet);
    let id = TransactionId { payer: AccountId::new(payer), valid_start: start }.into();
    let ticket =
        Ticket { network, id, payee: AccountId::new(1).into(), amount: micro(1), start, deadline: start, upto: false };
    let payment = PaymentRow::new(tab, ticket, Purpose::Payout, PaymentState::Booked);
    (payment.key(), payment)
}

fn alert(id: &str, due: Option<u64>) -> Alert {
    Alert { id: id.into(), json: format!("{{\"id\": \"{id}\"}}"), tries: 0, due: due.map(at), expires: at(100) }
}
