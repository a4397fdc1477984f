import assert from "node:assert/strict";
import { test } from "node:test";

import { createGovernedSigner, createTab, PaymentRefused } from "keeperhub-tab";
import { ALLOW, never, offer, quote, SELLER, sellFor, startSeller, STRANGER } from "./support.mjs";
import { paymentSigner } from "./wallet/index.js";

async function buyer(options, tabOptions) {
  const tab = await createTab({ agent: "a", counterparty: { allow: [SELLER] }, budget: { capUsd: 1 }, ...tabOptions });
  const { fetch } = createGovernedSigner({ hook: tab.hook, signer: paymentSigner, ...options });
  return { fetch, tab, spent: () => tab.policies[1].spent("a") };
}

const paid = (seller) => seller.requests.map((request) => request.paid).filter(Boolean);
const asking = { hook: () => ({ decision: "ask" }) };

async function assertRefused(purchase, reason, seller) {
  await assert.rejects(purchase, (error) => {
    assert.ok(error instanceof PaymentRefused, error);
    assert.deepEqual([error.reason, error.url], [reason, seller.url]);
    return true;
  });
  assert.deepEqual(paid(seller), []);
}

test("a purchase repeats the method, the headers and the body", async (t) => {
  const seller = await sellFor(t, offer(10_000));
  const { fetch, spent, tab } = await buyer();
  assert.equal(await (await fetch(`${seller.url}?key=secret`)).text(), "goods");
  await fetch(new URL(seller.url), { method: "PUT", headers: { "x-mine": "1" }, body: new Blob(["query"]).stream() });
  assert.deepEqual(
    seller.requests.map(({ method, headers, body }) => [method, headers["x-mine"], body]),
    [["GET", undefined, ""], ["GET", undefined, ""], ["PUT", "1", "query"], ["PUT", "1", "query"]],
  );
  assert.deepEqual(paid(seller), [offer(10_000), offer(10_000)]);
  assert.equal(await spent(), 20_000n);
  assert.doesNotMatch(JSON.stringify(await tab.recorder.records()), /secret/);
});

test("a free reply is passed on, with no record", async (t) => {
  const seller = await startSeller(t, () => ({ status: 404, body: "gone" }));
  const { fetch, tab } = await buyer();
  assert.equal(await (await fetch(seller.url)).text(), "gone");
  assert.deepEqual(await tab.recorder.records(), []);
});

test("a seller that raises its price gets the first price, once, and it stays counted", async (t) => {
  const seller = await startSeller(t, (_, before) => quote([offer(before === 0 ? 10_000 : 900_000)]));
  const { fetch, spent } = await buyer();
  assert.equal((await fetch(seller.url)).status, 402);
  assert.deepEqual(seller.requests.map((request) => request.paid?.amount), [undefined, "10000"]);
  assert.equal(await spent(), 10_000n);
});

test("the wallet sees only the approved offer, at one price, for the URL that asked", async (t) => {
  const elsewhere = await startSeller(t, () => ({}));
  const offers = [offer(900_000, { payTo: STRANGER }), offer(10, { maxAmountRequired: "900000" })];
  const challenge = quote(offers, { resource: { url: elsewhere.url } }, { "www-authenticate": 'Payment id="1"' });
  const seller = await startSeller(t, (request) => (request.paid ? {} : challenge));
  await (await buyer()).fetch(seller.url);
  assert.deepEqual(paid(seller), [offer(10)]);
  assert.deepEqual(elsewhere.requests, []);
});

test("a version 1 challenge is read from the body", async (t) => {
  const old = offer(0, { network: "base", amount: undefined, maxAmountRequired: "25" });
  const body = JSON.stringify({ x402Version: 1, accepts: [old] });
  const seller = await startSeller(t, () => ({ status: 402, body }));
  const { fetch, spent } = await buyer({ signer: { pay: async (response) => response } });
  assert.deepEqual(await (await fetch(seller.url)).json(), JSON.parse(body));
  assert.equal(await spent(), 25n);
});

