//! The operator's routes.

use axum::Json;
use tab_client::{Health, Tab};

use super::Shared;
use super::access::Operator;
use super::extract::{Object, TabId};
use crate::Fault;
use crate::admin::{Issued, OpenTab, Routes, RoutesChange, TermsChange};

/// Stop spends and settlements, on every instance.
#[utoipa::path(post, path = "/v1/admin/pause", tag = "admin", security(("adminToken" = [])),
    responses((status = 200, description = "The gateway", body = Health)))]
pub(super) async fn pause(api: Shared, _: Operator) -> Result<Json<Health>, Fault> {
    api.gateway.admin.set_paused(true).await?;
    Ok(Json(api.gateway.monitor.health().await))
}

/// End a pause.
#[utoipa::path(post, path = "/v1/admin/resume", tag = "admin", security(("adminToken" = [])),
    responses((status = 200, description = "The gateway", body = Health)))]
pub(super) async fn resume(api: Shared, _: Operator) -> Result<Json<Health>, Fault> {
    api.gateway.admin.set_paused(false).await?;
    Ok(Json(api.gateway.monitor.health().await))
}

/// Open a tab.
#[utoipa::path(post, path = "/v1/admin/tabs", tag = "admin", security(("adminToken" = [])),
    request_body = OpenTab, responses((status = 200, description = "The tab and its token", body = Issued)))]
pub(super) async fn open(api: Shared, _: Operator, Object(asked): Object<OpenTab>) -> Result<Json<Issued>, Fault> {
    api.gateway.admin.open_tab(asked).await.map(Json)
}

/// Change a tab's terms.
#[utoipa::path(patch, path = "/v1/admin/tabs/{tab}", tag = "admin", security(("adminToken" = [])), params(TabId),
    request_body = TermsChange, responses((status = 200, description = "The tab", body = Tab)))]
pub(super) async fn set(api: Shared, _: Operator, tab: TabId, terms: Object<TermsChange>) -> Result<Json<Tab>, Fault> {
    api.gateway.admin.set_terms(tab.0, terms.0).await.map(Json)
}

/// Stop a tab from spending.
#[utoipa::path(post, path = "/v1/admin/tabs/{tab}/freeze", tag = "admin", security(("adminToken" = [])), params(TabId),
    responses((status = 200, description = "The tab", body = Tab)))]
pub(super) async fn freeze(api: Shared, _: Operator, TabId(tab): TabId) -> Result<Json<Tab>, Fault> {
    api.gateway.admin.set_frozen(tab, true).await.map(Json)
}

/// Let a tab spend again.
#[utoipa::path(post, path = "/v1/admin/tabs/{tab}/unfreeze", tag = "admin", security(("adminToken" = [])), params(TabId),
    responses((status = 200, description = "The tab", body = Tab)))]
pub(super) async fn unfreeze(api: Shared, _: Operator, TabId(tab): TabId) -> Result<Json<Tab>, Fault> {
    api.gateway.admin.set_frozen(tab, false).await.map(Json)
}

/// Replace a tab's bearer token.
#[utoipa::path(post, path = "/v1/admin/tabs/{tab}/token", tag = "admin", security(("adminToken" = [])), params(TabId),
    responses((status = 200, description = "The tab and its new token", body = Issued)))]
pub(super) async fn token(api: Shared, _: Operator, TabId(tab): TabId) -> Result<Json<Issued>, Fault> {
    api.gateway.admin.rotate_token(tab).await.map(Json)
}

/// Set, remove or list a tab's earn routes.
#[utoipa::path(post, path = "/v1/admin/tabs/{tab}/routes", tag = "admin", security(("adminToken" = [])), params(TabId),
    request_body = RoutesChange, responses((status = 200, description = "The routes and the secret", body = Routes)))]
pub(super) async fn routes(
    api: Shared,
    _: Operator,
    tab: TabId,
    to: Object<RoutesChange>,
) -> Result<Json<Routes>, Fault> {
    api.gateway.admin.change_routes(tab.0, to.0).await.map(Json)
}
