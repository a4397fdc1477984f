// The scheme is the judge of Tab's payments elsewhere, so this shows that it can say no.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { ExactHederaClient } from "../src/client.mjs";
import { ExactHederaFacilitator } from "../src/facilitator.mjs";
import { BAD_PAYMENTS, payload } from "./support/bad-payments.mjs";
import { cleanUp } from "./support/cleanup.mjs";
import { Ledger } from "./support/ledger.mjs";
import { dev } from "./support/tab.mjs";

let ledger, facilitator, sale;

before(async () => {
  const net = await dev("--no-gateway");
  ledger = new Ledger(net);
  const [buyer, seller, feePayer] = await Promise.all([1_000_000, 0, 1_000_000].map((usdc) => ledger.createAccount({ usdc })));
  facilitator = new ExactHederaFacilitator(ledger.client(feePayer), net.mirrorUrl);
  const offer = { network: net.network, asset: net.asset, amount: "10000", payTo: seller.account, extra: facilitator.getExtra() };
  sale = { offer, buyer, node: net.nodeAccount };
});
after(cleanUp);

test("the facilitator settles a good payment once", async () => {
  const payment = { payload: await payload(sale) };
  assert.deepEqual(await facilitator.verify(payment, sale.offer), { isValid: true, payer: sale.buyer.account });

  const results = await Promise.all([1, 2].map(() => facilitator.settle(payment, sale.offer)));
  assert.deepEqual(results.map((result) => result.errorReason).toSorted(), ["duplicate_payment", undefined]);
  const { transaction } = results.find((result) => result.success);
  assert.deepEqual(await ledger.moved(transaction), { [sale.buyer.account]: -10_000, [sale.offer.payTo]: 10_000 });
});

for (const [flaw, reason, build] of BAD_PAYMENTS) {
  test(`the facilitator refuses a payment that ${flaw}`, async () => {
    const payment = { payload: await build(sale) };
    assert.match((await facilitator.verify(payment, sale.offer)).invalidReason, reason);
    assert.match((await facilitator.settle(payment, sale.offer)).errorReason, reason);
  });
}

test("the facilitator refuses a payment that the buyer cannot cover", async () => {
  const offer = { ...sale.offer, amount: "2000000" };
  const verdict = await facilitator.verify({ payload: await payload({ ...sale, offer }) }, offer);
  assert.equal(verdict.invalidReason, "insufficient_funds");
});

test("the client does not sign when it would pay the fee", async () => {
  const offer = { ...sale.offer, extra: { feePayer: sale.buyer.account } };
  await assert.rejects(new ExactHederaClient(sale.buyer, [sale.node]).createPaymentPayload(2, offer), /pay the network's fee/);
});
