//! The spend leg's two ends: agents that order, and sellers that misbehave.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use serde_json::{Value, json};
use tab_client::v2::SpendRequest;
use tab_core::host::{BoxFuture, Clock};
use tab_core::{PaymentId, Timestamp, Usdc};
use tab_evm::Authorization;
use tab_hedera::{Facilitator, Requirements, inspect};
use tab_localnet::{NETWORK, Seller, Teller, USDC};
use tab_x402::wire::{PAYMENT_REQUIRED, PAYMENT_SIGNATURE, decode_base64};
use tab_x402::{Request, Response, Transport};

use super::{Base, Reply, Way, meters, silence, status};
use crate::diary::{Diary, Story};
use crate::{Conduct, Order, Rig, Told, World, lock};

/// Every seller. A URL's query is the number of the order that it is for.
pub(crate) struct Sellers {
    pub(crate) world: World,
    pub(crate) diary: Arc<Mutex<Diary>>,
    pub(crate) teller: Teller,
    pub(crate) facilitator: Arc<Facilitator>,
    pub(crate) base: Option<Arc<Base>>,
    pub(crate) float: tab_core::AccountId,
    /// The life that they ask a payment to have.
    pub(crate) life_seconds: u64,
}

impl Sellers {
    async fn answer(&self, request: Request) -> Option<Reply> {
        let number: usize = request.url.query()?.parse().ok()?;
        let (order, meter) = lock(&self.diary).orders.get(number).map(|story| (story.order, story.meter))?;
        let amount = order.price();
        let header = request.headers.get(PAYMENT_SIGNATURE).and_then(|header| decode_base64(header.as_bytes()).ok());
        let (id, last_moment, settle): (PaymentId, _, BoxFuture<'static, Reply>) = match order.seller.hedera() {
            Some(pay_to) => {
                let (facilitator, max_timeout_seconds) = (Arc::clone(&self.facilitator), self.life_seconds);
                let (fee_payer, honest) =
                    (facilitator.fee_payer(), Seller { facilitator, pay_to, max_timeout_seconds });
                let Some(header) = header else { return Some(honest.send(request).await) };
                let asked = Requirements { network: NETWORK, amount, pay_to, fee_payer, max_timeout_seconds };
                let payment = inspect(&header, &asked).ok()?;
                let settle = Box::pin(async move { honest.send(request).await });
                (payment.id.into(), payment.deadline - Duration::from_millis(11_500), settle)
            }
            None => {
                let Some(header) = header else { return self.challenge_on_base(&request, order, meter.is_some()) };
                let payment = if meter.is_some() { meters::permit(&header) } else { authorization(&header) };
                let payment = payment.filter(|payment| payment.value == amount.micro().unsigned_abs())?;
                let base = self.base.clone()?;
                let settle = Box::pin(async move {
                    match meter {
                        Some(meter) => meters::settle(base, payment, meter).await,
                        None if base.settle(payment, Way::Exact).await => status(StatusCode::OK),
                        None => status(StatusCode::PAYMENT_REQUIRED),
                    }
                });
                // A permit is valid in the second of its deadline too.
                let last_moment = payment.valid_before - if meter.is_some() { 2 } else { 3 };
                (PaymentId::Nonce(payment.nonce), Timestamp::from_secs(last_moment), settle)
            }
        };
        tracing::debug!(number, %id, ?order.conduct, "a seller has a payment");
        lock(&self.diary).orders.get_mut(number)?.note_payment(id);
        Some(self.behave(order, id, last_moment, settle).await)
    }

    fn challenge_on_base(&self, request: &Request, order: Order, is_metered: bool) -> Option<Reply> {
        let offer = json!({
            "scheme": if is_metered { "upto" } else { "exact" },
            "network": Base::NETWORK.id(), "asset": Base::NETWORK.usdc(), "payTo": order.seller,
            "amount": order.price().micro().to_string(), "maxTimeoutSeconds": self.life_seconds,
            "extra": { "facilitatorAddress": order.seller },
        });
        let challenge = json!({ "x402Version": 2, "resource": { "url": request.url.as_str() }, "accepts": [offer] });
        let mut reply = Response { status: StatusCode::PAYMENT_REQUIRED, ..Response::default() };
        reply.headers.insert(PAYMENT_REQUIRED, STANDARD.encode(challenge.to_string()).parse().ok()?);
        Some(Ok(reply))
    }

