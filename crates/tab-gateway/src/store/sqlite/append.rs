//! The one write that changes a tab.

use rusqlite::{Connection, params_from_iter};
use tab_core::Usdc;
use tab_ledger::Body;

use super::columns::{numbered, rows, run};
use super::packing::pack;
use crate::store::sql::{self, KeyColumns, Named, RAISE, int, one, tab_key, time};
use crate::store::{Append, Appended, JOBS_LEASE, PAUSED, Row, StoreResult, StoredMessage, approvals, keys, purchases};

/// The caller rolls back unless this returns `Done`.
pub(super) fn append(db: &Connection, Append { tab, row, fence, gate, writes }: &Append) -> StoreResult<Appended> {
    let (handle, tab) = (tab.handle().unwrap_or_default(), tab_key(*tab));
    if let Some(instance) = fence {
        let sql = "SELECT 1 FROM leases WHERE name = ?1 AND instance = ?2";
        if rows(db, sql, (JOBS_LEASE, &instance.0))?.is_empty() {
            return Ok(Appended::LeaseLost);
        }
    }
    let sql = if row.version == 1 {
        "INSERT OR IGNORE INTO tabs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
    } else {
        "UPDATE tabs SET version = ?2, wake_at = ?3, exposure = ?4, ceiling = ?5, stored = ?6
         WHERE tab = ?1 AND handle = ?7 AND version = ?2 - 1"
    };
    let columns =
        (tab, int(row.version), row.wake_at.map(time), row.exposure.micro(), row.ceiling.micro(), &row.state, handle);
    if run(db, sql, columns)? == 0 {
        return Ok(Appended::Conflict);
    }
    if let Some(gate) = gate {
        if !rows(db, "SELECT 1 FROM settings WHERE name = ?1 AND value = 'true'", [PAUSED])?.is_empty() {
            return Ok(Appended::Paused);
        }
        if let Some(most) = gate.most_elsewhere {
            let sql = "SELECT exposure_high - (?1 >> 32), exposure_low - (?1 & 0xFFFFFFFF) FROM totals";
            let elsewhere = one(rows(db, sql, [row.exposure.micro()])?, Row::sum)?.unwrap_or_default();
            if elsewhere > most {
                return Ok(Appended::OverLimit { elsewhere });
            }
        }
    }

    for (sql, payments) in [
        ("INSERT OR IGNORE INTO payments VALUES (?1, ?2, ?3, ?4)", &writes.new_payments),
        ("UPDATE payments SET check_at = ?2, json = ?3, expires = ?4 WHERE key = ?1", &writes.payments),
    ] {
        for (key, payment) in payments {
            let (check_at, expires) = (payment.check_at().map(time), payment.expires().map(time));
            if run(db, sql, (key.to_string(), check_at, serde_json::to_string(&payment)?, expires))? == 0 {
                return Ok(Appended::Conflict);
            }
        }
    }
    for StoredMessage { message, json, seq, at } in &writes.messages {
        let (kind, topic) = (message.body.kind(), message.body.topic().as_str());
        let link = writes.links.get(&message.i).map(|link| link.to_bytes()).transpose()?;
        let packed = matches!(message.body, Body::Hold(_) | Body::Debit(_)).then(|| pack(json)).flatten();
        let (plain, ts) = (if packed.is_some() { "" } else { json }, time(message.ts));
        let columns = (tab, int(message.i), kind, topic, ts, seq.map(int), at.map(time), plain, link, packed);
        run(db, "INSERT INTO messages VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)", columns)?;
    }
    for (key, attempt) in &writes.attempts {
        let Some(attempt) = attempt else {
            run(db, "DELETE FROM attempts WHERE tab = ?1 AND key = ?2", (tab, &key.0))?;
            continue;
        };
        let KeyColumns { json, headers, body, size } = KeyColumns::of(attempt)?;
        let columns = (tab, &key.0, time(attempt.expires()), json, body, headers, attempt.payment.is_some(), size);
        run(db, "INSERT OR REPLACE INTO attempts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", columns)?;
    }
    for ((window, cp), flow) in &writes.flows {
        let sql = "INSERT INTO flows VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                   ON CONFLICT DO UPDATE SET attested = attested + ?4, unattested = unattested + ?5, paid = paid + ?6";
        let [attested, unattested, paid] = [flow.attested, flow.unattested, flow.paid].map(Usdc::micro);
        run(db, sql, (tab, int(*window), cp.to_string(), attested, unattested, paid))?;
    }
    if let Some(first) = writes.flows_from {
        run(db, "DELETE FROM flows WHERE tab = ?1 AND w < ?2", (tab, int(first)))?;
    }
    for ((cp, attested), i) in &writes.weights {
        run(db, "INSERT OR REPLACE INTO weights VALUES (?1, ?2, ?3, ?4)", (tab, cp.to_string(), attested, int(*i)))?;
    }
    for (cp, examined) in &writes.examined {
        let columns = (tab, cp.to_string(), serde_json::to_string(&examined)?);
        run(db, "INSERT OR REPLACE INTO examined VALUES (?1, ?2, ?3)", columns)?;
    }
    for alert in &writes.alerts {
        rows(db, &numbered(RAISE), params_from_iter(sql::alert(alert)))?;
    }
    if let Some(hash) = &writes.token {
        run(db, "DELETE FROM tokens WHERE tab = ?1", [tab])?;
        run(db, "INSERT INTO tokens SELECT ?1, ?2 WHERE ?2 IS NOT NULL", (tab, hash))?;
    }
    for key in writes.keys.values() {
        let sql = "INSERT INTO keys VALUES (?1, ?2, ?3, ?4) ON CONFLICT (tab, name) DO UPDATE SET hash = ?3, json = ?4";
        write(db, sql, keys::columns(tab, key)?)?;
    }
    for approval in writes.approvals.values() {
        write(
            db,
            "INSERT OR REPLACE INTO approvals VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            approvals::columns(tab, approval)?,
        )?;
    }
    for purchase in writes.purchases.values() {
        let sql =
            "INSERT INTO purchases VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)";
        write(db, sql, purchases::new_row(tab, purchase)?)?;
    }
    for (n, progress) in &writes.progress {
        let sql = "UPDATE purchases SET outcome = ifnull(?3, outcome), spent = spent + ?4, status = ifnull(?5, status),
                   ms = ifnull(?6, ms), delivered = ifnull(?7, delivered), tx = ifnull(?8, tx) WHERE tab = ?1 AND n = ?2";
        write(db, sql, purchases::change(tab, *n, *progress))?;
    }
    Ok(Appended::Done)
}

fn write<const N: usize>(db: &Connection, sql: &str, columns: [Named; N]) -> StoreResult<usize> {
    run(db, sql, params_from_iter(columns.map(|(_, value)| value)))
}
