//! `GET /metrics`, for Prometheus.

use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;

use super::Shared;
use super::access::Operator;
use crate::Fault;

/// The house's position, in Prometheus's text format.
#[utoipa::path(get, path = "/metrics", tag = "admin", security(("adminToken" = [])), responses(
    (status = 200, description = "Gauges", content_type = "text/plain", body = String),
))]
pub(super) async fn metrics(api: Shared, _: Operator) -> Result<impl IntoResponse, Fault> {
    let totals = api.gateway.parts.store.totals().await?;
    let gauges = [
        ("tab_tabs", "Open tabs.", totals.tabs.to_string()),
        ("tab_exposure_usdc", "What all tabs owe or have on hold.", totals.exposure.to_string()),
        ("tab_ceilings_usdc", "The sum of all ceilings.", totals.ceilings.to_string()),
        ("tab_unpublished_messages", "Messages that have not reached consensus.", totals.unpublished.to_string()),
        ("tab_unresolved_payments", "Payments that the ledger has yet to decide.", totals.unresolved.to_string()),
    ];
    let text = gauges.map(|(name, help, value)| format!("# HELP {name} {help}\n# TYPE {name} gauge\n{name} {value}\n"));
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text.concat()))
}
