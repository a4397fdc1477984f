//! The way from a gateway to anything outside it: each call takes time there and back, and the gateway may die on it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tab_core::AccountId;
use tab_core::host::{BoxFuture, within};
use tab_gateway::seller::Upstream;
use tab_hedera::{Method, NodeError, Nodes};
use tab_localnet::Localnet;
use tab_x402::{Request, Response, Transport, TransportError};
use url::Url;

use crate::executor::Process;
use crate::outside::Base;
use crate::{Fault, Machine};

/// How long a gateway waits for a seller, an agent or a facilitator.
pub(crate) const SITE_TIMEOUT: Duration = Duration::from_secs(20);

/// Whether a call changes anything at its far end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    Writes,
}

/// `T`, as one gateway process reaches it.
pub(crate) struct Link<T: ?Sized> {
    machine: Arc<Machine>,
    pub(crate) from: Process,
    pub(crate) to: Arc<T>,
}

impl<T: ?Sized> Link<T> {
    pub(crate) fn new(machine: &Arc<Machine>, from: &Process, to: Arc<T>) -> Arc<Self> {
        Arc::new(Self { machine: Arc::clone(machine), from: from.clone(), to })
    }

    pub(crate) async fn cross<R>(&self, effect: Effect, call: impl Future<Output = R>) -> R {
        self.travel(effect).await;
        let reply = call.await;
        self.travel(effect).await;
        reply
    }

    async fn travel(&self, effect: Effect) {
        let world = &self.from.world;
        if effect == Effect::Writes && world.strikes(Fault::CrashAtWrite) {
            self.from.kill();
        } else if effect == Effect::Writes && world.strikes(Fault::StallAtWrite) {
            self.from.stall(world.millis(3000..=25_000));
        } else if effect == Effect::Writes && world.strikes(Fault::ClockJumpAtWrite) {
            self.machine.jump();
        }
        world.wait(if world.strikes(Fault::SlowCall) { 500..=6000 } else { 1..=4 }).await;
    }
}

impl Nodes for Link<Localnet> {
    fn accounts(&self) -> Vec<AccountId> {
        self.to.accounts()
    }

    fn call(&self, node: AccountId, method: Method, request: Bytes) -> BoxFuture<'_, Result<Bytes, NodeError>> {
        let effect = if method == Method::Receipt { Effect::Reads } else { Effect::Writes };
        Box::pin(self.cross(effect, async move {
            if effect == Effect::Writes && self.from.world.strikes(Fault::RequestRepeated) {
                drop(self.to.call(node, method, request.clone()).await);
            }
            self.to.call(node, method, request).await
        }))
    }
}

impl Transport for Link<Localnet> {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(self.cross(Effect::Reads, async { self.to.send(request).await }))
    }
}

impl Transport for Link<Base> {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(self.cross(Effect::Reads, async { self.to.send(request).await }))
    }
}

/// A site goes on with a request, though the gateway that sent it dies or gives up.
impl Transport for Link<dyn Transport> {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        let (world, site) = (&self.from.world, Arc::clone(&self.to));
        Box::pin(self.cross(Effect::Writes, async move {
            let reply = within(world, SITE_TIMEOUT, world.spawn(async move { site.send(request).await })).await;
            reply.flatten().unwrap_or_else(|| Err(TransportError::NoReply("timed out".to_owned())))
        }))
    }
}

#[async_trait]
impl Upstream for Link<dyn Transport> {
    async fn is_listening(&self, _: &Url) -> bool {
        self.cross(Effect::Reads, async { !self.from.world.strikes(Fault::AgentFails) }).await
    }
}
