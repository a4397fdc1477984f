import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { declarePaymentIdentifierExtension, extractPaymentIdentifier, PAYMENT_IDENTIFIER } from "@x402/extensions/payment-identifier";
import express from "express";
import { createWalletClient, erc20Abi, http, parseAbi, publicActions, verifyTypedData } from "viem";
import { privateKeyToAccount } from "viem/accounts";

const BINARY = resolve(process.env.CARGO_TARGET_DIR ?? "../../target", "debug/keeperhub-tab");
const lines = (child) => createInterface(child.stdout)[Symbol.asyncIterator]();

const running = spawn(process.execPath, ["stack.mjs"], { stdio: ["ignore", "pipe", "inherit"] });
after(() => running.kill());
const stack = JSON.parse((await lines(running).next()).value);
const chain = createWalletClient({
  account: privateKeyToAccount(stack.buyerKey),
  transport: http(stack.rpcUrl),
  pollingInterval: 20,
}).extend(publicActions);

/** What leaves the buyer and what reaches the seller while `work` runs. */
async function moved(work) {
  const balance = (owner) =>
    chain.readContract({ address: stack.token, abi: erc20Abi, functionName: "balanceOf", args: [owner] });
  const [buyer, seller] = [await balance(stack.buyer), await balance(stack.payTo)];
  await work();
  return [buyer - (await balance(stack.buyer)), (await balance(stack.payTo)) - seller];
}

/** A guard in a temporary home, which may pay the stack's seller. */
async function newUser(t, cap) {
  const home = mkdtempSync(join(tmpdir(), "tab-"));
  t.after(() => rmSync(home, { recursive: true }));
  const env = { HOME: home, PATH: home, TAB_EVM_KEY: stack.buyerKey };
  const run = (...args) =>
    new Promise((done) => execFile(BINARY, args, { env }, (error, out, err) => done({ code: error ? error.code : 0, out, err })));
  const ok = async (...args) => {
    const ran = await run(...args);
    assert.equal(ran.code, 0, `${args}: ${ran.out}${ran.err}`);
    return ran.out;
  };
  await ok("init", stack.payTo, `--cap=${cap}`);
  const status = async () => JSON.parse(await ok("status", "--json"));
  return { env, run, ok, status, file: (name) => join(home, ".tab", name) };
}