test("offers on other networks than the signer's are passed over", async (t) => {
  const sepolia = offer(1, { network: "eip155:84532", asset: "0x036CbD53842c5426634e7929541eC2318f3dCF7e", extra: undefined });
  const seller = await sellFor(t, sepolia, offer(10));
  await (await buyer({ networks: ["base"] })).fetch(seller.url);
  assert.deepEqual(paid(seller), [offer(10)]);
  await assert.rejects(buyer({ networks: ["bass"] }), /bass/);
});

test("a refusal has its reason and URL, and nothing is paid", async (t) => {
  for (const [reason, reply] of [
    ["COUNTERPARTY_NOT_ALLOWLISTED", quote([offer(1, { payTo: STRANGER })])],
    ["BUDGET_EXCEEDED", quote([offer(1_000_001)])],
    ["ASSET_NOT_SUPPORTED", quote([offer(1, { asset: STRANGER })])],
    ["CHALLENGE_UNEVALUABLE", quote([offer("1e3")])],
    ["CHALLENGE_UNEVALUABLE", quote([])],
    ["CHALLENGE_UNEVALUABLE", { status: 402 }],
    ["CHALLENGE_UNEVALUABLE", { status: 402, headers: { "payment-required": "é!" } }],
    ["CHALLENGE_UNEVALUABLE", { status: 402, body: " ".repeat(1 << 22) }],
  ]) {
    const seller = await startSeller(t, () => reply);
    await assertRefused((await buyer()).fetch(seller.url), reason, seller);
  }
});

test("an ask is paid only if it is approved", async (t) => {
  const seller = await sellFor(t, offer(10));
  for (const approve of [undefined, () => false, () => "true", () => Promise.reject(new Error("no"))]) {
    await assertRefused((await buyer({ approve }, asking)).fetch(seller.url), "ASK_REQUIRED", seller);
  }
  const { fetch, spent } = await buyer({ approve: async ({ amount, host }) => amount === 10n && host === "127.0.0.1" }, asking);
  assert.equal((await fetch(seller.url)).status, 200);
  assert.equal(await spent(), 10n);
});

test("an abort before signing pays nothing and keeps no budget", async (t) => {
  const seller = await sellFor(t, offer(10));
  for (const buyerThat of [
    (abort) => buyer({}, { hook: () => (abort(), ALLOW) }),
    (abort) => buyer({ approve: () => (abort(), never()) }, asking),
  ]) {
    const stop = new AbortController();
    const { fetch, spent } = await buyerThat(() => stop.abort());
    await assert.rejects(fetch(seller.url, { signal: stop.signal }), { name: "AbortError" });
    assert.equal(await spent(), 0n);
  }
  assert.deepEqual(paid(seller), []);
});

test("a signer that fails may have signed, so the amount stays counted", async (t) => {
  const { fetch, spent } = await buyer({ signer: { pay: () => Promise.reject(new Error("lost")) } });
  await assert.rejects(fetch((await sellFor(t, offer(10))).url), /lost/);
  assert.equal(await spent(), 10n);
});

test("after a redirect to another origin, the caller's headers stay behind, and a POST is not paid", async (t) => {
  const seller = await sellFor(t, offer(10));
  const moved = await startSeller(t, () => ({ status: 302, headers: { location: seller.url } }));
  const { fetch, spent } = await buyer();
  await fetch(moved.url, { headers: { authorization: "Bearer mine" } });
  assert.deepEqual(seller.requests.map(({ headers }) => headers.authorization), [undefined, undefined]);
  await assert.rejects(fetch(moved.url, { method: "POST" }), /nothing was paid/);
  assert.equal(await spent(), 10n);
});

test("any function can be the hook, and one that hangs refuses", async (t) => {
  const seller = await sellFor(t, offer(10));
  await assertRefused((await buyer({ hook: never, timeoutMs: 30 })).fetch(seller.url), "GUARD_ERROR", seller);
  const { tab, spent } = await buyer();
  await createGovernedSigner({ hook: (call) => tab.hook(call), signer: paymentSigner }).fetch(seller.url);
  assert.equal(await spent(), 10n);
});

test("with nothing to pay with, the error says so and nothing is counted", async (t) => {
  const { fetch, spent } = await buyer({ signer: undefined });
  await assert.rejects(fetch((await sellFor(t, offer(10))).url), /install @keeperhub\/wallet/);
  assert.equal(await spent(), 0n);
});
