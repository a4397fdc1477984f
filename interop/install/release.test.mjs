// The files in TAB_RELEASE, installed as docs/start/install.md says: outside the checkout, offline, and with no Rust.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { atEnd, folder, shell, start } from "../evm/support.mjs";

const require = createRequire(new URL("../mcp/package.json", import.meta.url));
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const { TAB_RELEASE, TAB_PYTHON_TOOLS } = process.env;
const SELLER = "0x1111111111111111111111111111111111111111";
const files = readdirSync(TAB_RELEASE);
const pathOf = (pattern) => join(TAB_RELEASE, files.find((name) => pattern.test(name)));
const manual = readFileSync(new URL("../../docs/start/install.md", import.meta.url), "utf8");

const tools = folder();
for (const tool of [process.execPath, ...["npm", "npx"].map((name) => join(dirname(process.execPath), name))]) symlinkSync(tool, join(tools, tool.split("/").at(-1)));
for (const name of ["uv", "uvx", "python3"]) symlinkSync(realpathSync(join(TAB_PYTHON_TOOLS, name)), join(tools, name));

/** Somebody with an empty home, who has the release's files in it. */
function newUser() {
  const HOME = folder();
  for (const name of files) symlinkSync(join(TAB_RELEASE, name), join(HOME, name));
  const offline = { npm_config_offline: "true", npm_config_update_notifier: "false", UV_OFFLINE: "1", PIP_NO_INDEX: "1" };
  const env = { HOME, PATH: `${HOME}/.local/bin:${tools}:/usr/bin:/bin`, ...offline };
  async function run(line, more, input) {
    const { code, out, err } = await shell(line, { cwd: HOME, env: { ...env, ...more }, input });
    assert.equal(code, 0, `${line}\n${out}${err}`);
    return out;
  }
  return { HOME, env, run };
}

/** The manual's block of commands that has these words. */
const commands = (words) => "set -e\n" + [...manual.matchAll(/^```sh\n(.*?)^```/gms)].find(([block]) => block.includes(words))[1];

