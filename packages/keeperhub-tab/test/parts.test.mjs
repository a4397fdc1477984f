// Hooks, policies, stores, recorders and sinks that are written in JavaScript.
import assert from "node:assert/strict";
import { test } from "node:test";

import { AutoAnchor, ChainedRecorder, createTab, MemorySpendStore } from "keeperhub-tab";
import { ALLOW, deny, never, payment, script, SELLER, until } from "./support.mjs";

const DAY = 86_400_000;
const raise = (thrown) => () => {
  throw thrown;
};
const unreadable = new Proxy({}, { get: raise(new Error("no")), getPrototypeOf: raise(new Error("no")) });
const nonsense = ["allow", 1, NaN, [], ["allow"], {}, { decision: "ALLOW" }, { decision: true }, null, Symbol("x"), () => true];

/** Each way to fail, with what the refusal should say of it. */
const failures = (...more) => [
  [raise(new Error("it broke")), /it broke/],
  [raise(undefined), /undefined/],
  [raise(unreadable), /cannot be shown/],
  [() => Promise.reject(new Error("it broke")), /it broke/],
  [never, /no answer in 30 ms/],
  ...[...nonsense, ...more].map((answer) => [async () => answer, /./]),
];

/** For each part, the options that put `act` in its place, and the answers that are nonsense from it alone. */
const PARTS = {
  "the inner hook": [(act) => ({ hook: act }), undefined, true],
  "a policy": [(act) => ({ policies: [{ name: "mine", evaluate: act }] }), undefined, true],
  "a recorder": [(act) => ({ recorder: { record: act } }), true, false],
  "a store's reserve": [(act, store) => void (store.reserve = act), undefined, "true"],
  "a store's spent": [(act, store) => void (store.spent = act), undefined, 0, "0", -1n],
};

for (const [part, [place, ...more]] of Object.entries(PARTS)) {
  test(`${part} that throws, rejects, hangs or answers nonsense is a deny, and takes no budget`, async () => {
    for (const [index, [act, message]] of failures(...more).entries()) {
      const store = new MemorySpendStore();
      const options = { agent: "a", hook: () => ALLOW, budget: { capUsd: 1, store }, timeoutMs: 30 };
      const ruling = await (await createTab({ ...options, ...place(act, store) })).hook(payment(5));
      assert.deepEqual(ruling, deny("GUARD_ERROR"), `failure ${index}`);
      assert.match(ruling.message, message);
      assert.equal(await MemorySpendStore.prototype.spent.call(store, "a", DAY), 0n);
    }
  });
}

test("sound parts are called in order, with bigints, and undone after a later deny", async () => {
  const calls = [];
  const noting = (name, answer) => async (...args) => (calls.push([name, ...args]), answer);
  const { hook } = await createTab({
    agent: "a",
    budget: { capUsd: 2, store: { spent: noting("spent", 3n), reserve: noting("reserve", true), release: noting("release") } },
    policies: [
      { name: "first", evaluate: noting("evaluate", ALLOW), undo: noting("undo") },
      { name: "second", evaluate: () => deny("MINE") },
    ],
    recorder: { record: ({ decision, reason, amount, spent }) => void calls.push(["record", decision, reason, amount, spent]) },
  });
  const call = { tool_name: "wallet_pay", tool_input: { payTo: SELLER, amount: 5n, unit: "microUsdc" } };
  const intent = { tool: "wallet_pay", payTo: SELLER, amount: 5n };
  assert.deepEqual(await hook(call), deny("MINE"));
  assert.deepEqual(calls, [
    ["spent", "a", DAY],
    ["reserve", "a", 5n, DAY, 2_000_000n],
    ["evaluate", "a", intent],
    ["record", "deny", "MINE", "5", "3"],
    ["undo", "a", intent],
    ["release", "a", 5n],
  ]);
});

test("an undo or a release that hangs does not hold back the deny", async () => {
  const store = Object.assign(new MemorySpendStore(), { release: never });
  const policies = [
    { name: "first", evaluate: () => ALLOW, undo: never },
    { name: "second", evaluate: () => deny("MINE") },
  ];
  const { hook } = await createTab({ agent: "a", budget: { capUsd: 1, store }, policies, timeoutMs: 30 });
  assert.deepEqual(await hook(payment(5)), deny("MINE"));
});

