import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import * as tab from "keeperhub-tab";
import { ALLOW, deny, newHome, PACKAGE, payment, SELLER, STRANGER, USDC } from "./support.mjs";

const { BudgetPolicy, CounterpartyPolicy, createTab, MemorySpendStore } = tab;
const guarded = (options) =>
  createTab({ agent: "a", counterparty: { allow: [SELLER] }, budget: { capUsd: 1 }, ...options });

test("the list and the cap decide, and the cap can be reached exactly", async () => {
  const { hook, policies, recorder } = await guarded();
  assert.deepEqual(await hook(payment(1, STRANGER)), deny("COUNTERPARTY_NOT_ALLOWLISTED"));
  assert.deepEqual(await hook(payment(1, "nobody")), deny("RECIPIENT_UNDETERMINED"));
  assert.deepEqual(await hook(payment(1_000_000)), ALLOW);
  const refusal = await hook(payment(1));
  assert.deepEqual(refusal, deny("BUDGET_EXCEEDED"));
  assert.match(refusal.message, /\$1\.00/);
  assert.deepEqual(await hook({ tool_name: "Read", tool_input: { file_path: "a" } }), ALLOW);

  assert.deepEqual(policies.map((policy) => policy.name), ["counterparty", "budget"]);
  assert.equal(await policies[1].spent("a"), 1_000_000n);
  const records = await recorder.records();
  assert.deepEqual(records.map((record) => record.decision), [undefined, "deny", "deny", "allow", "deny"]);
  for (const [index, record] of records.entries()) {
    assert.equal(record.prev, records[index - 1]?.hash ?? tab.GENESIS);
    assert.equal(record.hash, tab.hashRecord(record));
    assert.equal(record.hash, createHash("sha256").update(tab.canonical({ ...record, hash: undefined })).digest("hex"));
  }
});

test("payments that race take exactly the cap", async () => {
  const { hook } = await guarded();
  const rulings = await Promise.all(Array.from({ length: 300 }, () => hook(payment(10_000))));
  assert.equal(rulings.filter((ruling) => ruling.decision === "allow").length, 100);
});

test("amounts past 2^53 compare exactly", async () => {
  const { hook } = await guarded({ hook: () => ALLOW, budget: { capUsd: "9007199254.740992" } });
  assert.deepEqual(await hook(payment(2n ** 53n + 1n)), deny("BUDGET_EXCEEDED"));
  assert.deepEqual(await hook(payment("9".repeat(78))), deny("BUDGET_EXCEEDED"));
  assert.deepEqual(await hook(payment(2n ** 53n)), ALLOW);
});

test("without the wallet, KeeperHub's recorded answers come from Tab's own rules", async () => {
  const { cases } = JSON.parse(readFileSync(join(PACKAGE, "../../crates/tab-guard/tests/guard/keeperhub-hook.json")));
  const { hook } = await createTab({ agent: "a" });
  const refused = cases.filter(({ decision }) => decision !== "allow");
  assert.ok(refused.length > 5);
  for (const { name, input, decision, reason } of refused) {
    const ruling = await hook(input);
    assert.equal(ruling.decision, decision === "crash" ? "deny" : decision, name);
    if (reason) assert.equal(ruling.reason, reason, name);
  }
});

test("Tab's own rules read safety.json", async (t) => {
  t.after(newHome);
  const folder = join(newHome(), ".keeperhub");
  mkdirSync(folder);
  const limits = { auto_approve_max_usd: 0.1, ask_threshold_usd: 0.2, block_threshold_usd: 0.5 };
  writeFileSync(join(folder, "safety.json"), JSON.stringify(limits));
  assert.deepEqual(await (await guarded()).hook(payment(600_000)), deny("BLOCKED_BY_SAFETY_RULE"));
});

test("an inner hook is tightened, never loosened", async () => {
  const denying = await guarded({ hook: () => deny("MINE") });
  assert.deepEqual(await denying.hook(payment(1)), deny("MINE"));
  const asking = await guarded({ hook: async () => ({ decision: "ask" }) });
  assert.equal((await asking.hook(payment(1))).decision, "ask");
  assert.deepEqual(await asking.hook(payment(1, STRANGER)), deny("COUNTERPARTY_NOT_ALLOWLISTED"));
  assert.deepEqual(await asking.hook({ ...payment(1), permission_mode: "bypassPermissions" }), deny("ASK_REQUIRED"));
});

test("an inner hook cannot change the call under the guard", async () => {
  const hook = (call) => {
    call.tool_input.paymentChallenge.amount = "1";
    return ALLOW;
  };
  assert.deepEqual(await (await guarded({ hook })).hook(payment(2_000_000)), deny("BUDGET_EXCEEDED"));
});

