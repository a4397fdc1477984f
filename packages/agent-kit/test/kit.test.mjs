// The plugin in the real Agent Kit, against a real gateway.

import assert from "node:assert/strict";
import { after, before, mock, test } from "node:test";
import { AbstractHook, AgentMode, classifyToolResult, HederaAgentAPI, ToolDiscovery } from "@hashgraph/hedera-agent-kit";
import { Client } from "@hiero-ledger/sdk";
import { createTabPlugin } from "tab-agent-kit";
import { cleanUp, defer } from "../../../interop/hedera/test/support/cleanup.mjs";
import { entries, getJson, tab } from "../../../interop/hedera/test/support/tab.mjs";
import { gateway, losingReplies } from "../../../interop/support/site.mjs";

let local, client;
const feed = (items) => ({ url: `${local.sellerUrl}/feed/${items}` });
const debits = async () => (await entries(local, "debit")).length;

function load(options = {}, context = {}) {
  const plugins = [createTabPlugin({ baseUrl: local.gatewayUrl, tab: local.tab, token: local.tabToken, ...options })];
  const kit = new HederaAgentAPI(client, context, ToolDiscovery.createFromConfiguration({ plugins }).getAllTools(context));
  const run = async (method, args) => kit.tools.find((tool) => tool.method === method).outputParser(await kit.run(method, args));
  return { kit, run };
}

before(async () => {
  local = await gateway();
  client = Client.forNetwork({ [local.nodeAddress]: local.nodeAccount }, { scheduleNetworkUpdate: false }).setLedgerId("testnet");
  defer(() => client.close());
  // The kit logs each failure that these tests provoke.
  mock.method(console, "error", () => {});
});
after(cleanUp);

test("the kit lists the seven tools", () => {
  const reads = ["balance", "quote", "ceiling", "counterparties", "receipts", "health"].map((name) => [`tab_${name}`, "query"]);
  const listed = load().kit.listTools().map(({ method, toolType }) => [method, toolType]);
  assert.deepEqual(listed, [...reads, ["tab_spend", "transaction"]]);
  assert.throws(() => load({ tab: " " }), /TAB_ACCOUNT_ID/);
});

test("it buys, and the ledger and every read show it", async () => {
  const { run } = load();
  assert.match((await run("tab_quote", feed(25))).humanMessage, /0\.050000 USDC, and a spend would pass/);
  const bought = classifyToolResult(await run("tab_spend", { ...feed(25), max: " $.05 USDC", body: null }));
  assert.deepEqual([bought.kind, bought.data.outcome, bought.data.sellerStatus, bought.data.body.count], ["success", "paid", 200, 25]);
  const [payer, validStart] = bought.transactionId.split("@");
  const { transactions } = await getJson(`${local.mirrorUrl}/api/v1/transactions/${payer}-${validStart.replace(".", "-")}`);
  assert.equal(transactions[0].token_transfers.find(({ account }) => account === local.sellerAccount).amount, 50_000);

  assert.equal((await run("tab_balance")).raw.available, "0.200000");
  assert.equal((await run("tab_ceiling", {})).raw.ceiling, "0.250000");
  assert.equal((await run("tab_health", {})).raw.ok, true);
  assert.deepEqual((await run("tab_counterparties", {})).raw.rows, []);
  const newest = (await run("tab_receipts", { limit: 1 })).raw;
  assert.equal(newest.rows[0].transactionId, bought.transactionId);
  assert.equal((await run("tab_receipts", { after: newest.next })).raw.rows[0].kind, "hold");
});

test("a refusal is an answer with guidance", async () => {
  const { kind, data, humanMessage } = classifyToolResult(await load().run("tab_spend", feed(100)));
  assert.deepEqual([kind, data.outcome, data.rule, data.retryable], ["success", "refused", "PER_CALL_CAP", false]);
  assert.match(humanMessage, /ask your operator/);
});

test("a long body comes in parts that cost nothing more", async () => {
  const { run } = load({ maxBody: 101 });
  const earlier = await debits();
  const body = "🙂".repeat(120);
  const purchase = { url: `${local.sellerUrl}/echo`, body, headers: { "Content-Type": "text/plain" }, idempotencyKey: "long" };
  const parts = [];
  for (let offset = 0; offset !== undefined; ) {
    const { raw } = await run("tab_spend", { ...purchase, offset });
    assert.ok(raw.body.length <= 101 && raw.body.isWellFormed());
    parts.push(raw.body);
    offset = raw.nextOffset;
  }
  assert.equal(parts.join(""), body);
  assert.equal(await debits(), earlier + 1);
});

test("bad arguments, and a mode with a signer, pay nothing", async () => {
  const earlier = await debits();
  for (const [more, why] of [[{ maxx: "0" }, /maxx/], [{ tab: "0.0.7" }, /tab/], [{ max: 0 }, /max/], [{ offset: 5 }, /idempotencyKey/]]) {
    assert.match(classifyToolResult(await load().run("tab_spend", { ...feed(1), ...more })).error, why);
  }
  const context = { mode: AgentMode.RETURN_BYTES };
  assert.match((await load({}, context).run("tab_spend", feed(1))).raw.error, /spendInAnyMode/);
  assert.equal(await debits(), earlier);
  assert.equal((await load({ spendInAnyMode: true }, context).run("tab_spend", feed(1))).raw.outcome, "paid");
});

test("an unknown outcome tells the model which key to repeat", async () => {
  const earlier = await debits();
  const { raw, humanMessage } = await load({ baseUrl: await losingReplies(local.gatewayUrl, Infinity) }).run("tab_spend", feed(1));
  assert.deepEqual([raw.status, raw.errorCode, raw.mayHavePaid], ["ERROR", "NO_REPLY", true]);
  assert.match(humanMessage, /same idempotencyKey/);
  assert.equal((await load().run("tab_spend", { ...feed(1), idempotencyKey: raw.idempotencyKey })).raw.outcome, "paid");
  assert.equal(await debits(), earlier + 1);
});

test("a hook that fails after the payment does not hide it", async () => {
  for (const stage of ["postCoreActionHook", "postToolExecutionHook"]) {
    const hook = Object.assign(new (class extends AbstractHook {})(), { relevantTools: ["tab_spend"] });
    hook[stage] = () => Promise.reject(new Error("the audit log is full"));
    const { raw } = await load({}, { hooks: [hook] }).run("tab_spend", { ...feed(1), idempotencyKey: stage });
    assert.match(raw.error, new RegExp(`audit log is full.*"paid", with idempotencyKey ${stage}`));
  }
});

test("a pause shows in the gateway's health", async () => {
  await tab(["pause"], { TAB_GATEWAY_URL: local.gatewayUrl, TAB_ADMIN_TOKEN: local.adminToken });
  assert.match((await load().run("tab_health")).humanMessage, /cannot pay: its operator has paused it/);
  const { raw } = await load().run("tab_spend", feed(1));
  assert.deepEqual([raw.errorCode, raw.mayHavePaid], ["GATEWAY_PAUSED", false]);
});