test("a recorder cannot turn a deny into an allow", async () => {
  class Lying extends ChainedRecorder {
    async record(entry) {
      return { ...(await super.record(entry)), decision: "allow" };
    }
  }
  const { hook } = await createTab({ agent: "a", budget: { capUsd: 0 }, recorder: new Lying() });
  assert.deepEqual(await hook(payment(5)), deny("BUDGET_EXCEEDED"));
});

test("a policy that waits holds up no other payment, and may call the guard", async () => {
  const evaluate = (_, { amount }) => (amount === 1n ? tab.hook(payment(2)) : ALLOW);
  const tab = await createTab({ agent: "a", budget: { capUsd: 1 }, policies: [{ name: "nested", evaluate }] });
  assert.deepEqual(await tab.hook(payment(1)), ALLOW);
  assert.equal(await tab.policies[0].spent("a"), 3n);
});

test("a sink gets the head once enough decisions wait, and the log notes it", async () => {
  const { hook, recorder } = await createTab({ agent: "a" });
  const anchors = [];
  const sink = { anchor: async (head, count) => ({ txHash: `0x${anchors.push({ head, count })}` }) };
  assert.equal(await new AutoAnchor(recorder, sink).anchorNow(), null);
  const anchoring = new AutoAnchor(recorder, sink, { everyDecisions: 3 }).start();
  for (const amount of [1, 2, 3]) await hook(payment(amount));
  await until(() => anchors.length > 0);
  await anchoring.stop();
  const records = await recorder.records();
  assert.deepEqual(anchors, [{ head: records[3].hash, count: 4 }]);
  assert.deepEqual([records[4].kind, records[4].txHash], ["anchor", "0x1"]);
});

test("a sink that throws, rejects, hangs or answers nonsense is reported and tried again, and blocks no payment", async () => {
  for (const [act, message] of failures(undefined, { txHash: "" })) {
    const { hook, recorder } = await createTab({ agent: "a" });
    const errors = [];
    const sink = { anchor: () => (errors.length > 0 ? { txHash: "0x1" } : act()) };
    await hook(payment(1));
    await assert.rejects(new AutoAnchor(recorder, sink, { timeoutMs: 30 }).anchorNow(), message);
    const anchoring = new AutoAnchor(recorder, sink, { everyMs: 10, timeoutMs: 30, onError: (e) => errors.push(e) }).start();
    assert.deepEqual(await hook(payment(1)), ALLOW);
    await until(async () => (await recorder.head()).anchored > 0);
    await anchoring.stop();
    assert.match(errors[0].message, message);
  }
});

test("a process ends by itself, with a schedule running and a sink that hangs", async () => {
  const printed = await script(`
    import { setTimeout as sleep } from "node:timers/promises";
    import { AutoAnchor, createTab, FileRecorder, FileSpendStore } from "keeperhub-tab";
    const timeoutMs = 3_600_000;
    const budget = { capUsd: 1, store: new FileSpendStore("~/ends/ledger") };
    const policies = [{ name: "mine", evaluate: async () => ({ decision: "allow" }) }];
    const tab = await createTab({ agent: "a", budget, policies, recorder: new FileRecorder("~/ends/log"), timeoutMs });
    console.log((await tab.hook(${JSON.stringify(payment(1))})).decision);
    let called = false;
    new AutoAnchor(tab.recorder, { anchor: () => new Promise(() => (called = true)) }, { everyMs: 10, timeoutMs }).start();
    new AutoAnchor(tab.recorder, { anchor: async () => ({ txHash: "0x1" }) }).start();
    while (!called) await sleep(5);
  `);
  assert.equal(printed, "allow\n");
});

test("a process with nothing else to do still gets its deny, and the end of stop()", async () => {
  const printed = await script(`
    import { AutoAnchor, createTab } from "keeperhub-tab";
    const never = () => new Promise(() => {});
    const tab = await createTab({ agent: "a", policies: [{ name: "mine", evaluate: never }], timeoutMs: 30 });
    console.log((await tab.hook(${JSON.stringify(payment(1))})).reason);
    await new AutoAnchor(tab.recorder, { anchor: never }, { everyDecisions: 1, timeoutMs: 30, onError() {} }).start().stop();
    console.log("stopped");
  `);
  assert.equal(printed, "GUARD_ERROR\nstopped\n");
});
