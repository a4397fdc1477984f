//! `GET /metrics`, for Prometheus.

use std::sync::atomic::AtomicU64;

use axum::response::IntoResponse;
use futures_util::TryFutureExt;
use futures_util::future::{join3, try_join};
use http::header::CONTENT_TYPE;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tab_core::Usdc;
use tab_hedera::HBAR;

use super::Shared;
use super::access::Operator;
use crate::{Code, Fault};

type Gauges = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

/// Prometheus has only floats. Nothing is computed from this one.
fn usdc(amount: Usdc) -> f64 {
    amount.micro() as f64 / 1e6
}

/// The house's position and this instance's counts. A figure that cannot be read is left out.
#[utoipa::path(get, path = "/metrics", tag = "admin", security(("adminToken" = [])), responses(
    (status = 200, description = "OpenMetrics text", content_type = "application/openmetrics-text", body = String),
))]
pub(super) async fn metrics(api: Shared, _: Operator) -> Result<impl IntoResponse, Fault> {
    let (gateway, mut registry) = (&api.gateway, Registry::with_prefix("tab"));
    let stored = try_join(gateway.books.store.totals().err_into(), gateway.monitor.pause.is_on());
    let stored = gateway.jobs.host.within(gateway.settings.limits.lookup_timeout, stored);
    let (stored, writes, (usdc_held, hbar_held)) =
        join3(stored, gateway.monitor.store_takes_writes(), gateway.monitor.balances()).await;
    let stored = stored.and_then(Result::ok);

    let mut gauge = |name, help, value: f64| registry.register(name, help, ConstGauge::new(value));
    gauge("database_up", "Whether this instance can read and write the database", (writes && stored.is_some()).into());
    gauge("leader", "Whether this instance runs the background jobs", gateway.jobs.leases.leads().into());
    if let Some(limit) = gateway.settings.limits.exposure {
        gauge("exposure_limit_usdc", "The most that all tabs may owe or have on hold", usdc(limit));
    }
    if let Some((totals, paused)) = stored {
        gauge("paused", "Whether the gateway is paused", paused.into());
        gauge("tabs", "Open tabs", totals.tabs as f64);
        gauge("exposure_usdc", "What all tabs owe or have on hold", usdc(totals.exposure));
        gauge("ceilings_usdc", "The sum of all ceilings", usdc(totals.ceilings));
        gauge("unpublished_messages", "Messages that have not reached consensus", totals.unpublished as f64);
        gauge("unresolved_payments", "Payments that the ledger has yet to decide", totals.unresolved as f64);
        gauge("undelivered_alerts", "Alerts that the webhook has not taken", totals.undelivered as f64);
    }

    let (floats, fees) = (Gauges::default(), Gauges::default());
    for (network, account, balance) in usdc_held {
        floats
            .get_or_create(&vec![("network", network.to_string()), ("account", account.to_string())])
            .set(usdc(balance));
    }
    for (account, tinybars) in hbar_held {
        fees.get_or_create(&vec![("account", account.to_string())]).set(tinybars as f64 / HBAR as f64);
    }
    registry.register("float_usdc", "What each float holds", floats);
    registry.register("fee_balance_hbar", "What each account that pays fees holds", fees);
    gateway.spender.meters.register(&mut registry);

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(|error| Code::Internal.because(error))?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
