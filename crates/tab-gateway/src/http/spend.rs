//! `POST /v1/spend` and `POST /v1/quote`.

use axum::Json;
use tab_client::{ApiError, Quote, SpendReply, SpendRequest};

use super::Shared;
use super::extract::Object;
use crate::{Caller, Fault};

/// Make a request of a seller, and pay if it asks and the tab's rules allow.
#[utoipa::path(post, path = "/v1/spend", tag = "spend", security(("tabToken" = [])), request_body = SpendRequest, responses(
    (status = 200, description = "Paid, free or refused", body = SpendReply),
    (status = "default", description = "A fault. Only after OUTCOME_UNKNOWN may money have moved.", body = ApiError),
))]
pub(super) async fn spend(
    api: Shared,
    caller: Caller,
    Object(request): Object<SpendRequest>,
) -> Result<Json<SpendReply>, Fault> {
    api.gateway.spend(request, caller).await.map(Json)
}

/// Ask a seller's price and apply the rules, reserving and publishing nothing.
#[utoipa::path(post, path = "/v1/quote", tag = "spend", security(("tabToken" = [])), request_body = SpendRequest, responses(
    (status = 200, description = "The price, and whether a spend would pass", body = Quote),
    (status = "default", description = "A fault", body = ApiError),
))]
pub(super) async fn quote(
    api: Shared,
    caller: Caller,
    Object(request): Object<SpendRequest>,
) -> Result<Json<Quote>, Fault> {
    api.gateway.quote(request, caller).await.map(Json)
}
