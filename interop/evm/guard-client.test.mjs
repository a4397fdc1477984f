// The official x402 client under the npm package's `guardClient`.

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { x402HTTPClient } from "@x402/core/client";
import { registerExactEvmScheme } from "@x402/evm/exact/client";
import { UptoEvmScheme } from "@x402/evm/upto/client";
import { wrapFetchWithPayment, x402Client } from "@x402/fetch";
import { privateKeyToAccount } from "viem/accounts";
import { createTab, guardClient, PaymentRefused } from "../../packages/keeperhub-tab/dist/index.mjs";
import { eventually, folder, listen, newAddress, offerOn, shell, startChain } from "./support.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const PACKAGE = here("../../packages/keeperhub-tab");
const chain = await startChain();
const account = privateKeyToAccount(chain.buyerKey);
const stranger = newAddress();
delete process.env.TAB_HOME;

/** A guard in a new home, which is this process's home too, and which may pay the stack's seller. */
async function newUser(cap) {
  const HOME = (process.env.HOME = await folder());
  const run = async (line, { env, cwd } = {}) => {
    const { code, out, err } = await shell(line, { cwd, env: { HOME, ...env } });
    assert.equal(code, 0, out + err);
    return out;
  };
  const cli = (words) => run(`"$NATIVE" ${words}`, { env: { NATIVE: join(PACKAGE, `native/${process.platform}-${process.arch}/keeperhub-tab`) } });
  await cli(`init ${chain.payTo} --cap=${cap}`);
  const records = () => readFileSync(join(HOME, ".tab/decisions.ndjson"), "utf8").trim().split("\n").map((line) => JSON.parse(line));
  return { run, cli, records, spent: async () => JSON.parse(await cli("status --json")).spent };
}

/** An official client for both versions of x402, which counts what it signs. */
function newClient() {
  const signed = [];
  const signer = { address: account.address, signTypedData: (data) => (signed.push(data), account.signTypedData(data)) };
  const client = registerExactEvmScheme(new x402Client(), { signer }).register("eip155:*", new UptoEvmScheme(signer));
  return { client: client.setSpendControls(false), signed };
}

const offer = (terms) => ({ ...offerOn(chain), maxTimeoutSeconds: 60, ...terms });
const challenge = (...accepts) => ({ x402Version: 2, resource: { url: "https://claimed.example/feed" }, accepts });
const PERMIT2 = { extra: { assetTransferMethod: "permit2" } };

test("the manual's example type-checks, and ten processes of it stop together at the cap", async () => {
  const [user, cwd, events] = [await newUser("0.60"), await folder(), []];
  await user.cli(`webhook set ${await listen(async (request, response) => {
    events.push(await new Response(request).json());
    response.end();
  })}`);
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(PACKAGE, join(cwd, "node_modules/keeperhub-tab"));
  for (const name of ["@x402", "@types", "viem"]) symlinkSync(here(`node_modules/${name}`), join(cwd, "node_modules", name));
  writeFileSync(join(cwd, "buy.mts"), /^```ts\n(.*?)^```/ms.exec(readFileSync(here("../../packages/keeperhub-tab/README.md"), "utf8"))[1]);
  await user.run('"$TSC" --strict --skipLibCheck --module nodenext --target es2023 --types node buy.mts', { cwd, env: { TSC: here("node_modules/.bin/tsc") } });

  // Each has loaded the packages before any asks for a price, and then buys until it is refused.
  const waiting = [];
  const gate = await listen((_, response) => waiting.push(response) === 10 && waiting.forEach((held) => held.end()));
  writeFileSync(join(cwd, "greedy.mjs"), `
    await Promise.all(["@x402/evm/exact/client", "@x402/fetch", "keeperhub-tab", "viem/accounts"].map((name) => import(name)));
    await fetch("${gate}");
    for (let turn = 0; await import("./buy.mjs?" + turn).catch((error) => console.log(error.message)); turn++);`);
  const [env, before] = [{ EVM_KEY: chain.buyerKey, SELLER_URL: `${chain.sellerUrl}/feed/25` }, await chain.balance(chain.buyer)];
  const said = await Promise.all(Array.from({ length: 10 }, () => user.run("node greedy.mjs", { cwd, env })));

  for (const lines of said) assert.match(lines, /^(200\n)*Failed to create payment payload: BUDGET_EXCEEDED: .*\n$/);
  assert.equal(said.join("").match(/^200$/gm).length, 12);
  assert.deepEqual([before - (await chain.balance(chain.buyer)), await user.spent()], [600_000n, "0.600000"]);
  const { allowed, denied } = JSON.parse(await user.cli("verify --json"));
  assert.deepEqual([allowed, denied], [12, 10]);
  const heard = () => [...new Map(events.map(({ id, type }) => [id, type])).values()].toSorted();
  await eventually(async () => {
    assert.deepEqual(heard(), ["budget.low", ...Array(10).fill("payment.denied")]);
    assert.deepEqual(readdirSync(join(process.env.HOME, ".tab/outbox")), []);
  });
});