/** Sets the guard up, removes what set it up, and has the hook that stays allow a payment and deny the next. */
async function assertGuards({ HOME, run }, guard, installed) {
  await run(`${guard} init ${SELLER} --cap=1 --for claude && rm -r ${installed}`);
  const { command } = JSON.parse(readFileSync(join(HOME, ".claude/settings.json"), "utf8")).hooks.PreToolUse[0].hooks[0];
  const call = JSON.stringify({ tool_name: "wallet_pay", tool_input: { payTo: SELLER, amount: 1, unit: "usd" } });
  assert.match(command, /keeperhub-tab'? hook/);
  assert.match(await run(command, {}, call), /"allow"/);
  assert.match(await run(`! ${command}`, {}, call), /BUDGET_EXCEEDED/);
}

// The archive's gateway is the one that every other file spends through.
const operator = newUser();
await operator.run("! command -v cargo rustc tab");
await operator.run(commands("tar "));
const net = await start(join(operator.HOME, ".local/bin/tab"), ["dev", "--json", "--port=0", "--window=30d"], { cwd: operator.HOME, env: operator.env }).ready();
const agent = { TAB_GATEWAY_URL: net.gatewayUrl, TAB_ACCOUNT_ID: net.tab, TAB_TOKEN: net.tabToken };
const url = `${net.sellerUrl}/feed/1`;

/** Starts the manual's server of that name with the official client, and buys through it. */
async function assertServesMcp({ HOME, env }, launcher, file) {
  const servers = [...manual.matchAll(/^```json\n(.*?)^```/gms)].map(([, block]) => JSON.parse(`{${block}}`));
  const { command, args } = servers.find((server) => server.command === launcher);
  const client = new Client({ name: "tab-interop", version: "1.0.0" });
  atEnd(() => client.close());
  const server = { command, args: args.map((word) => word.replace(/^\/path\/to\/.*/, file)), cwd: HOME, env: { ...env, ...agent } };
  await client.connect(new StdioClientTransport(server), { timeout: 120_000 });
  const { outcome, amount, body } = (await client.callTool({ name: "tab_spend", arguments: { url } })).structuredContent;
  assert.deepEqual([outcome, amount, body.count], ["paid", "0.002000", 1]);
  await client.close();
}

test("every file has its checksum", () => {
  const summed = readFileSync(join(TAB_RELEASE, "SHA256SUMS"), "utf8").trim().split("\n").map((line) => line.slice(66));
  assert.deepEqual([...summed, "SHA256SUMS"].toSorted(), files.toSorted());
  assert.equal(summed.length, 6);
});

test("the archive pays, verifies its books and guards", async () => {
  assert.equal(JSON.parse(await operator.run(`tab spend ${url} --json`, agent)).paid.amount, "0.002000");
  assert.match(await operator.run(`tab verify --mirror ${net.mirrorUrl}`, agent), /^VALID/m);
  await assertGuards(operator, "keeperhub-tab", ".local/bin/keeperhub-tab");
});

test("uvx starts `tab mcp` and the guard from the wheel", async () => {
  const [user, wheel] = [newUser(), pathOf(/\.whl$/)];
  await assertServesMcp(user, "uvx", wheel);
  await assertGuards(user, `uvx --from '${wheel}' keeperhub-tab`, ".cache");
});

test("the wheel's tag is the glibc that auditwheel says it needs", { skip: process.platform !== "linux" }, async () => {
  const wheel = pathOf(/\.whl$/);
  const shown = await newUser().run(`'${TAB_PYTHON_TOOLS}/auditwheel' show '${wheel}'`);
  assert.equal(/platform\s+tag:\s+"(\w+)"/.exec(shown)[1], /(\w+)\.whl$/.exec(wheel)[1]);
});

test("npx starts `tab mcp` and the guard from the command's tarball", async () => {
  const [user, tarball] = [newUser(), pathOf(/^x402-tab-/)];
  await assertServesMcp(user, "npx", tarball);
  await assertGuards(user, `npx --yes --package '${tarball}' tab guard`, ".npm");
});

test("the SDK pays, and the addon guards", async () => {
  const user = newUser();
  writeFileSync(join(user.HOME, "package.json"), "{}");
  await user.run(commands("npm install"));
  writeFileSync(join(user.HOME, "agent.mjs"), `
    import { createTab as createGuard } from "keeperhub-tab";
    import { createTab } from "tab-sdk";
    const { TAB_GATEWAY_URL: baseUrl, TAB_ACCOUNT_ID: tab, TAB_TOKEN: token } = process.env;
    const { hook } = await createGuard({ agent: "a", budget: { capUsd: 1 } });
    const call = { tool_name: "wallet_pay", tool_input: { amount: 1, unit: "usd" } };
    console.log((await createTab({ baseUrl, token }).spend({ tab, url: "${url}" })).outcome, (await hook(call)).decision, (await hook(call)).reason);`);
  assert.equal(await user.run("node agent.mjs", agent), "paid allow BUDGET_EXCEEDED\n");
  const { os, cpu } = JSON.parse(readFileSync(join(user.HOME, "node_modules/keeperhub-tab/package.json"), "utf8"));
  assert.deepEqual([os, cpu], [[process.platform], [process.arch]]);
  await assertGuards(user, "node_modules/.bin/keeperhub-tab", "node_modules");
});

test("the Agent Kit's plugin pays", async () => {
  const user = newUser();
  // Other people's packages come from the checkout, so that npm asks no registry for a name of ours.
  const theirs = (name) => realpathSync(new URL(`../../packages/agent-kit/node_modules/${name}`, import.meta.url));
  const links = ["zod", "@hashgraph/hedera-agent-kit", "@hiero-ledger/sdk"].map((name) => [name, `file:${theirs(name)}`]);
  writeFileSync(join(user.HOME, "package.json"), JSON.stringify({ dependencies: Object.fromEntries(links) }));
  await user.run("npm install --ignore-scripts --legacy-peer-deps ./tab-sdk-*.tgz ./tab-agent-kit-*.tgz");
  const readme = readFileSync(join(user.HOME, "node_modules/tab-agent-kit/README.md"), "utf8");
  writeFileSync(join(user.HOME, "agent.mjs"), /^```js\n(.*?)^```/ms.exec(readme)[1]);
  assert.match(await user.run("node agent.mjs", { ...agent, SELLER_URL: net.sellerUrl }), /^Paid 0\.010000 USDC/);
});
