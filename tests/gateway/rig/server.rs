//! One `tab serve` process, and its API.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};
use tab_core::AccountId;
use tab_hedera::Signer;

use super::{Running, World, eventually, http_client, tab};

/// Dropping it kills the process.
pub struct Server {
    pub url: String,
    pub admin_token: String,
    pub http: reqwest::Client,
    process: Running,
}

/// An open tab.
#[derive(Clone)]
pub struct Agent {
    pub tab: AccountId,
    pub token: String,
    /// The owner of its payout account.
    pub owner: Signer,
}

impl Server {
    pub(super) async fn start(world: &World) -> Self {
        Self::start_in(world.dir.path(), tab()).await
    }

    /// Serves the config in `dir`. `command` is `tab`, with any variables that it should see.
    pub async fn start_in(dir: &Path, mut command: Command) -> Self {
        command.args(["serve", "--log-format=json"]).current_dir(dir);
        let mut process = Running::start(command);
        let serving: Value = serde_json::from_str(&process.line_with(r#""serving""#).await).unwrap();
        let admin_token = std::fs::read_to_string(dir.join("admin.token")).unwrap().trim().to_owned();
        Self { url: serving["url"].as_str().unwrap().to_owned(), admin_token, http: http_client(), process }
    }

    /// What it has logged so far. A line that is not JSON is null.
    pub fn log(&self) -> Vec<Value> {
        self.lines().iter().map(|line| serde_json::from_str(line).unwrap_or_default()).collect()
    }

    /// The value of a series, named with its labels as `/metrics` writes it.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        let reply = self.http.get(format!("{}/metrics", self.url)).bearer_auth(&self.admin_token).send().await.unwrap();
        let text = reply.error_for_status().unwrap().text().await.unwrap();
        text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// The status and the JSON of a reply, or `None` if there was none.
    pub async fn try_call(&self, method: Method, path: &str, token: &str, body: &Value) -> Option<(u16, Value)> {
        let request = self.http.request(method, format!("{}{path}", self.url)).bearer_auth(token).json(body);
        let reply = request.send().await.ok()?;
        Some((reply.status().as_u16(), reply.json().await.ok()?))
    }

    pub async fn post(&self, path: &str, token: &str, body: &Value) -> (u16, Value) {
        self.try_call(Method::POST, path, token, body).await.unwrap()
    }

    pub async fn get(&self, path: &str) -> Value {
        let reply = self.http.get(format!("{}{path}", self.url)).send().await.unwrap();
        let (status, body) = (reply.status(), reply.json().await.unwrap());
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    /// An operator's request, which must succeed.
    pub async fn admin(&self, method: Method, path: &str, body: Value) -> Value {
        let (status, reply) =
            self.try_call(method, &format!("/v1/admin{path}"), &self.admin_token, &body).await.unwrap();
        assert_eq!(status, 200, "{path}: {reply}");
        reply
    }

    /// Opens a tab on a new account, with the world's shop on its allowlist unless `terms` has a list.
    pub async fn open(&self, world: &World, mut terms: Value) -> Agent {
        terms.as_object_mut().unwrap().entry("allow").or_insert(json!([world.shop.account]));
        self.open_for(world.account("0").await, terms).await
    }

    pub async fn open_for(&self, owner: Signer, terms: Value) -> Agent {
        let issued = self.admin(Method::POST, "/tabs", json!({"tab": owner.account, "terms": terms})).await;
        Agent { tab: owner.account, token: issued["token"].as_str().unwrap().to_owned(), owner }
    }

    /// `request` is a spend without its `tab`, or only a URL. `None` means that the gateway did not answer.
    pub async fn try_spend(&self, agent: &Agent, request: impl Into<Value>) -> Option<(u16, Value)> {
        let mut request = match request.into() {
            Value::String(url) => json!({"url": url}),
            request => request,
        };
        request["tab"] = json!(agent.tab);
        self.try_call(Method::POST, "/v1/spend", &agent.token, &request).await
    }

    /// A spend that must be answered with 200.
    pub async fn spend(&self, agent: &Agent, request: impl Into<Value>) -> Value {
        let (status, reply) = self.try_spend(agent, request).await.unwrap();
        assert_eq!(status, 200, "{reply}");
        reply
    }

    /// The tab itself for an empty `route`, or else such as `/ceiling`.
    pub async fn read(&self, agent: &Agent, route: &str) -> Value {
        self.get(&format!("/v1/tabs/{}{route}", agent.tab)).await
    }

    /// Up to 1,000 rows, the oldest first. `route` may have a query.
    pub async fn rows(&self, agent: &Agent, route: &str) -> Vec<Value> {
        let joint = if route.contains('?') { '&' } else { '?' };
        self.read(agent, &format!("{route}{joint}order=asc&limit=1000")).await.as_array().unwrap().clone()
    }

    /// Waits until the tab shows this value.
    pub async fn until(&self, agent: &Agent, key: &str, value: impl Into<Value>) {
        let value = value.into();
        eventually(&format!("{key} to be {value}"), async || (self.read(agent, "").await[key] == value).then_some(()))
            .await;
    }
}

impl Deref for Server {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.process
    }
}