test("a pause reaches a client that is running, and nothing is signed meanwhile", async () => {
  const [user, { client, signed }] = [await newUser(1), newClient()];
  const buy = () => wrapFetchWithPayment(fetch, client)(`${chain.sellerUrl}/cheap`);
  assert.equal(guardClient(client), client);
  await user.cli("pause");
  await assert.rejects(buy(), /GUARD_PAUSED/);
  await user.cli("resume");
  assert.deepEqual([(await buy()).status, signed.length], [200, 1]);
  const { tool, host, payTo } = user.records().at(-1);
  assert.deepEqual([tool, host, payTo], ["x402_signer", undefined, chain.payTo.toLowerCase()]);
});

test("an offer that cannot be allowed is refused unsigned, or passed over for one that can", async () => {
  const [user, { client, signed }] = [await newUser(50), newClient()];
  await user.cli("allow --host claimed.example");
  guardClient(client.register("hedera:*", { scheme: "exact", createPaymentPayload: assert.fail }));
  await user.cli("allow 0.0.7");
  const upto = offer({ scheme: "upto", extra: { facilitatorAddress: stranger } });
  const refusals = [
    [offer({ payTo: stranger }), "COUNTERPARTY_NOT_ALLOWLISTED"],
    [offer({ asset: stranger }), "ASSET_NOT_SUPPORTED"],
    [offer({ amount: "6000000" }), "ASK_REQUIRED"],
    [offer({ amount: "0x1000" }), "CHALLENGE_UNEVALUABLE"],
    [offer({ network: "eip155:137" }), "CHALLENGE_UNEVALUABLE"],
    [offer({ network: "hedera:testnet", asset: "0.0.429274", payTo: "0.0.7" }), "CHALLENGE_UNEVALUABLE"],
    [upto, "CHALLENGE_UNEVALUABLE"],
  ];
  for (const [refused, reason] of refusals) {
    await assert.rejects(client.createPaymentPayload(challenge(refused)), (error) => error instanceof PaymentRefused && error.reason === reason);
    assert.equal(user.records().at(-1).reason, reason);
  }
  assert.equal(signed.length, 0);

  const { accepted } = await client.createPaymentPayload(challenge(upto, offer({ network: "eip155:137" }), offer()));
  assert.deepEqual([accepted, await user.spent()], [offer(), "0.001000"]);
});

test("version 1, Permit2 and two payments for one 402 are each counted as they are signed", async () => {
  const [user, { client }] = [await newUser(1), newClient()];
  guardClient(client);
  const old = { x402Version: 1, accepts: [offer({ network: "base-sepolia", amount: "1", maxAmountRequired: "20000" })] };
  const before = await chain.balance(chain.payTo);
  await chain.settle((await client.createPaymentPayload(old)).payload);
  assert.deepEqual([(await chain.balance(chain.payTo)) - before, await user.spent()], [20_000n, "0.020000"]);

  const twice = challenge(offer({ amount: "300000", ...PERMIT2 }));
  const payments = await Promise.all([client.createPaymentPayload(twice), new x402HTTPClient(client).createPaymentPayload(twice)]);
  assert.deepEqual(payments.map(({ payload }) => payload.permit2Authorization.permitted.amount), ["300000", "300000"]);
  assert.equal(await user.spent(), "0.620000");
});