async function serve(t, app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const decode = (header) => JSON.parse(Buffer.from(header, "base64"));
const offer = (terms) => ({
  scheme: "exact", network: stack.network, asset: stack.token, payTo: stack.payTo, maxTimeoutSeconds: 60,
  extra: { name: "USDC", version: "2" }, ...terms,
});

async function settle(paymentPayload, paymentRequirements) {
  const body = JSON.stringify({ paymentPayload, paymentRequirements });
  const reply = await fetch(`${stack.facilitatorUrl}/settle`, { method: "POST", headers: { "content-type": "application/json" }, body });
  return reply.json();
}

test("fetch pays the official seller up to the cap, and the balances show it", async (t) => {
  const user = await newUser(t, "0.25");
  assert.deepEqual(await moved(async () => {
    assert.equal(JSON.parse(await user.ok("fetch", `${stack.sellerUrl}/feed/25`)).items.length, 25);
    assert.equal(await user.ok("fetch", `${stack.sellerUrl}/echo`, "-d", '{"a":1}'), '{"a":1}');
    const refused = await user.run("fetch", `${stack.sellerUrl}/feed/100`);
    assert.deepEqual([refused.code, refused.err.split(":")[0]], [2, "BUDGET_EXCEEDED"]);
  }), [51_000n, 51_000n]);
  assert.equal((await user.status()).spent, "0.051000");
  await user.ok("verify");
});

test("fetch pays in x402 v1, which the official facilitator settles", async (t) => {
  const terms = offer({ network: "base-sepolia", maxAmountRequired: "7000", resource: "http://seller/", description: "" });
  const seller = await serve(t, express().use(async (req, res) => {
    if (!req.get("x-payment")) return res.status(402).json({ x402Version: 1, accepts: [terms] });
    return res.json(await settle(decode(req.get("x-payment")), terms));
  }));
  const user = await newUser(t, "1");
  assert.deepEqual(await moved(() => user.ok("fetch", seller)), [7000n, 7000n]);
});

test("a seller that quotes 0.01 and then 90 is never paid 90", async (t) => {
  const [cheap, dear] = [offer({ amount: "10000" }), offer({ amount: "90000000" })];
  const settled = [];
  let requests = 0;
  const seller = await serve(t, express().use(async (req, res) => {
    if (req.get("payment-signature")) {
      const payment = decode(req.get("payment-signature"));
      const authorization = { ...payment.payload.authorization, value: dear.amount };
      const raised = { ...payment, accepted: dear, payload: { ...payment.payload, authorization } };
      settled.push((await settle(raised, dear)).success, (await settle(payment, cheap)).success);
    }
    res.status(402).json({ x402Version: 2, accepts: [requests++ === 0 ? cheap : dear] });
  }));
  const user = await newUser(t, "1000");
  assert.deepEqual(await moved(async () => assert.equal((await user.run("fetch", seller)).code, 1)), [10_000n, 10_000n]);
  assert.deepEqual([requests, settled, (await user.status()).spent], [2, [false, true], "0.010000"]);
});

test("on Base the signature is under USDC's own domain, and an offer that states another is not signed", async (t) => {
  const usdc = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
  const terms = (path) => offer({ network: "eip155:8453", asset: usdc, amount: "5", extra: path === "/other" ? { name: "Other" } : {} });
  const seller = await serve(t, express().use((req, res) => req.get("payment-signature")
    ? res.json(decode(req.get("payment-signature")).payload)
    : res.status(402).json({ x402Version: 2, accepts: [terms(req.path)] })));
  const user = await newUser(t, "1");
  assert.match((await user.run("fetch", `${seller}/other`)).err, /EIP-712 domain.*"Other"/);
  const { signature, authorization } = JSON.parse(await user.ok("fetch", seller));
  assert.deepEqual([authorization.validBefore - authorization.validAfter, (await user.status()).spent], [600 + 60, "0.000005"]);
  const fields = { from: "address", to: "address", value: "uint256", validAfter: "uint256", validBefore: "uint256", nonce: "bytes32" };
  assert.ok(await verifyTypedData({
    address: stack.buyer, signature, message: authorization, primaryType: "TransferWithAuthorization",
    domain: { name: "USD Coin", version: "2", chainId: 8453, verifyingContract: usdc },
    types: { TransferWithAuthorization: Object.entries(fields).map(([name, type]) => ({ name, type })) },
  }));
});

test("each payment has a payment-identifier of its own, which the official extension reads", async (t) => {
  const extensions = { [PAYMENT_IDENTIFIER]: declarePaymentIdentifierExtension(true) };
  const seller = await serve(t, express().use((req, res) => req.get("payment-signature")
    ? res.json(extractPaymentIdentifier(decode(req.get("payment-signature"))))
    : res.status(402).json({ x402Version: 2, accepts: [offer({ amount: "5" })], extensions })));
  const user = await newUser(t, "1");
  const ids = [JSON.parse(await user.ok("fetch", seller)), JSON.parse(await user.ok("fetch", seller))];
  assert.ok(ids[0] && ids[1] && ids[0] !== ids[1], `${ids}`);
});

/** Gives records fresh hashes, with none of Tab's code. Their keys are already in RFC 8785's order. */
function forge(records) {
  let prev = "0".repeat(64);
  return records.map((record) => {
    const text = JSON.stringify({ ...record, prev, hash: undefined });
    prev = createHash("sha256").update(text).digest("hex");
    return `${JSON.stringify({ ...JSON.parse(text), hash: prev })}\n`;
  }).join("");
}

async function assertForgeriesFail(user) {
  const path = user.file("decisions.ndjson");
  const sound = readFileSync(path, "utf8");
  const records = sound.trim().split("\n").map((line) => JSON.parse(line));
  const rewritten = forge(records.map((record) => ({ ...record, at: record.at + 1 })));
  for (const [log, code, words] of [[forge(records), 0, /all matching/], [rewritten, 1, /rewritten/], [forge(records.slice(0, 1)), 1, /tail was cut/], ["", 1, /tail was cut/]]) {
    writeFileSync(path, log);
    const verified = await user.run("verify");
    assert.equal(verified.code, code, verified.out);
    assert.match(verified.out, words);
    if (log) await user.ok("verify", "--no-anchors");
  }
  writeFileSync(path, sound);
}

const deploy = async (user) => /contract at (\S+)/.exec(await user.ok("anchor", "deploy", "--rpc", stack.rpcUrl))[1];

test("a log anchored on anvil verifies, and fails once rewritten or cut", async (t) => {
  const [user, auditor] = [await newUser(t, "1"), await newUser(t, "1")];
  const address = await deploy(user);
  for (let round = 0; round < 2; round++) {
    await user.ok("fetch", `${stack.sellerUrl}/cheap`);
    assert.match(await user.ok("anchor"), /Anchored record \d+ in 0x[0-9a-f]{64}/);
  }
  assert.match(await user.ok("anchor"), /Nothing is new/);
  assert.equal(JSON.parse(await user.ok("verify", "--json")).anchors, 2);
  await assertForgeriesFail(user);

  const [log, place] = [user.file("decisions.ndjson"), (await user.status()).anchors];
  assert.equal((await auditor.run("verify", log)).code, 3);
  await auditor.ok("verify", log, "--anchors", place, "--url", stack.rpcUrl);
  assert.equal((await user.run("verify", "--url", stack.sellerUrl)).code, 3);

  // The note of the last anchor is lost, as in a crash: the same head is found on the chain, not sent again.
  const sound = readFileSync(log, "utf8").split(/(?<=\n)/);
  writeFileSync(log, sound.slice(0, -1).join(""));
  assert.ok((await user.ok("anchor")).includes(JSON.parse(sound.at(-1)).txHash));

  const abi = parseAbi(["function anchor(bytes32, bytes32, uint64)", "event Anchored(address indexed sender, bytes32 indexed log, bytes32 head, uint64 count)"]);
  const name = `0x${place.split("/")[3]}`;
  await assert.rejects(chain.simulateContract({ address, abi, functionName: "anchor", args: [name, name, 4n] }), /count must rise/);
  assert.deepEqual((await chain.getContractEvents({ address, abi, fromBlock: 0n })).map((event) => event.args.count), [2n, 4n]);
});

test("anchor --watch commits through KeeperHub's direct execution, and retries a failure", async (t) => {
  const executions = new Map();
  const api = await serve(t, express().use(express.json())
    .use((req, res, next) => (req.get("authorization") === "Bearer kh_test" ? next() : res.sendStatus(401)))
    .post("/api/execute/contract-call", async ({ body, headers }, res) => {
      const executionId = headers["idempotency-key"];
      assert.equal(body.chainId, stack.chainId);
      if (!executions.has(executionId)) {
        const call = { address: body.contractAddress, abi: JSON.parse(body.abi), functionName: body.functionName, args: JSON.parse(body.functionArgs) };
        executions.set(executionId, executions.size === 0 ? null : await chain.writeContract({ ...call, chain: null }));
      }
      res.status(202).json({ executionId, status: executions.get(executionId) ? "unconfirmed" : "failed" });
    })
    .get("/api/execute/:id/status", async (req, res) => {
      const { transactionHash } = await chain.waitForTransactionReceipt({ hash: executions.get(req.params.id) });
      res.set("x-poll-interval-hint", "0").json({ status: "completed", transactionHash });
    }));

  const [user, address] = [await newUser(t, "1"), await deploy(await newUser(t, "1"))];
  await user.ok("fetch", `${stack.sellerUrl}/cheap`);
  Object.assign(user.env, { TAB_EVM_KEY: "", KEEPERHUB_API_URL: api, KEEPERHUB_API_KEY: "kh_wrong" });
  assert.equal((await user.run("anchor", "use", "contract", stack.payTo, "--rpc", stack.rpcUrl, "--keeperhub", stack.buyer)).code, 1);
  await user.ok("anchor", "use", "contract", address, "--rpc", stack.rpcUrl, "--keeperhub", stack.buyer);
  assert.match((await user.run("anchor")).err, /401/);

  const config = JSON.parse(readFileSync(user.file("config.json")));
  writeFileSync(user.file("config.json"), JSON.stringify({ ...config, anchor: { ...config.anchor, everyDecisions: 1 } }));
  const watcher = spawn(BINARY, ["anchor", "--watch"], { env: { ...user.env, KEEPERHUB_API_KEY: "kh_test" } });
  t.after(() => watcher.kill());
  const said = lines(watcher);
  await said.next();
  assert.match((await said.next()).value, /Anchored record 2 in 0x/);
  watcher.kill();
  await once(watcher, "exit");
  assert.equal(executions.size, 2);
  await assertForgeriesFail(user);
});
