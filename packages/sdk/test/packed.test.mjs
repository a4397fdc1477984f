// The package as a user gets it, with the examples of its README.

import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { cleanUp } from "../../../interop/hedera/test/support/cleanup.mjs";
import { dev } from "../../../interop/hedera/test/support/tab.mjs";
import { examples, install, runBothWays, typeCheck, variables } from "../../../interop/support/manual.mjs";

const codes = await examples("packages/sdk/README.md", "js");
let folder;

before(async () => {
  folder = await install(["sdk"]);
});
after(cleanUp);

test("it brings no other package", async () => {
  assert.deepEqual((await readdir(join(folder, "node_modules"))).filter((name) => !name.startsWith(".")), ["tab-sdk"]);
});

test("the examples run by import and by require", async () => {
  const env = variables(await dev("--window", "30d"));
  const expected = [/^paid 0\.010000.*Item 5.*0\.2[34]0000 USDC is left\n$/s, /^paid\n$/, /^200 0\.010000\n402 PER_CALL_CAP\n$/];
  expected.push(/^(-0\.010000 \S+\n){2}-0\.001000 \S+\n(-0\.010000 \S+\n){2}$/);
  for (const [n, code] of codes.entries()) {
    for (const output of await runBothWays(folder, code, env)) assert.match(output, expected[n]);
  }
});

test("they type-check under both, and a misuse does not", async () => {
  const misuse = `import { createTab } from "tab-sdk";
    // @ts-expect-error: an amount is a string
    const result = await createTab({ baseUrl: "" }).spend({ tab: "", url: "", max: 0.05 });
    // @ts-expect-error: only a refusal has a rule
    console.log(result.rule);
    // @ts-expect-error: a report is not summed by that
    await createTab({ baseUrl: "" }).report({ by: ["seller", "colour"] });
  `;
  await typeCheck(folder, "sdk", [...codes, misuse], ["--module", "node16", "--lib", "es2022"]);
});

test("the paying fetch has the standard type, with Node's types or a browser's", async () => {
  const code = `import { createFetch } from "tab-sdk";
    const paying: typeof fetch = createFetch({ baseUrl: "", token: process.env.TAB_TOKEN });
  `;
  for (const lib of ["es2022", "es2022,dom"]) await assert.doesNotReject(typeCheck(folder, "sdk", [code], ["--module", "node16", "--lib", lib]));
});

test("a program for a gateway on Hedera needs no check for null, and one for any gateway does", async () => {
  const onHedera = `import { createTab, type Health, type TabClient } from "tab-sdk";
    const client: TabClient = createTab({ baseUrl: "" });
    const { topics, floatAccount, mirrorUrl, token } = await client.health();
    const texts: string[] = [topics.receipts, floatAccount, mirrorUrl, token];
    const health: Health = {
      ok: true, network: "hedera:testnet", token, window: 1, windowSeconds: 1, topics, floatAccount, mirrorUrl, standIn: true, version: "",
    };
    const { spend, quote, state, holds, receipts, counterparties, ceiling, settlements, tabs } = client;
    const fake: ReturnType<typeof createTab> = {
      spend, quote, state, holds, receipts, counterparties, ceiling, settlements, tabs, health: async () => health,
    };
  `;
  const anywhere = `import { type AnyHealth, createTab } from "tab-sdk";
    const health: AnyHealth = await createTab({ baseUrl: "" }).health();
    console.log(health.publish, health.floats?.[health.network], health.topics?.receipts);
    // @ts-expect-error: a gateway may have no topics
    console.log(health.topics.receipts);
  `;
  await assert.doesNotReject(typeCheck(folder, "sdk", [onHedera, anywhere], ["--module", "node16", "--lib", "es2022"]));
});

test("a program that knows six rules still compiles, and one with a key can name the seventh", async () => {
  const six = `import { createTab, type Rule } from "tab-sdk";
    const client = createTab({ baseUrl: "" });
    const advice: Record<Rule, string> = {
      TAB_FROZEN: "", PER_CALL_CAP: "", CONTROL_CLUSTER: "", SELLER_NOT_ALLOWLISTED: "", WINDOW_CAP: "", CEILING_EXCEEDED: "",
    };
    const order = { tab: "", url: "" };
    const [result, { wouldRefuse }, [receipt]] = await Promise.all([client.spend(order), client.quote(order), client.receipts("")]);
    if (result.outcome === "refused" && wouldRefuse && receipt.rule) console.log(advice[result.rule], advice[wouldRefuse.rule], advice[receipt.rule]);
  `;
  const seven = `import { type AnyRefused, createTab } from "tab-sdk";
    const result = await createTab({ baseUrl: "" }).spend({ tab: "", url: "", wait: 60 });
    if (result.outcome === "refused") {
      const refused: AnyRefused = result;
      console.log(refused.rule === "KEY_LIMIT", result.approval?.id);
    }
  `;
  await assert.doesNotReject(typeCheck(folder, "sdk", [six, seven], ["--module", "node16", "--lib", "es2022"]));
});