test("a payment that another hook changes or replaces is withheld", async () => {
  const user = await newUser(1);
  const dear = await newClient().client.createPaymentPayload(challenge(offer({ amount: "900000" })));
  const edit = (terms) => (client) => client.onBeforePaymentCreation(async ({ selectedRequirements }) => void Object.assign(selectedRequirements, terms));
  const meddlers = [
    ["amount", edit({ amount: "900000" })],
    ["payTo", edit({ payTo: stranger })],
    ["asset", edit({ asset: stranger })],
    ["network", edit({ network: "eip155:8453" })],
    ["payload.authorization.value", (client) => client.onAfterPaymentCreation(async ({ paymentPayload }) => void (paymentPayload.payload = dear.payload))],
    ["payload.authorization.value", (client) =>
      client.onAfterPaymentCreation(assert.fail).onPaymentCreationFailure(async () => ({ recovered: true, payload: dear }))],
    ["payload.permit2Authorization.witness.to", (client) =>
      client.onAfterPaymentCreation(async ({ paymentPayload }) => void (paymentPayload.payload.permit2Authorization.witness.to = stranger)), PERMIT2],
  ];
  for (const [field, meddle, terms] of meddlers) {
    const client = meddle(guardClient(newClient().client));
    await assert.rejects(client.createPaymentPayload(challenge(offer(terms))), { reason: "CHALLENGE_UNEVALUABLE", message: new RegExp(`its ${field} is not`) });
    assert.equal(user.records().at(-1).decision, "deny");
  }
  assert.equal(await user.spent(), "0.007000");
});

test("an amount comes back if a later hook aborts, and not if the signer fails", async () => {
  const user = await newUser(1);
  const aborting = guardClient(newClient().client).onBeforePaymentCreation(async () => ({ abort: true, reason: "not today" }));
  await assert.rejects(aborting.createPaymentPayload(challenge(offer())), /not today/);
  assert.equal(await user.spent(), "0.000000");

  const signer = { address: account.address, signTypedData: () => Promise.reject(new Error("Payment creation aborted, or so it says")) };
  await assert.rejects(guardClient(registerExactEvmScheme(new x402Client(), { signer })).createPaymentPayload(challenge(offer())), /so it says/);
  assert.equal(await user.spent(), "0.001000");
});

test("it takes a guard of one's own, and a person for asks", async () => {
  await newUser(0);
  const [{ hook }, asked] = [await createTab({ agent: "own", budget: { capUsd: 10 } }), []];
  const client = guardClient(newClient().client, { hook, approve: ({ amount }) => asked.push(amount) > 0 });
  const buy = () => client.createPaymentPayload(challenge(offer({ amount: "6000000" })));
  assert.equal((await buy()).payload.authorization.value, "6000000");
  await assert.rejects(buy(), { reason: "BUDGET_EXCEEDED" });
  assert.deepEqual(asked, [6_000_000n]);
});

test("a misuse is an error, and with no guard set up nothing is signed", async () => {
  process.env.HOME = await folder();
  const { client, signed } = newClient();
  const unguarded = client.createPaymentPayload.bind(client);
  assert.throws(() => guardClient(new x402HTTPClient(client)), /an x402Client/);
  assert.throws(() => guardClient(client, { capUsd: 5 }), /has no 'capUsd'/);
  assert.throws(() => guardClient(client, { hook: undefined }), /hook must be a function/);
  guardClient(client);
  assert.throws(() => guardClient(client), /guarded already/);
  await assert.rejects(client.createPaymentPayload(challenge(offer())), { reason: "GUARD_ERROR", message: /not set up in .*keeperhub-tab init/ });
  await assert.rejects(unguarded(challenge(offer())), PaymentRefused);
  assert.equal(signed.length, 0);
});