    async fn behave(
        &self,
        order: Order,
        id: PaymentId,
        last_moment: Timestamp,
        settle: BoxFuture<'static, Reply>,
    ) -> Reply {
        let world = &self.world;
        match order.conduct {
            Conduct::Honest => return settle.await,
            Conduct::Slow => {
                world.wait(2000..=25_000).await;
                return settle.await;
            }
            Conduct::Pretends => return status(StatusCode::OK),
            Conduct::ReusesId => {
                let Some(id) = id.hedera() else { return status(StatusCode::OK) };
                let (faucet, memo) = (self.teller.faucet(), order.tab.to_string());
                let client = self.teller.client(faucet);
                drop(client.transfer_token(id, USDC, faucet, self.float, Usdc::from_micro(1), &memo).await);
                return status(StatusCode::OK);
            }
            Conduct::Denies => drop(settle.await),
            Conduct::SettlesLate => {
                let last_moment = world.sleep(last_moment.since(world.now()));
                drop(world.spawn(async {
                    last_moment.await;
                    settle.await
                }));
            }
            Conduct::NeverSettles => {}
        }
        world.pick([status(StatusCode::PAYMENT_REQUIRED), status(StatusCode::INTERNAL_SERVER_ERROR), silence()])
    }
}

pub(super) fn url(order: Order, number: usize) -> String {
    format!("http://seller.test/feed/{}?{number}", order.items)
}

/// What a payment on Base allows. Its signature is not checked here: the tests on anvil do that.
fn authorization(header: &[u8]) -> Option<Authorization> {
    let payment: Value = serde_json::from_slice(header).ok()?;
    let text = |field: &str| payment.pointer("/payload/authorization")?.get(field)?.as_str();
    let (address, number) = (|field| text(field)?.parse().ok(), |field| text(field)?.parse::<u64>().ok());
    let PaymentId::Nonce(nonce) = text("nonce")?.parse().ok()? else { return None };
    let (value, valid_after, valid_before) = (number("value")?, number("validAfter")?, number("validBefore")?);
    Some(Authorization { from: address("from")?, to: address("to")?, value, valid_after, valid_before, nonce })
}

impl Transport for Sellers {
    fn send(&self, request: Request) -> BoxFuture<'_, Reply> {
        Box::pin(async { self.answer(request).await.unwrap_or_else(|| status(StatusCode::BAD_REQUEST)) })
    }
}

/// Stands at a gateway's end of its link to the sellers, and notes the goods that reach it.
pub(crate) struct Witness(pub(crate) Arc<dyn Transport>, pub(crate) Arc<Mutex<Diary>>);

impl Transport for Witness {
    fn send(&self, request: Request) -> BoxFuture<'_, Reply> {
        let number = request.url.query().and_then(|number| number.parse::<usize>().ok());
        Box::pin(async move {
            let reply = self.0.send(request).await?;
            if let Some(story) =
                lock(&self.1).orders.get_mut(number.unwrap_or(usize::MAX)).filter(|_| reply.status.is_success())
            {
                story.goods = Some(reply.body.clone());
            }
            Ok(reply)
        })
    }
}

impl Rig {
    /// Notes an order, and returns its number.
    pub fn place(&self, order: Order) -> usize {
        let orders = &mut lock(&self.diary).orders;
        let (signed, goods, told, bodies, activity, is_forgotten, is_by_sdk) = Default::default();
        let (is_repeated, key, wait, approved, meter) = Default::default();
        orders.push(Story {
            order,
            meter,
            signed,
            goods,
            told,
            bodies,
            activity,
            is_forgotten,
            is_by_sdk,
            is_repeated,
            key,
            wait,
            approved,
        });
        orders.len() - 1
    }

    /// Asks one of the gateways to fill an order.
    pub async fn spend(&self, number: usize) -> Told {
        let begin = |story: &mut Story| {
            story.activity.0 += 1;
            story.order
        };
        let Some(order) = lock(&self.diary).orders.get_mut(number).map(begin) else { return Told::Nothing };
        let (caller, wait) = lock(&self.diary).caller(number);
        let request = SpendRequest {
            wait,
            note: Some(number.to_string()),
            idempotency_key: order.keyed.then(|| format!("order {number}")),
            ..SpendRequest::new(order.tab, url(order, number))
        };
        let answer =
            self.call(async move |gateway| gateway.spender.spend(request, caller, Default::default()).await).await;
        let body = answer.as_ref().and_then(|answer| answer.as_ref().ok()?.body.clone());
        let told = Told::from(answer.map(|answer| answer.map(|answer| answer.reply)));
        tracing::debug!(number, ?order, ?told);
        if let Some(story) = lock(&self.diary).orders.get_mut(number) {
            story.told.push(told.clone());
            story.bodies.extend(body);
            story.activity = (story.activity.0 - 1, self.world.now());
        }
        told
    }
}
