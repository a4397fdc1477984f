//! What a long history costs: the time to decide the rules, memory, and the time to start.

use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use serde_json::json;
use tab_core::AccountId;
use tab_gateway::setup::Connected;
use tab_gateway::{Caller, Gateway};

use crate::report::{at_most, ms, percentile};
use crate::rig::{Agent, World};
use crate::seller::InstantSeller;
use crate::{alone, load};

const TABS: u32 = 100_000;
const RECEIPTS: u32 = 1_000_000;
const FIRST_COPY: u64 = 1_000_000;
const QUOTES: usize = 20_000;
/// Twice as many tabs as the gateway keeps in memory.
const TABS_IN_USE: usize = 20_000;

/// A gateway that has stopped, with a tab that has spent once and a tab that has not.
struct Books {
    world: World,
    busy: Agent,
    idle: Agent,
}

impl Books {
    async fn new() -> Self {
        let world = load::world().await;
        let server = world.serve().await;
        let [busy, idle] = load::open(&world, &server, 2).await.try_into().ok().unwrap();
        load::buy(&server, &busy, world.shop.feed(1)).await;
        load::caught_up(&world, true).await;
        drop(server);
        // SQL cannot copy a packed message, so the spend's two get their text.
        let receipts = world.teller.mirror().messages(world.config().topics.unwrap().receipts, 0, None);
        for row in receipts.all().await.unwrap() {
            let sql = "UPDATE messages SET plain = ?1, packed = NULL WHERE topic = 'receipts' AND seq = ?2";
            let text = String::from_utf8(row.message.to_vec()).unwrap();
            assert_eq!(load::database(&world).execute(sql, (text, row.sequence as i64)), Ok(1));
        }
        Self { world, busy, idle }
    }

    /// Copies the idle tab, and the busy tab's hold, debit and payment, until the database is of the stated size.
    fn grown(self) -> Self {
        let (busy, idle, spends) = (self.busy.tab.num, self.idle.tab.num, RECEIPTS / 2 - 1);
        let renamed = |json| format!("replace({json}, '\"0.0.{idle}\"', '\"0.0.' || ({FIRST_COPY} + n) || '\"')");
        let (snapshot, message, copies) = (renamed("state"), renamed("json"), TABS - 2);
        let sql = format!(
            "PRAGMA cache_size = -500000;
             BEGIN;
             CREATE TEMP TABLE numbers AS
                 WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {spends}) SELECT n FROM up;
             CREATE TEMP TABLE originals AS SELECT * FROM messages;
             INSERT INTO tabs SELECT {FIRST_COPY} + n, version, wake_at, exposure, ceiling, {snapshot}, handle
                 FROM numbers CROSS JOIN tabs WHERE n <= {copies} AND tab = {idle};
             INSERT INTO messages SELECT {FIRST_COPY} + n, i, kind, topic, ts, 0, at, {message}, NULL, NULL
                 FROM numbers CROSS JOIN originals WHERE n <= {copies} AND tab = {idle};
             INSERT INTO messages SELECT tab, i + 2 * n, kind, topic, ts, 0, at, json_set(json, '$.i', i + 2 * n), NULL, NULL
                 FROM numbers CROSS JOIN originals WHERE topic = 'receipts';
             INSERT INTO payments SELECT printf('%s %06d', key, n), check_at, json, expires
                 FROM numbers CROSS JOIN payments;
             UPDATE tabs SET stored = json_set(state, '$.book.last_i', (SELECT max(i) FROM messages WHERE tab = {busy}))
                 WHERE tab = {busy};
             COMMIT;"
        );
        let db = load::database(&self.world);
        db.execute_batch(&sql).unwrap();
        let sizes = "SELECT (SELECT count(*) FROM tabs), count(*) FROM messages WHERE topic = 'receipts'";
        assert_eq!(db.query_row(sizes, [], |row| Ok((row.get(0)?, row.get(1)?))), Ok((TABS, RECEIPTS)));
        self
    }

    /// A gateway in this process, on the real database, whose seller answers from memory.
    async fn in_process(&self) -> Arc<Gateway> {
        let Connected { mut parts, settings } = self.world.config().connect().await.unwrap();
        parts.sellers = InstantSeller::of(&self.world);
        Gateway::start(parts, settings).await.unwrap()
    }
}

/// A quote does all that a spend does up to its verdict, so its time bounds the rules' from above.
pub fn rules() {
    println!("\nDeciding the six rules, as a whole quote with no socket: {QUOTES} on each database, interleaved");
    let [new, old] = alone(async {
        let (old, new) = (Books::new().await.grown(), Books::new().await);
        let mut cases = [(&new, new.in_process().await, Vec::new()), (&old, old.in_process().await, Vec::new())];
        for _ in 0..QUOTES {
            for (Books { busy, .. }, gateway, times) in &mut cases {
                let request = serde_json::from_value(json!({"tab": busy.tab, "url": "http://127.0.0.1/"})).unwrap();
                let started = Instant::now();
                assert!(gateway.spender.quote(request, Caller::Bearer(busy.token.clone())).await.unwrap().affordable);
                times.push(ms(started.elapsed()));
            }
        }
        cases.map(|(.., times)| [50, 99].map(|percent| percentile(times.clone(), percent)))
    });
    for (history, [p50, p99]) in [("a new tab", new), ("1,000,000 receipts on the tab", old)] {
        println!("{history:<48}p50 {p50:.3} ms, p99 {p99:.3} ms");
        at_most(&format!("p99 in ms, {history}"), p99, 1.0);
    }
}

pub fn footprint() {
    println!("\n`tab serve` with {TABS} tabs and {RECEIPTS} receipts");
    alone(async {
        let Books { world, busy, idle } = Books::new().await.grown();
        let (url, started) = (InstantSeller::listen(&world).await, Instant::now());
        let server = world.serve().await;
        load::buy(&server, &busy, url.as_str()).await;
        at_most("seconds from its start to a first paid call", started.elapsed().as_secs_f64(), 2.0);
        at_most("peak MiB by then", load::peak_mib(), 200.0);

        let copy = |n| Agent { tab: AccountId::new(FIRST_COPY + 1 + n as u64), ..idle.clone() };
        load::keep_busy(|made| made < TABS_IN_USE, async |n| load::buy(&server, &copy(n), url.as_str()).await).await;
        let reads = ["/v1/tabs?limit=1000".to_owned(), format!("/v1/tabs/{}/entries?limit=1000", busy.tab)];
        stream::iter(reads.iter().cycle().take(16))
            .for_each_concurrent(8, async |path| _ = server.get(path).await)
            .await;
        at_most(&format!("peak MiB once {TABS_IN_USE} tabs have spent"), load::peak_mib(), 200.0);
    });
}
