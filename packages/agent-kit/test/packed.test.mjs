// The package as a user gets it, with the examples of its README.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import { cleanUp } from "../../../interop/hedera/test/support/cleanup.mjs";
import { dev } from "../../../interop/hedera/test/support/tab.mjs";
import { examples, install, runBothWays, typeCheck, variables } from "../../../interop/support/manual.mjs";

const codes = await examples("packages/agent-kit/README.md", "js");
let folder;

before(async () => {
  const { devDependencies } = JSON.parse(await readFile(new URL("../package.json", import.meta.url)));
  const peers = ["@hashgraph/hedera-agent-kit", "@hiero-ledger/sdk"].map((name) => `${name}@${devDependencies[name]}`);
  folder = await install(["sdk", "agent-kit"], peers);
});
after(cleanUp);

test("the examples run by import and by require", async () => {
  const env = variables(await dev("--window", "30d"));
  const expected = [/^Paid 0\.010000 USDC.*answered 200.*Item 5/s, /^tab_quote SUCCESS\n.*rejected.*\ntab_spend ERROR\n$/];
  for (const [n, code] of codes.entries()) {
    for (const output of await runBothWays(folder, code, env)) assert.match(output, expected[n]);
  }
});

test("they type-check under both, and a misuse does not", async () => {
  const misuse = `import { createTabPlugin } from "tab-agent-kit";
    // @ts-expect-error: a tab is a string
    createTabPlugin({ tab: 7 });
    // @ts-expect-error: a timeout is a number
    createTabPlugin({ timeoutMs: "7" });
  `;
  // The Hedera SDK declares its types as an ES module alone, which `node16` cannot require.
  await typeCheck(folder, "agent-kit", [...codes, misuse], ["--module", "nodenext", "--skipLibCheck"]);
});
