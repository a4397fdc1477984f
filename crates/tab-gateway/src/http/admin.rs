//! The operator's routes for tabs and the gateway. The router puts `actions` before each that changes something.

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use tab_client::v2::{Health, Tab};
use tab_core::PaymentId;

use super::Shared;
use super::access::Operator;
use super::extract::{InPath, Object, Query};
use crate::admin::{Issued, OpenTab, Routes, RoutesChange, TermsChange};
use crate::lost::{BookLost, Unexplained};
use crate::{Code, Fault};

/// Stop spends and settlements, on every instance.
#[utoipa::path(post, path = "/v1/admin/pause", tag = "admin", security(("adminToken" = [])),
    responses((status = 200, description = "The gateway", body = Health)))]
pub(super) async fn pause(api: Shared) -> Result<Json<Health>, Fault> {
    api.gateway.admin.set_paused(true).await?;
    Ok(Json(api.gateway.monitor.health().await))
}

/// End a pause.
#[utoipa::path(post, path = "/v1/admin/resume", tag = "admin", security(("adminToken" = [])),
    responses((status = 200, description = "The gateway", body = Health)))]
pub(super) async fn resume(api: Shared) -> Result<Json<Health>, Fault> {
    api.gateway.admin.set_paused(false).await?;
    Ok(Json(api.gateway.monitor.health().await))
}

/// Open a tab.
#[utoipa::path(post, path = "/v1/admin/tabs", tag = "admin", security(("adminToken" = [])),
    request_body = OpenTab, responses((status = 200, description = "The tab and its token", body = Issued)))]
pub(super) async fn open(api: Shared, Object(asked): Object<OpenTab>) -> Result<Json<Issued>, Fault> {
    api.gateway.admin.open_tab(asked).await.map(Json)
}

/// Change a tab's terms.
#[utoipa::path(patch, path = "/v1/admin/tabs/{tab}", tag = "admin", security(("adminToken" = [])), params(InPath),
    request_body = TermsChange, responses((status = 200, description = "The tab", body = Tab)))]
pub(super) async fn set(api: Shared, tab: InPath, terms: Object<TermsChange>) -> Result<Json<Tab>, Fault> {
    api.gateway.admin.set_terms(tab.0, terms.0).await.map(Json)
}

/// Stop a tab from spending.
#[utoipa::path(post, path = "/v1/admin/tabs/{tab}/freeze", tag = "admin", security(("adminToken" = [])), params(InPath),
    responses((status = 200, description = "The tab", body = Tab)))]
pub(super) async fn freeze(api: Shared, InPath(tab): InPath) -> Result<Json<Tab>, Fault> {
    api.gateway.admin.set_frozen(tab, true).await.map(Json)
}

/// Let a tab spend again.
#[utoipa::path(post, path = "/v1/admin/tabs/{tab}/unfreeze", tag = "admin", security(("adminToken" = [])), params(InPath),
    responses((status = 200, description = "The tab", body = Tab)))]
pub(super) async fn unfreeze(api: Shared, InPath(tab): InPath) -> Result<Json<Tab>, Fault> {
    api.gateway.admin.set_frozen(tab, false).await.map(Json)
}

/// Replace a tab's bearer token.
#[utoipa::path(post, path = "/v1/admin/tabs/{tab}/token", tag = "admin", security(("adminToken" = [])), params(InPath),
    responses((status = 200, description = "The tab and its new token", body = Issued)))]
pub(super) async fn token(api: Shared, InPath(tab): InPath) -> Result<Json<Issued>, Fault> {
    api.gateway.admin.rotate_token(tab).await.map(Json)
}

/// Set, remove or list a tab's earn routes.
#[utoipa::path(post, path = "/v1/admin/tabs/{tab}/routes", tag = "admin", security(("adminToken" = [])), params(InPath),
    request_body = RoutesChange, responses((status = 200, description = "The routes and the secret", body = Routes)))]
pub(super) async fn routes(api: Shared, tab: InPath, to: Object<RoutesChange>) -> Result<Json<Routes>, Fault> {
    api.gateway.admin.change_routes(tab.0, to.0).await.map(Json)
}

/// Export private books, for `tab verify --books`.
///
/// It is every message of every tab, as JSON lines. The answer is 503 if the node is down or over 10 minutes behind, and
/// 400 for published books.
#[utoipa::path(get, path = "/v1/admin/books", tag = "admin", security(("adminToken" = [])),
    responses((status = 200, description = "The export", content_type = "application/x-ndjson", body = String)))]
pub(super) async fn books(api: Shared, _: Operator) -> Result<impl IntoResponse, Fault> {
    let exporter = api.gateway.exporter.as_ref().ok_or_else(|| match api.gateway.settings.publish.is_public() {
        true => Code::BadRequest.because("this gateway's books are on its topics, where `tab verify` reads them"),
        false => {
            Code::MirrorUnavailable.because("the node has not answered yet, so there is no block to cut the books at")
        }
    })?;
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(exporter.export().await?)))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Past {
    /// Start after the transfer with this `tx`.
    #[param(value_type = Option<String>)]
    after: Option<PaymentId>,
}

/// List the transfers out of the float that no hold in sealed books explains.
///
/// It gives up to 1,000 that are not booked, oldest first, with `paused`, and `completeAt` while more can join them.
#[utoipa::path(get, path = "/v1/admin/lost", tag = "admin", security(("adminToken" = [])), params(Past),
    responses((status = 200, description = "A page", body = Unexplained)))]
pub(super) async fn lost(
    api: Shared,
    _: Operator,
    Query(Past { after }): Query<Past>,
) -> Result<Json<Unexplained>, Fault> {
    api.gateway.lost.list(after).await.map(Json)
}

/// Book such transfers as lost. A thief's look the same.
///
/// It takes up to 1,000.
#[utoipa::path(post, path = "/v1/admin/lost", tag = "admin", security(("adminToken" = [])), request_body = BookLost,
    responses((status = 200, description = "The first page of those that are left", body = Unexplained)))]
pub(super) async fn book_lost(api: Shared, asked: Object<BookLost>) -> Result<Json<Unexplained>, Fault> {
    api.gateway.lost.book(asked.0).await.map(Json)
}
