//! The routes about what is bought: the purchase log, its sums, and the search. They always need a token.

use axum::Json;
use axum::response::Response;
use http::{HeaderMap, Uri};
use serde::Deserialize;
use tab_client::{Found, Order, Paging, Purchase, PurchaseFilter};
use tab_core::{TabId, Usdc};
use utoipa::IntoParams;

use super::Shared;
use super::access::{Operator, Private, Sight, Who, bearer};
use super::extract::{InPath, Query};
use super::reads::paged;
use crate::report::{Report, ReportQuery};
use crate::{Code, Fault};

/// A tab's payments and refusals, with what each was for.
#[utoipa::path(get, path = "/v1/tabs/{tab}/purchases", tag = "read", security(("tabToken" = []), ("adminToken" = [])), params(InPath, Paging, PurchaseFilter), responses(
    (status = 200, description = "A page", body = [Purchase]),
))]
pub(super) async fn purchases(
    api: Shared,
    uri: Uri,
    Private(tab, sight): Private,
    paging: Query<Paging>,
    Query(mut filter): Query<PurchaseFilter>,
) -> Result<Response, Fault> {
    filter.key = sight.key().map(|own| own.to_string()).or(filter.key);
    Ok(paged(&uri, api.gateway.reader.purchases(Some(tab), filter, &paging.0).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct OfTab {
    /// Only this tab's.
    tab: Option<TabId>,
}

/// The payments and refusals of every tab, the newest first. For more, follow the `Link` header.
#[utoipa::path(get, path = "/v1/purchases", tag = "admin", security(("adminToken" = [])), params(OfTab, Paging, PurchaseFilter), responses(
    (status = 200, description = "A page", body = [Purchase]),
))]
pub(super) async fn all_purchases(
    api: Shared,
    _: Operator,
    uri: Uri,
    Query(OfTab { tab }): Query<OfTab>,
    Query(mut paging): Query<Paging>,
    filter: Query<PurchaseFilter>,
) -> Result<Response, Fault> {
    paging.order.get_or_insert(Order::Desc);
    Ok(paged(&uri, api.gateway.reader.purchases(tab, filter.0, &paging).await?))
}

/// What was spent, by tab, key, seller, model, note or day, with each float's statement.
///
/// A tab or a key gets its own. An operator gets all tabs, and the statements.
#[utoipa::path(get, path = "/v1/report", tag = "read", security(("tabToken" = []), ("adminToken" = [])), params(ReportQuery), responses(
    (status = 200, description = "The report", body = Report),
))]
pub(super) async fn report(
    api: Shared,
    headers: HeaderMap,
    Query(mut query): Query<ReportQuery>,
) -> Result<Json<Report>, Fault> {
    let who = Who::of(bearer(&headers), &api).await?;
    if let Who::Agent(own, _) = who {
        query.tab.get_or_insert(own);
    }
    let sight = Sight::of(who, &headers, &api, query.tab).needed(&headers, &api, query.tab)?;
    query.key = sight.key().map(|own| own.to_string()).or(query.key);
    api.gateway.reporter.report(query).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Search {
    /// What to look for, in up to 200 characters. They are sent to the discovery service.
    words: String,
    /// The highest price, in USDC.
    max: Option<String>,
}

/// Search the discovery service, and say of each result whether the tab could pay it now.
#[utoipa::path(get, path = "/v1/tabs/{tab}/find", tag = "spend", security(("tabToken" = []), ("adminToken" = [])), params(InPath, Search), responses(
    (status = 200, description = "Up to 20 results", body = [Found]),
))]
pub(super) async fn find(
    api: Shared,
    Private(tab, sight): Private,
    Query(Search { words, max }): Query<Search>,
) -> Result<Json<Vec<Found>>, Fault> {
    let max = max
        .as_deref()
        .map(Usdc::parse_typed)
        .transpose()
        .map_err(|error| Code::BadRequest.because(format!("max: {error}")))?;
    api.gateway.spender.find(tab, sight.key(), &words, max).await.map(Json)
}
