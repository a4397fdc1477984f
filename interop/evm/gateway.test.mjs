// The gateway against anvil, the official seller and facilitator, and sellers that misbehave.
// The tests share one tab and run in order: the last ones check the books that the first ones wrote.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { concat, createWalletClient, encodeFunctionData, erc20Abi, http, parseAbi, parseSignature, publicActions, toHex } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";

const BINARY = resolve(process.env.CARGO_TARGET_DIR ?? "../../target", "debug/tab");
const API_KEY = "k3y-0f-the-n0de";
const TOKEN_ABI = parseAbi([
  "function transferWithAuthorization(address, address, uint256, uint256, uint256, bytes32, uint8, bytes32, bytes32)",
]);
const CANCEL_ABI = parseAbi(["function cancelAuthorization(address, bytes32, uint8, bytes32, bytes32)"]);

const [dir, cleanups] = [mkdtempSync(join(tmpdir(), "tab-evm-")), []];
after(async () => {
  for (const cleanup of cleanups.toReversed()) await cleanup();
  rmSync(dir, { recursive: true });
});

/** Starts a process, and keeps all that it logs. */
let logs = "";
function start(command, args, env) {
  const child = spawn(command, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  const exit = once(child, "exit");
  child.stderr.on("data", (text) => (logs += text));
  const stop = (signal) => (child.kill(signal), exit);
  cleanups.push(stop);
  const died = () => exit.then(() => assert.fail(logs));
  return { stop, ready: async () => JSON.parse((await Promise.race([once(createInterface(child.stdout), "line"), died()]))[0]) };
}

const tab = (args, env) =>
  new Promise((done) => execFile(BINARY, args, { env }, (error, out, err) => done({ code: error ? error.code : 0, out, err })));

async function listen(app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  cleanups.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

async function eventually(attempt) {
  for (const deadline = Date.now() + 120_000; ; await sleep(200)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

const post = (url, body, headers) =>
  fetch(url, { method: "POST", headers: { "content-type": "application/json", ...headers }, body: JSON.stringify(body) });

const stack = await start(process.execPath, ["stack.mjs"]).ready();
const chain = createWalletClient({ account: privateKeyToAccount(stack.buyerKey), transport: http(stack.rpcUrl), pollingInterval: 50 })
  .extend(publicActions);
const rpc = (method, ...params) => chain.request({ method, params });
const balance = (owner) => chain.readContract({ address: stack.token, abi: erc20Abi, functionName: "balanceOf", args: [owner] });
const send = async (data) =>
  chain.waitForTransactionReceipt({ hash: await chain.sendTransaction({ to: stack.token, data, chain: null }) });
const transfer = (to, amount) => encodeFunctionData({ abi: erc20Abi, functionName: "transfer", args: [to, amount] });

async function cancel({ nonce }) {
  const { v, r, s } = parseSignature(await chain.signTypedData({
    domain: { name: "USDC", version: "2", chainId: stack.chainId, verifyingContract: stack.token },
    types: { CancelAuthorization: [{ name: "authorizer", type: "address" }, { name: "nonce", type: "bytes32" }] },
    primaryType: "CancelAuthorization",
    message: { authorizer: stack.buyer, nonce },
  }));
  const { status } = await send(encodeFunctionData({ abi: CANCEL_ABI, args: [stack.buyer, nonce, Number(v), r, s] }));
  assert.equal(status, "success");
}

// The node as a provider would serve it: behind a key, which it quotes when it refuses.
let [nodeIsDown, chainId] = [false, undefined];
const nodeUrl = `${await listen(
  express().post(`/v2/${API_KEY}`, express.json(), async (req, res) => {
    if (nodeIsDown) return res.status(429).json({ error: { message: `key ${API_KEY} is over its quota` } });
    if (chainId && req.body.method === "eth_chainId") return res.json({ result: toHex(chainId) });
    return res.json(await (await post(stack.rpcUrl, req.body)).json());
  }),
)}/v2/${API_KEY}`;

// The float has a past, which is not the gateway's to account for.
await send(transfer(stack.payTo, 7n));
const opening = [await balance(stack.buyer), await balance(stack.payTo)];
const devArgs = ["dev", "--port=0", "--json", "--evm-rpc", nodeUrl];
const dev = await start(BINARY, [...devArgs, "--no-gateway", "--dir", dir], { TAB_EVM_KEY: stack.buyerKey }).ready();
const env = { TAB_GATEWAY_URL: dev.gatewayUrl, TAB_ADMIN_TOKEN: dev.adminToken, TAB_MIRROR_URL: dev.mirrorUrl };

const read = async (route = "") => (await fetch(`${dev.gatewayUrl}/v1/tabs/${dev.tab}${route}`)).json();
async function serve(key) {
  const started = start(BINARY, ["serve", "--config", dev.config], { TAB_EVM_KEY: key });
  await eventually(read);
  return started;
}
let gateway = await serve(stack.buyerKey);

const spend = async (url, more) =>
  (await post(`${dev.gatewayUrl}/v1/spend`, { tab: dev.tab, url, ...more }, { authorization: `Bearer ${dev.tabToken}` })).json();
const receipts = async () => (await read("/entries?order=asc&limit=1000")).filter((row) => ["debit", "repair"].includes(row.kind));
const booked = async ({ nonce }) => (await receipts()).filter((row) => row.transactionId === nonce).map((row) => row.amount);
async function verify(...flags) {
  const { code, out } = await tab(["verify", "--json", ...flags], env);
  return { code, ...JSON.parse(out) };
}

const OFFER = { scheme: "exact", network: stack.network, asset: stack.token, payTo: stack.payTo, amount: "1000", extra: { name: "USDC", version: "2" } };
const decode = (header) => JSON.parse(Buffer.from(header, "base64"));

/** A seller that does `behave` with the authorization, and answers with the status that it gives. */
async function seller(life, behave) {
  const kept = {};
  kept.url = await listen(
    express().use(async (req, res) => {
      const header = req.get("payment-signature");
      if (!header) return res.status(402).json({ x402Version: 2, accepts: [{ ...OFFER, maxTimeoutSeconds: life }] });
      const { authorization, signature } = decode(header).payload;
      const [{ from, to, value, validAfter, validBefore, nonce }, { v, r, s }] = [authorization, parseSignature(signature)];
      const args = [from, to, BigInt(value), BigInt(validAfter), BigInt(validBefore), nonce, Number(v), r, s];
      Object.assign(kept, { nonce, lapses: Number(validBefore) + 10, settle: () => send(encodeFunctionData({ abi: TOKEN_ABI, args })) });
      return res.sendStatus(await behave(kept));
    }),
  );
  return kept;
}

test("a gateway does not start on a wrong chain, node or key, and says why", async () => {
  for (const [cause, setUp, key, args = devArgs] of [
    [/serves base, and a gateway on hedera:testnet pays on base-sepolia/, () => (chainId = 8453), stack.buyerKey],
    [/neither Base nor Base Sepolia/, () => (chainId = 1), stack.buyerKey],
    [/over its quota/, () => (nodeIsDown = true), stack.buyerKey],
    [/set TAB_EVM_KEY/, () => {}, ""],
    [/64 hex digits/, () => {}, API_KEY],
    [/starting with https/, () => {}, stack.buyerKey, ["dev", "--port=0", "--evm-rpc", `localhost/${API_KEY}`]],
  ]) {
    setUp();
    const { code, err } = await tab(args, { TAB_EVM_KEY: key });
    [nodeIsDown, chainId] = [false, undefined];
    assert.notEqual(code, 0);
    assert.match(err, cause);
    assert.ok(!err.includes(API_KEY), err);
  }
});

test("a seller on Base must be listed, and one on both networks is paid where it is", async () => {
  assert.equal((await spend(`${stack.sellerUrl}/cheap`)).refused.rule, "SELLER_NOT_ALLOWLISTED");
  const both = await listen(
    express().use(async (req, res) => {
      const paid = req.get("payment-signature");
      const reply = await fetch(`${dev.sellerUrl}/feed/1`, { headers: paid ? { "payment-signature": paid } : {} });
      if (paid) return res.sendStatus(reply.status);
      const challenge = decode(reply.headers.get("payment-required"));
      return res.status(402).json({ ...challenge, accepts: [OFFER, ...challenge.accepts] });
    }),
  );
  assert.equal((await spend(both)).paid.seller, dev.sellerAccount);
  assert.equal((await tab(["tabs", "set", dev.tab, "--allow", stack.payTo], env)).code, 0);
});

test("the official seller is paid for a GET and a POST", async () => {
  const got = await spend(`${stack.sellerUrl}/feed/25`);
  assert.deepEqual([got.paid.amount, got.paid.seller, got.body.items.length], ["0.050000", stack.payTo.toLowerCase(), 25]);
  const posted = await spend(`${stack.sellerUrl}/echo`, { method: "POST", body: { city: "Zürich" } });
  assert.deepEqual([posted.paid.amount, posted.body], ["0.001000", { city: "Zürich" }]);
  assert.equal((await spend(`${stack.sellerUrl}/feed/100`)).refused.rule, "PER_CALL_CAP");
  assert.deepEqual([await balance(stack.buyer), await balance(stack.payTo)], [opening[0] - 51_000n, opening[1] + 51_000n]);
});

test("the official facilitator settles a v1 payment", async () => {
  const { amount, ...rest } = OFFER;
  const offer = { ...rest, network: "base-sepolia", maxAmountRequired: amount, maxTimeoutSeconds: 120, resource: "/", description: "" };
  const url = await listen(
    express().use(async (req, res) => {
      if (!req.get("x-payment")) return res.status(402).json({ x402Version: 1, accepts: [offer] });
      const asked = { paymentPayload: decode(req.get("x-payment")), paymentRequirements: offer };
      return res.json(await (await post(`${stack.facilitatorUrl}/settle`, asked)).json());
    }),
  );
  const { paid, body } = await spend(url);
  assert.deepEqual([paid.amount, body.success], ["0.001000", true]);
});

test("an offer under another EIP-712 domain is passed over, and alone is refused for that", async () => {
  const batched = { ...OFFER, extra: { name: "GatewayWalletBatched", version: "1", verifyingContract: stack.payTo } };
  const plain = { ...OFFER, amount: "2000", maxTimeoutSeconds: 60 };
  const url = await listen(
    express().use(async (req, res) => {
      const paid = req.get("payment-signature");
      if (!paid) return res.status(402).json({ x402Version: 2, accepts: req.path === "/both" ? [batched, plain] : [batched] });
      const asked = { paymentPayload: decode(paid), paymentRequirements: decode(paid).accepted };
      return res.json(await (await post(`${stack.facilitatorUrl}/settle`, asked)).json());
    }),
  );
  const { paid, body } = await spend(`${url}/both`);
  assert.deepEqual([paid.amount, body.success], ["0.002000", true]);
  const { code, reasons } = await spend(`${url}/alone`);
  assert.equal(code, "CHALLENGE_UNEVALUABLE");
  assert.match(reasons[0], /EIP-712 domain.*GatewayWalletBatched/);
});

test("a seller that keeps the authorization and settles late is booked once", async () => {
  const late = await seller(120, () => 500);
  const ask = () => spend(late.url, { idempotencyKey: "late" });
  nodeIsDown = true;
  const unknown = await ask();
  // A 429 is retried for some seconds before it is reported.
  await eventually(async () => assert.match(logs, /over its quota/));
  nodeIsDown = false;
  assert.deepEqual([unknown.code, await booked(late), (await read()).holds], ["OUTCOME_UNKNOWN", [], "0.001000"]);
  assert.ok(!JSON.stringify(unknown).includes(API_KEY));
  await late.settle();
  await eventually(async () => assert.deepEqual(await booked(late), ["-0.001000"]));
  const { paid, status } = await ask();
  assert.deepEqual([paid.transactionId, status, (await read()).holds], [late.nonce, 500, "0.000000"]);
});

test("only a final block decides what a seller's word or a new block left in doubt", async () => {
  const snapshot = await rpc("evm_snapshot");
  const reorganised = await seller(30, async (kept) => (await kept.settle(), 500));
  assert.equal((await spend(reorganised.url)).paid.amount, "0.001000");
  await rpc("evm_revert", snapshot);
  const [liar, idle] = [await seller(20, () => 200), await seller(20, () => 500)];
  assert.equal((await spend(liar.url)).paid.amount, "0.001000");
  assert.equal((await spend(idle.url, { idempotencyKey: "idle" })).code, "OUTCOME_UNKNOWN");

  // The contract marks a cancelled nonce as it does a used one.
  const [cancelled, cancelledLiar] = [await seller(20, async (kept) => (await cancel(kept), 500)), await seller(20, () => 200)];
  assert.equal((await spend(cancelled.url)).code, "OUTCOME_UNKNOWN");
  assert.equal((await spend(cancelledLiar.url)).paid.amount, "0.001000");
  await cancel(cancelledLiar);

  // This one is paid while the gateway is dead, from a key that the gateway then no longer has.
  const unseen = await seller(20, async (kept) => (await gateway.stop("SIGKILL"), await kept.settle(), 200));
  await assert.rejects(spend(unseen.url));
  const lapse = Math.max(reorganised.lapses, unseen.lapses) + 1;
  await eventually(async () => assert.ok(Date.now() / 1000 > lapse && (await chain.getBlock()).timestamp > lapse));
  gateway = await serve(generatePrivateKey());
  const [{ holds }, { timestamp }] = [await read(), await chain.getBlock({ blockTag: "finalized" })];
  assert.ok(holds === "0.003000" || timestamp > idle.lapses, "headroom came back before the chain was final");

  await rpc("anvil_mine", 70, 0);
  await eventually(async () => {
    const rows = await Promise.all([reorganised, liar, idle, cancelled, cancelledLiar, unseen].map(booked));
    const reversed = ["-0.001000", "0.001000"];
    assert.deepEqual(rows, [reversed, reversed, [], [], reversed, ["-0.001000"]]);
    assert.equal((await read()).holds, "0.000000");
  });
  assert.equal((await spend(idle.url, { idempotencyKey: "idle" })).code, "NOT_PAID");
});

test("the chain's balances match the receipts, and the verifier agrees", async () => {
  const rows = (await receipts()).filter((row) => row.counterparty === stack.payTo.toLowerCase());
  const sum = rows.reduce((total, row) => total + BigInt(row.amount.replace(".", "")), 0n);
  assert.equal(sum, -56_000n);
  assert.deepEqual([await balance(stack.buyer), await balance(stack.payTo)], [opening[0] + sum, opening[1] - sum]);

  const report = await verify("--evm-rpc", nodeUrl);
  assert.deepEqual([report.code, report.violations, report.counts.transfers >= 6], [0, [], true]);
  const blind = await verify();
  assert.deepEqual([blind.code, blind.violations], [3, []]);
  assert.match(blind.unchecked[0].detail, /--evm-rpc/);
  chainId = 8453;
  assert.match((await verify("--evm-rpc", nodeUrl)).error, /serves base, and the gateway pays on base-sepolia/);
  chainId = undefined;
  assert.match(logs, /over its quota/);
  assert.ok(!logs.includes(API_KEY) && !logs.includes(stack.buyerKey.slice(2)), logs);
});

test("the verifier lists the house's own outflow, and catches one with no receipt", async () => {
  await send(concat([transfer(stack.payTo, 5_000_000n), toHex("house")]));
  const { transactionHash } = await send(transfer(stack.payTo, 1n));
  const { code, houseOutflows, violations } = await verify("--evm-rpc", nodeUrl);
  assert.deepEqual([code, houseOutflows.map((outflow) => outflow.amount)], [1, ["5.000000"]]);
  assert.deepEqual(violations.map((found) => [found.check, found.transaction]), [["transfer_has_receipt", transactionHash]]);
});