test("an ask is counted, and an allow released, once", async () => {
  const store = new MemorySpendStore();
  const dear = { name: "dear", evaluate: (_, { amount }) => (amount > 100n ? { decision: "ask" } : ALLOW) };
  const { hook, count, release } = await guarded({ budget: { capUsd: 1, store }, policies: [dear] });
  const [allow, ask] = [await hook(payment(100)), await hook(payment(500))];
  assert.equal(await store.spent("a", 3_600_000), 100n);
  await assert.rejects(release(ask), /"ask", not "allow"/);
  await assert.rejects(release({ ...allow }), /the very object/);
  await count(ask);
  await release(allow);
  await assert.rejects(count(ask), /already/);
  await assert.rejects(release(allow), /already/);
  assert.equal(await store.spent("a", 3_600_000), 500n);
});

test("a call that cannot be read is a deny", async () => {
  const { hook } = await guarded();
  const circular = payment(1);
  circular.tool_input.self = circular;
  for (const call of [undefined, null, "pay", [], {}, circular]) assert.deepEqual(await hook(call), deny("GUARD_ERROR"));
  for (const amount of [NaN, Infinity, -1, "1", 1n]) {
    const call = { tool_name: "wallet_pay", tool_input: { payTo: SELLER, amount, unit: "usd" } };
    assert.deepEqual(await hook(call), deny("AMOUNT_MALFORMED"), String(amount));
  }
});

test("a wrong option is an error that names it", async () => {
  const store = new MemorySpendStore();
  for (const [options, message] of [
    [{ agent: "" }, /agent must be/],
    [{ budgets: {} }, /has no 'budgets'/],
    [{ budget: null }, /budget must be an object/],
    [{ budget: {} }, /capUsd must be/],
    [{ budget: { capUsd: -1 } }, /capUsd/],
    [{ budget: { capUsd: NaN } }, /capUsd/],
    [{ budget: { capUsd: 5n } }, /capUsd must be dollars/],
    [{ budget: { capUsd: 1, windowMs: 0 } }, /windowMs/],
    [{ budget: { capUsd: 1, store: {} } }, /budget\.store must be/],
    [{ budget: { capUsd: 1, store }, policies: [new BudgetPolicy({ capUsd: 2, store })] }, /a store of its own/],
    [{ counterparty: { allow: SELLER } }, /an array of addresses/],
    [{ counterparty: { allow: ["0x123"] } }, /0x123/],
    [{ counterparty: { allow: [USDC.replace("fC", "fc")] } }, /checksum/],
    [{ counterparty: { allow: [], onUnknown: "allow" } }, /onUnknown/],
    [{ policies: [{ evaluate() {} }] }, /policies\[0\]\.name/],
    [{ recorder: {} }, /record\(\)/],
    [{ timeoutMs: Infinity }, /timeoutMs/],
  ]) {
    await assert.rejects(guarded(options), message);
  }
});

test("the built-in policies work alone, and as extras", async () => {
  const list = new CounterpartyPolicy({ allow: [` ${USDC} `], onUnknown: "ask" });
  assert.deepEqual(await list.evaluate("a", { tool: "t", payTo: USDC.toLowerCase() }), ALLOW);
  assert.equal((await list.evaluate("a", { tool: "t" })).decision, "ask");

  const hourly = new BudgetPolicy({ capUsd: "$0.10", windowMs: 3_600_000 });
  const last = { name: "last", evaluate: (_, { amount }) => (amount === 7n ? deny("UNLUCKY") : ALLOW) };
  const { hook } = await guarded({ policies: [hourly, last] });
  assert.deepEqual(await hook(payment(7)), deny("UNLUCKY"));
  assert.deepEqual(await hook(payment(100_000)), ALLOW);
  assert.deepEqual(await hook(payment(1)), deny("BUDGET_EXCEEDED"));
});

test("amounts and intents convert", () => {
  const dollars = [0.25, "$0.25", " 5 ", 0.1 + 0.2, 1e-7, 1e21];
  assert.deepEqual(dollars.map(tab.usdToMicro), [250_000n, 250_000n, 5_000_000n, 300_000n, 0n, 10n ** 27n]);
  for (const bad of [-1, NaN, Infinity, "", "five", 5n]) assert.throws(() => tab.usdToMicro(bad), String(bad));
  assert.deepEqual([0n, 1500n, 5_000_000n].map(tab.formatUsd), ["$0.00", "$0.0015", "$5.00"]);
  assert.throws(() => tab.formatUsd(5), /bigint/);
  assert.equal(tab.canonical({ b: 1n, a: [1.0, "é"] }), '{"a":[1,"é"],"b":"1"}');
  assert.deepEqual(tab.extractIntent(payment(5)), { tool: "mcp__keeperhub__sign", payTo: SELLER, amount: 5n, asset: USDC });
  assert.equal(tab.extractIntent({ tool_name: "Read" }), null);
});
