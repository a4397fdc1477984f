// The official fetch client buys from the demo seller, and from an agent behind the gateway.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { after, before, describe, test } from "node:test";
import { PrivateKey } from "@hiero-ledger/sdk";
import { decodePaymentRequiredHeader, decodePaymentResponseHeader, encodePaymentSignatureHeader } from "@x402/core/http";
import express from "express";
import { BAD_PAYMENTS, payload } from "./support/bad-payments.mjs";
import { cleanUp } from "./support/cleanup.mjs";
import { Ledger, mirrorId } from "./support/ledger.mjs";
import { dev, entries, operate, serve, verify } from "./support/tab.mjs";
import { eventually } from "./support/wait.mjs";
import { listen, payingClient, payingFetch, startFacilitator } from "./support/x402.mjs";

const PRICE = 100_000;
const FUNDS = 5_000_000;

const challengeIn = (reply) => decodePaymentRequiredHeader(reply.headers.get("payment-required"));
const settlementIn = (reply) => decodePaymentResponseHeader(reply.headers.get("payment-response"));

describe("the demo seller", () => {
  after(cleanUp);

  test("sells to buyers with either kind of key", async () => {
    const net = await dev("--no-gateway");
    const ledger = new Ledger(net);
    const url = new URL("/feed/3", net.sellerUrl);
    const { payTo } = challengeIn(await fetch(url)).accepts[0];

    for (const key of [PrivateKey.generateED25519(), PrivateKey.generateECDSA()]) {
      const buyer = await ledger.createAccount({ key, usdc: FUNDS });
      const reply = await payingFetch(net, buyer)(url);
      assert.equal(reply.status, 200, await reply.text());
      const { success, payer, network, transaction } = settlementIn(reply);
      assert.deepEqual([success, payer, network], [true, buyer.account, net.network]);
      assert.deepEqual(await ledger.moved(transaction), { [buyer.account]: -6000, [payTo]: 6000 });
    }
  });
});

describe("a buyer that signs for as many nodes as mainnet has", () => {
  after(cleanUp);

  test("buys through the gateway, with a header of more than 8 KB", async () => {
    const net = await dev();
    const buyer = await new Ledger(net).createAccount({ usdc: FUNDS });
    const agent = await listen(express().use((_, reply) => reply.json("sold")));
    await operate(net, "route", net.tab, "--prefix", "/x", "--price", "0.1", "--upstream", agent);
    const url = new URL(`/v1/earn/${net.tab}/x`, net.gatewayUrl);
    const nodes = Array.from({ length: 32 }, (_, index) => `0.0.${index + 3}`);
    const payment = await payingClient({ ...net, nodes }, buyer).createPaymentPayload(challengeIn(await fetch(url)));
    const header = encodePaymentSignatureHeader(payment);
    assert.ok(header.length > 8192, `${header.length}`);
    assert.equal(await (await fetch(url, { headers: { "payment-signature": header } })).json(), "sold");
  });
});

async function onOwnFacilitator() {
  const net = await dev();
  return { net, ledger: new Ledger(net) };
}

