//! What an operator runs, sets and watches.

mod alerts;
mod cluster;
mod config;
mod controls;
mod dev;

use std::process::Command;

use serde_json::Value;
use tab_core::host::Entropy;
use tab_x402::system::System;

use crate::rig::{Agent, Server};

/// The code of a spend that must be answered with 503.
async fn unavailable(server: &Server, agent: &Agent, request: impl Into<Value>) -> Value {
    let (status, reply) = server.try_spend(agent, request).await.unwrap();
    assert_eq!(status, 503, "{reply}");
    reply["code"].clone()
}

/// A new database on the server that `.ci/servers.sh` starts.
#[derive(Clone)]
struct Postgres {
    name: String,
    /// Without the password.
    url: String,
    password: String,
}

impl Postgres {
    fn new() -> Self {
        let name = format!("gateway_{}", hex::encode(&System.seed()[..8]));
        Self::sql(&format!("CREATE DATABASE {name}"));
        let mut url: url::Url = std::env::var("TAB_TEST_POSTGRES").unwrap().parse().unwrap();
        let password = url.password().unwrap().to_owned();
        url.set_password(None).unwrap();
        url.set_path(&name);
        Self { name, url: url.into(), password }
    }

    fn sql(statement: &str) {
        let server = std::env::var("TAB_TEST_POSTGRES").unwrap();
        let ran = Command::new("psql").args(["-X", "-c", statement, &server]).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
    }

    /// Going down, it ends every connection and takes no new one.
    fn set_up(&self, up: bool) {
        Self::sql(&format!("ALTER DATABASE {} ALLOW_CONNECTIONS {up}", self.name));
        if !up {
            Self::sql(&format!(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{}'",
                self.name
            ));
        }
    }

    async fn serve(&self, dir: &std::path::Path) -> Server {
        let mut command = crate::rig::tab();
        command.env("TAB_DATABASE_PASSWORD", &self.password).env("TAB_LOG_LEVEL", "debug");
        Server::start_in(dir, command).await
    }
}
