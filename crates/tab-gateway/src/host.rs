//! Time, chance and tasks, as every part uses them.

use std::sync::Arc;
use std::time::Duration;

use tab_core::Timestamp;
use tab_core::host::{BoxFuture, Clock, Entropy};
use tokio::sync::{oneshot, watch};

use crate::{Code, Fault};

/// Runs work that outlives its caller.
pub trait Spawner: Send + Sync {
    fn spawn(&self, work: BoxFuture<'static, ()>);
}

#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) entropy: Arc<dyn Entropy>,
    pub(crate) spawner: Arc<dyn Spawner>,
    /// Each piece of work that a stop waits for holds a receiver of this.
    pub(crate) working: watch::Sender<()>,
}

impl Host {
    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(crate) async fn sleep(&self, duration: Duration) {
        self.clock.sleep(duration).await;
    }

    pub(crate) async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        tab_core::host::within(&*self.clock, limit, work).await
    }

    /// Asks until there is an answer or `limit` has passed, pausing a little longer each time.
    pub(crate) async fn poll<T, F>(&self, limit: Duration, mut ask: impl FnMut() -> F) -> Option<T>
    where
        F: Future<Output = Option<T>>,
    {
        let asking = async {
            let mut pause = Duration::from_millis(20);
            loop {
                if let Some(answer) = ask().await {
                    return answer;
                }
                self.sleep(pause).await;
                pause = (pause * 2).min(Duration::from_secs(1));
            }
        };
        self.within(limit, asking).await
    }

    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawner.spawn(Box::pin(work));
    }

    /// Starts work that moves money. It runs to its end, even if its result is not awaited.
    pub(crate) fn detach<T, F>(&self, work: F) -> impl Future<Output = Result<T, Fault>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let ((done, result), working) = (oneshot::channel(), self.working.subscribe());
        self.spawn(async move {
            drop(done.send(work.await));
            drop(working);
        });
        let stopped = |_| Code::OutcomeUnknown.because("the gateway stopped before it finished; repeat the request");
        async move { result.await.map_err(stopped)? }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.working.is_closed()
    }
}
