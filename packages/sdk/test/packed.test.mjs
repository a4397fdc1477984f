// The package as a user gets it, with the examples of its README and of the manual.

import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { cleanUp } from "../../../interop/hedera/test/support/cleanup.mjs";
import { dev } from "../../../interop/hedera/test/support/tab.mjs";
import { examples, install, runBothWays, typeCheck, variables } from "../../../interop/support/manual.mjs";

const codes = [...(await examples("packages/sdk/README.md", "js")), ...(await examples("docs/sdk.md", "js"))];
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
  const expected = [/^paid 0\.010000.*Item 5.*0\.2[34]0000 USDC is left\n$/s, /^paid\n$/, /^(-0\.010000 \S+\n){2}-0\.001000 \S+\n$/];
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
  `;
  await typeCheck(folder, "sdk", [...codes, misuse], ["--module", "node16", "--lib", "es2022"]);
});
