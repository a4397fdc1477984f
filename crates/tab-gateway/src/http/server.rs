//! Accepting connections, and stopping cleanly.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tab_core::host::BoxFuture;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::connection::Connections;
use super::events::Feed;
use super::seats::Seats;
use super::socket::Socket;
use super::{Access, Api, router};
use crate::setup::SetupError;
use crate::{Gateway, Limits};

type Work<T> = BoxFuture<'static, T>;
type Successor = Work<Result<Arc<Gateway>, SetupError>>;

/// Serves the API until `stop`, then lets the requests in flight finish and hands the jobs to another instance.
pub async fn serve(
    gateway: Arc<Gateway>,
    access: Access,
    listener: TcpListener,
    stop: impl Future<Output = ()> + Send + 'static,
) {
    drop(serve_until_replaced(gateway, pending(), access, listener, stop).await);
}

/// The same, from `standby` until `successor` is there. It stops with the error of a successor that cannot start.
///
/// The two must share their store, since only the one that serves last is stopped.
pub async fn serve_until_replaced(
    standby: Arc<Gateway>,
    successor: impl Future<Output = Result<Arc<Gateway>, SetupError>> + Send + 'static,
    access: Access,
    listener: TcpListener,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Result<(), SetupError> {
    boxed(standby, Box::pin(successor), access, listener, Box::pin(stop)).await
}

/// With this the server is compiled once, and not again for each caller.
fn boxed(
    gateway: Arc<Gateway>,
    successor: Successor,
    access: Access,
    listener: TcpListener,
    stop: Work<()>,
) -> Work<Result<(), SetupError>> {
    Box::pin(run(gateway, successor, access, listener, stop))
}

fn api_of(gateway: Arc<Gateway>, access: &Access) -> Arc<Api> {
    let access = Access { admin_token: access.admin_token.clone(), ..*access };
    Arc::new(Api { feed: Feed::start(Arc::clone(&gateway)), gateway, access })
}

async fn run(
    gateway: Arc<Gateway>,
    successor: Successor,
    access: Access,
    listener: TcpListener,
    stop: Work<()>,
) -> Result<(), SetupError> {
    let (limits, mut api) = (gateway.settings.limits.clone(), api_of(gateway, &access));
    let (routes, stopping) = (watch::Sender::new(router(Arc::clone(&api))), watch::Sender::new(false));
    let connections = Connections::new(&limits, routes.subscribe(), stopping.subscribe());
    let seats = Seats::new(limits.connections as usize);
    let replacing = async {
        let standby = std::mem::replace(&mut api, api_of(successor.await?, &access));
        drop(routes.send_replace(router(Arc::clone(&api))));
        standby.feed.close();
        pending().await
    };
    let ended = tokio::select! {
        () = stop => Ok(()),
        failed = replacing => failed,
        never = accept(listener, &seats, &connections, &limits) => match never {},
    };

    api.feed.close();
    stopping.send_replace(true);
    tracing::info!("stopping, once the requests in flight have finished");
    let finish = async {
        seats.emptied().await;
        api.gateway.drain().await;
    };
    if api.gateway.jobs.host.within(limits.shutdown_timeout, finish).await.is_none() {
        tracing::warn!("requests are still in flight; the ledger will decide their payments");
    }
    api.gateway.stop().await;
    ended
}

/// While every seat is at work, new callers wait in the kernel's queue.
async fn accept(listener: TcpListener, seats: &Arc<Seats>, connections: &Connections, limits: &Limits) -> Infallible {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let seat = seats.take().await;
                tokio::spawn(connections.clone().serve(Socket::new(stream, Arc::clone(&seat), limits), seat));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
}