async function onOfficialFacilitator() {
  const net = await dev("--no-gateway");
  const ledger = new Ledger(net);
  const feePayer = await ledger.createAccount({ usdc: FUNDS });
  const facilitator = await startFacilitator(net, ledger, feePayer);
  const config = await readFile(net.config, "utf8");
  await writeFile(net.config, config.replace(/^\[earn\]\n(?:[^[\n].*\n|\n)*/m, `[earn]\nfacilitator_url = "${facilitator.url}"\n\n`));
  await serve(net.config, net.gatewayUrl);
  return { net, ledger, facilitator };
}

for (const [name, start] of [["its own facilitator", onOwnFacilitator], ["the official facilitator", onOfficialFacilitator]]) {
  describe(`an agent behind a gateway that settles through ${name}`, () => {
    let net, ledger, facilitator, buyer, url, challenge;
    const deliveries = [];
    const sales = [];

    before(async () => {
      ({ net, ledger, facilitator } = await start());
      buyer = await ledger.createAccount({ key: PrivateKey.generateECDSA(), usdc: FUNDS });
      const agent = express().use(express.text(), (request, reply) => {
        deliveries.push(request.get("tab-payment"));
        reply.json({ method: request.method, url: request.url, body: request.body, payer: request.get("tab-payer") });
      });
      await operate(net, "route", net.tab, "--prefix", "/x", "--price", "0.1", "--upstream", await listen(agent));
      url = new URL(`/v1/earn/${net.tab}/x/forecast?days=2`, net.gatewayUrl);
      challenge = challengeIn(await fetch(url));
    });
    after(cleanUp);

    const present = (payment) => fetch(url, { headers: { "payment-signature": encodePaymentSignatureHeader(payment) } });

    /** The agent, the book, the mirror and the facilitator show each sale so far once, and nothing else. */
    async function assertOnlySales() {
      assert.deepEqual(deliveries, sales);
      assert.equal((await ledger.balances(buyer.account)).usdc, FUNDS - sales.length * PRICE);
      await eventually(async () => {
        const credits = (await entries(net, "credit")).map((row) => [row.transactionId, row.counterparty, row.amount, row.attested]);
        assert.deepEqual(credits, sales.map((id) => [id, buyer.account, "0.100000", true]));
      });
      if (facilitator) assert.deepEqual(facilitator.settled.map(({ id }) => mirrorId(id)), sales.map(mirrorId));
    }

    async function assertSold(reply) {
      assert.equal(reply.status, 200, await reply.clone().text());
      const { success, payer, transaction } = settlementIn(reply);
      sales.push(transaction);
      assert.deepEqual([success, payer], [true, buyer.account]);
      assert.deepEqual(await ledger.moved(transaction), { [buyer.account]: -PRICE, [net.floatAccount]: PRICE });
      await assertOnlySales();
    }

    test("sells a GET", async () => {
      const reply = await payingFetch(net, buyer)(url);
      await assertSold(reply);
      assert.deepEqual(await reply.json(), { method: "GET", url: "/x/forecast?days=2", payer: buyer.account });
    });

    test("sells a POST", async () => {
      const reply = await payingFetch(net, buyer)(url, { method: "POST", body: "Tromsø" });
      await assertSold(reply);
      assert.deepEqual(await reply.json(), { method: "POST", url: "/x/forecast?days=2", body: "Tromsø", payer: buyer.account });
    });

    for (const [flaw, reason, build] of BAD_PAYMENTS) {
      test(`gives nothing for a payment that ${flaw}`, async () => {
        const [offer] = challenge.accepts;
        const feePayerBefore = await ledger.balances(offer.extra.feePayer);
        const reply = await present({ x402Version: 2, accepted: offer, payload: await build({ offer, buyer, node: net.nodeAccount }) });
        assert.equal(reply.status, 402);
        assert.match(challengeIn(reply).error, reason);
        assert.deepEqual(await ledger.balances(offer.extra.feePayer), feePayerBefore);
        await assertOnlySales();
      });
    }

    test("sells for that same payment with no flaw", async () => {
      const [offer] = challenge.accepts;
      await assertSold(await present({ x402Version: 2, accepted: offer, payload: await payload({ offer, buyer, node: net.nodeAccount }) }));
    });

    test("delivers and credits once for a payment that is presented 20 times at once", async () => {
      const payment = await payingClient(net, buyer).createPaymentPayload(challenge);
      const replies = await Promise.all(Array.from({ length: 20 }, () => present(payment)));
      assert.deepEqual(replies.map((reply) => reply.status).toSorted(), [200, ...Array(19).fill(402)]);
      assert.equal((await present(payment)).status, 402);
      await assertSold(replies.find((reply) => reply.ok));
    });

    test("leaves receipts that verify", () => verify(net));
  });
}
