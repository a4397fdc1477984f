//! The read routes. They need a token only where the books are never published.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, LINK};
use http::{HeaderMap, StatusCode, Uri};
use serde::{Deserialize, Serialize};
use tab_client::v2::{Entry, Health, Tab, Tabs};
use tab_client::{Ceiling, Counterparty, EntryKind, Funding, Hold, Page, Paging, Settlement};
use url::form_urlencoded;
use utoipa::IntoParams;

use super::Shared;
use super::access::{Readable, Sight};
use super::extract::{InPath, Query};
use crate::Fault;

/// The rows, with a `Link` to the next page that repeats the rest of the query.
pub(super) fn paged<T: Serialize>(uri: &Uri, Page { rows, next }: Page<T>) -> Response {
    let link = next.and_then(|next| next.after).map(|after| {
        let others =
            form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).filter(|(key, _)| key != "after");
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(others).append_pair("after", &after).finish();
        [(LINK, format!("<{}?{query}>; rel=\"next\"", uri.path()))]
    });
    (link, Json(rows)).into_response()
}

fn hide_private(tab: &mut Tab) {
    (tab.name, tab.hosts, tab.alert_at) = (None, Vec::new(), None);
}

/// Whether the gateway can book a spend, and where it publishes its books.
///
/// With private books `topics`, `floatAccount` and `mirrorUrl` are null. A paused gateway answers 200, with `paused`.
#[utoipa::path(get, path = "/health", tag = "read", responses(
    (status = 200, description = "It can", body = Health),
    (status = 503, description = "It cannot", body = Health),
))]
pub(super) async fn health(api: Shared) -> (StatusCode, Json<Health>) {
    let health = api.gateway.monitor.health().await;
    (if health.ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(health))
}

/// The gateway's tabs, and the house's exposure.
#[utoipa::path(get, path = "/v1/tabs", tag = "read", security((), ("adminToken" = [])), params(Paging), responses(
    (status = 200, description = "A page", body = Tabs),
))]
pub(super) async fn tabs(api: Shared, uri: Uri, headers: HeaderMap, paging: Query<Paging>) -> Result<Response, Fault> {
    let sight = Sight::for_reading(&headers, &api, None).await?;
    let mut page = api.gateway.reader.tabs(&paging.0).await?;
    if let Sight::Nothing = sight {
        page.rows.tabs.iter_mut().for_each(hide_private);
    }
    Ok(paged(&uri, page))
}

/// Where a tab stands.
///
/// Its balance, holds, `available`, ceiling, caps and terms. A token adds its `name` and `hosts`, and a key's that
/// `key`.
#[utoipa::path(get, path = "/v1/tabs/{tab}", tag = "read", security((), ("tabToken" = []), ("adminToken" = [])), params(InPath), responses(
    (status = 200, description = "The tab", body = Tab),
))]
pub(super) async fn state(api: Shared, Readable(tab, sight): Readable) -> Result<Json<Tab>, Fault> {
    let mut state = api.gateway.reader.state(tab).await?;
    match sight {
        Sight::Nothing => hide_private(&mut state),
        Sight::Key(own) => state.key = Some(api.gateway.team.show(*own)),
        Sight::All => {}
    }
    Ok(Json(state))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Filter {
    /// Only receipts of this kind.
    kind: Option<EntryKind>,
    /// Only those with this text, in an id, counterparty, amount or rule. One request looks at 50,000 messages.
    q: Option<String>,
}

/// A tab's holds, debits, credits, refusals and repairs.
///
/// `at` is consensus time, and is null until the mirror shows the message. In private books `at` and `seq` stay null.
/// Under `"after"` they are those of the entry's `frame`, which others share. With `q`, even an empty page can have a
/// `Link`.
#[utoipa::path(get, path = "/v1/tabs/{tab}/entries", tag = "read", security((), ("tabToken" = []), ("adminToken" = [])), params(InPath, Paging, Filter), responses(
    (status = 200, description = "A page", body = [Entry]),
))]
pub(super) async fn entries(
    api: Shared,
    uri: Uri,
    Readable(tab, _): Readable,
    Query(paging): Query<Paging>,
    Query(Filter { kind, q }): Query<Filter>,
) -> Result<Response, Fault> {
    Ok(paged(&uri, api.gateway.reader.entries(tab, (kind, q.as_deref()), &paging).await?))
}

/// A tab's ceiling, its inputs and its history.
///
/// It has the inputs' hash, the last 100 changes, and what the next tier needs.
#[utoipa::path(get, path = "/v1/tabs/{tab}/ceiling", tag = "read", security((), ("tabToken" = []), ("adminToken" = [])), params(InPath), responses(
    (status = 200, description = "The ceiling", body = Ceiling),
))]
pub(super) async fn ceiling(api: Shared, Readable(tab, _): Readable) -> Result<Json<Ceiling>, Fault> {
    api.gateway.reader.ceiling(tab).await.map(Json)
}

/// The very bytes whose SHA-256 is the ceiling's hash.
#[utoipa::path(get, path = "/v1/tabs/{tab}/ceiling/inputs", tag = "read", security((), ("tabToken" = []), ("adminToken" = [])), params(InPath), responses(
    (status = 200, description = "The inputs as they are published, in RFC 8785 form", body = Object),
))]
pub(super) async fn ceiling_inputs(api: Shared, Readable(tab, _): Readable) -> Result<impl IntoResponse, Fault> {
    Ok(([(CONTENT_TYPE, "application/json")], api.gateway.reader.ceiling_inputs(tab).await?))
}

/// A route that gives a page of what the reader's method of the same name lists.
macro_rules! lists {
    ($($name:ident: $row:ident, $path:literal, $summary:literal;)+) => {$(
        #[utoipa::path(get, path = $path, summary = $summary, tag = "read", security((), ("tabToken" = []), ("adminToken" = [])), params(InPath, Paging), responses(
            (status = 200, description = "A page", body = [$row]),
        ))]
        pub(super) async fn $name(api: Shared, uri: Uri, tab: Readable, paging: Query<Paging>) -> Result<Response, Fault> {
            Ok(paged(&uri, api.gateway.reader.$name(tab.0, &paging.0).await?))
        }
    )+};
}

lists! {
    holds: Hold, "/v1/tabs/{tab}/holds", "A tab's holds.";
    counterparties: Counterparty, "/v1/tabs/{tab}/counterparties", "A tab's payers, and what their revenue counts for.";
    funding: Funding, "/v1/tabs/{tab}/funding", "Who funded the tab, its counterparties and their ancestors.";
    settlements: Settlement, "/v1/tabs/{tab}/settlements", "A tab's settlements.";
}
