//! The API's description is true about who may call each route.

use reqwest::Method;
use serde_json::{Value, json};

use crate::rig::World;

#[tokio::test]
async fn each_route_takes_the_tokens_and_the_roles_that_it_says() {
    let (world, roles) = (World::new("").await, ["read", "approve", "admin"]);
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let mut tokens = Vec::new();
    for role in roles {
        let added = server.admin(Method::POST, "/operators", json!({"name": format!("a-{role}"), "role": role})).await;
        tokens.push(added["token"].as_str().unwrap().to_owned());
    }
    let (mut needed, api) = (Vec::new(), server.get("/openapi.json").await);
    for (path, methods) in api["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let path = path.replace("{tab}", &agent.tab.to_string()).replace("{url}", &world.shop.feed(1));
            let status = async |token: &str| {
                let request = server.http.request(method.to_uppercase().parse().unwrap(), server.url.clone() + &path);
                let request = if token.is_empty() { request } else { request.bearer_auth(token) };
                request.json(&json!({})).send().await.unwrap().status()
            };
            let is_open = operation["security"].as_array().is_none_or(|ways| ways.contains(&json!({})));
            assert_eq!(status("").await != 401, is_open, "{method} {path}");
            if let Value::String(role) = &operation["x-role"] {
                let least = roles.iter().position(|one| one == role).unwrap();
                for (place, token) in tokens.iter().enumerate() {
                    assert_eq!(status(token).await == 403, place < least, "{method} {path} as {}", roles[place]);
                }
                needed.push(role.as_str());
            }
        }
    }
    assert!(roles.iter().all(|role| needed.contains(role)), "{needed:?}");
}
