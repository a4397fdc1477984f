//! The thread that holds a store's connection.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tab_core::Usdc;
use tab_core::host::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use crate::background;

const DEADLINE: Duration = Duration::from_secs(5);
/// A query is never sent twice, since it may have been carried out. So a connection goes before it can grow stale.
const LONGEST_IDLE: Duration = Duration::from_secs(2);

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;
/// `None` if the agent has no budget there.
pub(super) type Answer = Result<Option<Outcome>, Failure>;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Sum,
    Reserve,
    Release,
}

pub(super) struct Query {
    pub(super) action: Action,
    pub(super) agent: String,
    pub(super) amount: Usdc,
    pub(super) window_ms: i64,
    pub(super) cap: Usdc,
    pub(super) creates: bool,
}

pub(super) struct Outcome {
    /// What the window held before the query.
    pub(super) spent: Usdc,
    pub(super) changed: bool,
}

impl Action {
    /// Its name in the servers' scripts.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Reserve => "reserve",
            Self::Release => "release",
        }
    }
}

pub(super) trait Server: Send + Sync + 'static {
    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>, Failure>>;
}

pub(super) trait Connection: Send {
    fn run<'a>(&'a mut self, query: &'a Query) -> BoxFuture<'a, Answer>;
}

struct Job {
    query: Query,
    deadline: Instant,
    reply: oneshot::Sender<Answer>,
}

/// Its thread starts with the first query, and ends when it is dropped.
pub(super) struct Worker {
    server: Arc<dyn Server>,
    jobs: OnceLock<mpsc::UnboundedSender<Job>>,
}

impl Worker {
    pub(super) fn new(server: impl Server) -> Self {
        Self { server: Arc::new(server), jobs: OnceLock::new() }
    }

    pub(super) async fn ask(&self, query: Query) -> Answer {
        let (reply, answer) = oneshot::channel();
        // If the thread is not there the job is dropped, and `answer` says so.
        let _ = self.jobs.get_or_init(|| self.start()).send(Job { query, deadline: Instant::now() + DEADLINE, reply });
        answer.await.map_err(|_| "its thread is not running")?
    }

    fn start(&self) -> mpsc::UnboundedSender<Job> {
        let (server, (jobs, queue)) = (self.server.clone(), mpsc::unbounded_channel());
        let _ = background::spawn("tab-store", || async move { serve(&*server, queue).await });
        jobs
    }
}

async fn serve(server: &dyn Server, mut queue: mpsc::UnboundedReceiver<Job>) {
    let mut kept = None;
    loop {
        let next = match timeout(LONGEST_IDLE, queue.recv()).await {
            Ok(next) => next,
            Err(_) => {
                kept = None;
                queue.recv().await
            }
        };
        let Some(Job { query, deadline, reply }) = next else { return };
        // Only a connection that has just answered is kept.
        let attempt = async {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => server.connect().await?,
            };
            connection.run(&query).await.inspect(|_| kept = Some(connection))
        };
        let answer = if Instant::now() < deadline { timeout_at(deadline, attempt).await.ok() } else { None };
        let _ = reply.send(answer.unwrap_or_else(|| Err("it gave no answer in 5 s".into())));
    }
}
