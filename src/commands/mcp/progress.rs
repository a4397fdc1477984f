//! Telling a client that a call is still running. Many give up after a minute of silence, and a seller may take five.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;

const EVERY: Duration = Duration::from_secs(5);

/// Runs `call`, and meanwhile reports the seconds gone by to a client that asked for progress.
pub async fn reporting<T>(context: &RequestContext<RoleServer>, call: impl Future<Output = T>) -> T {
    let Some(token) = context.meta.get_progress_token() else { return call.await };
    let mut call = std::pin::pin!(call);
    let mut waited = Duration::ZERO;
    loop {
        if let Ok(result) = tokio::time::timeout(EVERY, &mut call).await {
            return result;
        }
        waited += EVERY;
        // A client that has gone cancels the call.
        drop(context.peer.notify_progress(ProgressNotificationParam::new(token.clone(), waited.as_secs_f64())).await);
    }
}
