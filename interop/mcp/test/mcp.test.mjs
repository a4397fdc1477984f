// `tab mcp`, started from the manual's configuration by the official client, which checks each result against its schema.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { cleanUp, defer } from "../../hedera/test/support/cleanup.mjs";
import { entries, tab } from "../../hedera/test/support/tab.mjs";
import { examples, PATH, variables } from "../../support/manual.mjs";
import { gateway, losingReplies, site } from "../../support/site.mjs";

const PATIENT = { timeout: 120_000 };
let local, mcp;
const feed = (items) => ({ url: `${local.sellerUrl}/feed/${items}` });
const debits = async () => (await entries(local, "debit")).length;

async function connect(overrides = {}) {
  const server = JSON.parse((await examples("docs/mcp.md", "json"))[0]).mcpServers.tab;
  const env = Object.fromEntries(Object.keys(server.env).map((name) => [name, variables(local)[name]]));
  const client = new Client({ name: "tab-interop", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ ...server, env: { PATH, ...env, ...overrides } }), PATIENT);
  defer(() => client.close());
  const { tools } = await client.listTools(undefined, PATIENT);
  const call = (name, args) => client.callTool({ name, arguments: args }, undefined, PATIENT);
  async function answer(name, args) {
    const { isError, content, structuredContent } = await call(name, args);
    assert.ok(!isError, content[0].text);
    assert.deepEqual(JSON.parse(content[0].text), structuredContent);
    return structuredContent;
  }
  return { tools, call, answer };
}

before(async () => {
  local = await gateway();
  mcp = await connect();
});
after(cleanUp);

test("it lists exactly the seven tools, and only one is not read-only", () => {
  const reads = ["balance", "quote", "ceiling", "counterparties", "receipts", "health"].map((name) => [`tab_${name}`, true]);
  assert.deepEqual(mcp.tools.map(({ name, annotations }) => [name, annotations.readOnlyHint]), [...reads, ["tab_spend", false]]);
  for (const { name, inputSchema, outputSchema } of mcp.tools) {
    assert.equal(outputSchema.type, "object", name);
    assert.doesNotMatch(JSON.stringify([inputSchema, outputSchema]), /\$ref/, name);
    for (const { type } of Object.values(inputSchema.properties)) assert.equal(typeof type, "string", name);
  }
  assert.match(mcp.tools.at(-1).description, /one new idempotencyKey for each purchase.*unknown.*same key/);
});

test("it buys once for a key, and every read shows it", async () => {
  assert.equal((await mcp.answer("tab_quote", feed(25))).price, "0.050000");
  const bought = await mcp.answer("tab_spend", { ...feed(25), max: "$0.05" });
  assert.deepEqual([bought.outcome, bought.amount, bought.sellerStatus, bought.body.count], ["paid", "0.050000", 200, 25]);
  const again = await mcp.answer("tab_spend", { ...feed(25), max: "0.05", idempotencyKey: bought.idempotencyKey });
  assert.equal(again.transactionId, bought.transactionId);

  assert.equal((await mcp.answer("tab_balance")).available, "0.200000");
  assert.equal((await mcp.answer("tab_ceiling")).ceiling, "0.250000");
  assert.equal((await mcp.answer("tab_health")).ok, true);
  assert.deepEqual(await mcp.answer("tab_counterparties"), { rows: [] });
  const newest = await mcp.answer("tab_receipts", { limit: 1 });
  assert.equal(newest.rows[0].transactionId, bought.transactionId);
  assert.equal((await mcp.answer("tab_receipts", { after: newest.next })).rows[0].kind, "hold");
});

test("a refusal is a result with guidance", async () => {
  const { outcome, rule, retryable, guidance, evidence } = await mcp.answer("tab_spend", feed(100));
  assert.deepEqual([outcome, rule, retryable, evidence.cap], ["refused", "PER_CALL_CAP", false, "0.0500"]);
  assert.match(guidance, /ask your operator/);
  assert.equal((await mcp.answer("tab_quote", feed(100))).wouldRefuse.rule, rule);
  assert.equal((await mcp.answer("tab_receipts", { kind: "refusal" })).rows[0].rule, rule);
});

test("a long body comes in parts of the stated size, which cost nothing more", async () => {
  const earlier = await debits();
  const body = "é🙂".repeat(25_000);
  const purchase = { url: `${local.sellerUrl}/echo`, body, headers: { "Content-Type": "text/plain" }, idempotencyKey: "long" };
  const parts = [];
  for (let offset = 0; offset !== undefined; ) {
    const part = await mcp.answer("tab_spend", { ...purchase, offset });
    assert.equal(part.truncated ?? false, part.nextOffset !== undefined);
    parts.push(part.body);
    offset = part.nextOffset;
  }
  assert.deepEqual(parts.map((part) => [...part].length), [20_000, 20_000, 10_000]);
  assert.equal(parts.join(""), body);
  assert.equal(await debits(), earlier + 1);
});

test("a seller cannot flood the model by another door", async () => {
  const small = await connect({ TAB_MCP_MAX_BODY: "101" });
  const binary = await site((_, response) => response.setHeader("content-type", `image/${"x".repeat(9000)}`).end(Buffer.alloc(9000)));
  const { bodyBase64, nextOffset, contentType } = await small.answer("tab_spend", { url: binary });
  assert.deepEqual([bodyBase64.length, nextOffset, contentType.length], [100, 100, 1000]);

  const accepts = Array(100).fill({ scheme: "x".repeat(80), network: "hedera:testnet", amount: "1", asset: "a", payTo: "b" });
  const unpayable = await site((_, response) => response.writeHead(402).end(JSON.stringify({ x402Version: 2, accepts })));
  for (const tool of ["tab_spend", "tab_quote"]) {
    const { isError, content } = await small.call(tool, { url: unpayable });
    assert.ok(isError && /offer 1/.test(content[0].text) && content[0].text.length < 1500, content[0].text);
  }
});

test("bad arguments are errors that the model can read, and pay nothing", async () => {
  const earlier = await debits();
  const slips = [[{ maxx: "0" }, /maxx/], [{ tab: "0.0.7" }, /`tab`/], [{ max: 0 }, /max/], [{ max: "1,5" }, /comma/], [{ offset: 5 }, /idempotencyKey/]];
  for (const [more, why] of slips) {
    const { isError, content } = await mcp.call("tab_spend", { ...feed(1), ...more });
    assert.ok(isError);
    assert.match(content[0].text, why);
  }
  assert.equal(await debits(), earlier);
  await assert.rejects(mcp.call("tab_withdraw", {}), /no tool is named/);
  await assert.rejects(tab(["mcp"]), /TAB_ACCOUNT_ID/);
});

test("an unknown outcome tells the model which key to repeat", async () => {
  const earlier = await debits();
  const flaky = await connect({ TAB_GATEWAY_URL: await losingReplies(local.gatewayUrl, 1) });
  const { isError, structuredContent: lost } = await flaky.call("tab_spend", feed(1));
  assert.deepEqual([isError, lost.outcome, lost.mayHavePaid], [true, "failed", true]);
  assert.match(lost.guidance, /same idempotencyKey/);
  assert.equal((await flaky.answer("tab_spend", { ...feed(1), idempotencyKey: lost.idempotencyKey })).outcome, "paid");
  assert.equal(await debits(), earlier + 1);
});
