//! Accepting connections, and stopping cleanly.

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tab_core::host::BoxFuture;
use tokio::net::TcpListener;

use super::events::Feed;
use super::{Access, Api, router};
use crate::Gateway;

type Work = BoxFuture<'static, ()>;

/// Serves the API until `stop`, then lets the requests in flight finish and hands the jobs to another instance.
pub async fn serve(
    gateway: Arc<Gateway>,
    access: Access,
    listener: TcpListener,
    stop: impl Future<Output = ()> + Send + 'static,
) {
    boxed(gateway, access, listener, Box::pin(stop)).await;
}

/// With this the server is compiled once, and not again for each caller.
fn boxed(gateway: Arc<Gateway>, access: Access, listener: TcpListener, stop: Work) -> Work {
    Box::pin(run(gateway, access, listener, stop))
}

async fn run(gateway: Arc<Gateway>, access: Access, listener: TcpListener, mut stop: Work) {
    let api = Arc::new(Api { feed: Feed::start(Arc::clone(&gateway)), gateway: Arc::clone(&gateway), access });
    let service = TowerToHyperService::new(router(Arc::clone(&api)));
    let mut connections = http1::Builder::new();
    connections.timer(TokioTimer::new()).header_read_timeout(gateway.limits().request_timeout);

    let open = GracefulShutdown::new();
    loop {
        tokio::select! {
            () = &mut stop => break,
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => {
                    drop(socket.set_nodelay(true));
                    tokio::spawn(open.watch(connections.serve_connection(TokioIo::new(socket), service.clone())));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            },
        }
    }
    drop(listener);
    api.feed.close();
    tracing::info!("stopping, once the requests in flight have finished");
    let finish = async {
        open.shutdown().await;
        gateway.drain().await;
    };
    if gateway.within(gateway.limits().shutdown_timeout, finish).await.is_none() {
        tracing::warn!("requests are still in flight; the ledger will decide their payments");
    }
    gateway.stop().await;
}
