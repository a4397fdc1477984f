//! The API's description, generated from its handlers and types.

use std::sync::LazyLock;

use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tab_core::words::Role;
use utoipa::OpenApi;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ObjectBuilder, Type};

use super::{admin, earn, events, metrics, operators, pay, purchases, reads, spend, team};
use crate::Code;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Tab gateway",
        description = "Pays x402 sellers for agents that hold no key, and keeps books that others can check. \
            Any route can answer with an ApiError.\n\n\
            Send a token as `Authorization: Bearer TOKEN`. An amount is a string of USDC, like `\"0.050000\"`, a time is \
            `\"seconds.nanos\"`, and a rate is in basis points. Lists take `limit` (100, at most 1,000), `order` and \
            `after`, and their `Link` header has the next page."
    ),
    paths(
        spend::spend,
        spend::quote,
        pay::pay,
        purchases::find,
        reads::health,
        reads::tabs,
        reads::state,
        reads::holds,
        reads::entries,
        reads::counterparties,
        reads::funding,
        reads::ceiling,
        reads::ceiling_inputs,
        reads::settlements,
        purchases::purchases,
        purchases::report,
        purchases::all_purchases,
        team::keys,
        team::own_approval,
        operators::whoami,
        events::events,
        earn::earn,
        admin::pause,
        admin::resume,
        admin::open,
        admin::set,
        admin::freeze,
        admin::unfreeze,
        admin::token,
        admin::routes,
        admin::books,
        admin::lost,
        admin::book_lost,
        team::add_key,
        team::set_key,
        team::revoke_key,
        team::approvals,
        team::approval,
        team::approve,
        team::deny,
        operators::operators,
        operators::add_operator,
        operators::revoke_operator,
        operators::actions,
        metrics::metrics,
    )
)]
struct Description;

/// The OpenAPI document that `/openapi.json` serves.
pub fn description() -> utoipa::openapi::OpenApi {
    let mut description = Description::openapi();
    for name in ["tabToken", "adminToken"] {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        description.components.get_or_insert_default().add_security_scheme(name, bearer);
    }
    description.components.get_or_insert_default().schemas.insert("ErrorCode".to_owned(), error_codes().into());
    for (path, item) in &mut description.paths.paths {
        let role = if path.starts_with("/v1/admin/approvals/") { Role::Approve } else { Role::Admin };
        for (operation, role) in [(&mut item.get, Role::Read), (&mut item.post, role), (&mut item.patch, role)] {
            if let Some(operation) = operation.as_mut().filter(|operation| is_for_operators(operation)) {
                operation.extensions = Some([("x-role", json!(role))].into_iter().collect());
            }
        }
    }
    description
}

/// Each of these says in `x-role` the least role that may call it.
fn is_for_operators(operation: &Operation) -> bool {
    operation.tags.iter().flatten().any(|tag| tag == "admin")
}

fn error_codes() -> ObjectBuilder {
    let rows = Code::ALL
        .iter()
        .map(|(code, meaning)| json!({"code": code, "status": code.status().as_u16(), "meaning": meaning}));
    ObjectBuilder::new()
        .schema_type(Type::String)
        .description(Some("The `code` of an ApiError. Later versions may add more."))
        .enum_values(Some(Code::ALL.iter().map(|(code, _)| json!(code))))
        .extensions(Some([("x-codes", Value::from_iter(rows))].into_iter().collect()))
}

/// It is written once, since anybody can ask for it and it is large.
pub(super) async fn document() -> impl IntoResponse {
    static JSON: LazyLock<String> = LazyLock::new(|| description().to_json().unwrap_or_default());
    ([(CONTENT_TYPE, "application/json")], JSON.as_str())
}
