// The gateway buys from the official Express middleware, whose facilitator runs on Hedera's SDK.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { PrivateKey } from "@hiero-ledger/sdk";
import { cleanUp } from "./support/cleanup.mjs";
import { Ledger, mirrorId } from "./support/ledger.mjs";
import { dev, entries, operate, spend, verify } from "./support/tab.mjs";
import { eventually } from "./support/wait.mjs";
import { startFacilitator, startSeller } from "./support/x402.mjs";

let net, ledger, seller, feePayer, facilitator, sellerUrl;

before(async () => {
  net = await dev();
  ledger = new Ledger(net);
  seller = await ledger.createAccount({ usdc: 0 });
  feePayer = await ledger.createAccount({ key: PrivateKey.generateECDSA() });
  facilitator = await startFacilitator(net, ledger, feePayer);
  sellerUrl = await startSeller(net, facilitator.url, seller.account);
  await operate(net, "set", net.tab, "--allow", seller.account);
});
after(cleanUp);

/** Spends, and checks that the facilitator, the mirror and the tab's book all show one payment of `units`. */
async function buy(request, units, amount) {
  const balances = () => Promise.all([net.floatAccount, seller.account].map(async (account) => (await ledger.balances(account)).usdc));
  const [floatBefore, sellerBefore] = await balances();
  const outcome = await spend(net, request);

  const { paid } = outcome;
  assert.deepEqual([outcome.status, paid?.amount, paid?.seller], [200, amount, seller.account], JSON.stringify(outcome));
  assert.deepEqual(facilitator.settled.splice(0).map(({ id }) => mirrorId(id)), [mirrorId(paid.transactionId)]);
  assert.deepEqual(await ledger.moved(paid.transactionId), { [net.floatAccount]: -units, [seller.account]: units });
  assert.deepEqual(await balances(), [floatBefore - units, sellerBefore + units]);

  const { transfers } = await ledger.record(paid.transactionId);
  assert.deepEqual(transfers.filter((row) => row.amount < 0).map((row) => row.account), [feePayer.account]);
  await eventually(async () => {
    const debits = (await entries(net, "debit")).filter((debit) => debit.transactionId === paid.transactionId);
    assert.deepEqual(debits.map((debit) => [debit.counterparty, debit.amount]), [[seller.account, `-${amount}`]]);
  });
  return outcome.body;
}

test("a GET is paid for", async () => {
  const body = await buy({ url: `${sellerUrl}/weather?city=Oslo` }, 10_000, "0.010000");
  assert.deepEqual(body, { city: "Oslo", sky: "clear" });
});

test("a POST is paid for, and keeps its headers and body", async () => {
  const headers = { "content-type": "application/json", "accept-language": "nb" };
  const request = { url: `${sellerUrl}/echo`, method: "POST", headers, body: JSON.stringify({ text: "blåbær" }) };
  assert.deepEqual(await buy(request, 20_000, "0.020000"), { body: { text: "blåbær" }, language: "nb" });
});

test("the receipts verify", () => verify(net));
