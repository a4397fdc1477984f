// A config, a key, a token and an export, as people save them: the same result, or a message that names the cause.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startChain, startTeam } from "./support.mjs";

const chain = await startChain();
const team = await startTeam(chain);
assert.ok((await team.spend(`${chain.sellerUrl}/cheap`)).paid);

const HARMLESS = [
  (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
  (text) => `\uFEFF\n${text.replaceAll("\n", "  \n")}\n \n`,
  (text) => text.trimEnd(),
];
const utf16 = (text) => Buffer.from(`\uFEFF${text}`, "utf16le");
const fenced = (text) => `\`\`\`\n${text}\`\`\`\n`;

/** Runs a command with each form of a file. `same` ones give the clean result, and `named` ones say what they match. */
async function check(name, command, same, named) {
  const clean = team.file(name);
  const having = async (change) => {
    writeFileSync(join(team.dir, name), change(clean));
    const { code, out, err } = await team.shell(command);
    writeFileSync(join(team.dir, name), clean);
    return { code, said: out + err };
  };
  const expected = await having((text) => text);
  assert.equal(expected.code, 0, expected.said);
  for (const change of [...HARMLESS, ...same]) assert.deepEqual(await having(change), expected, `${change}`);
  for (const [change, cause] of [...named, [utf16, /UTF-8/], [() => "", /is empty/]]) {
    const { code, said } = await having(change);
    assert.notEqual(code, 0, `${change}: ${said}`);
    assert.match(said, cause);
    assert.ok(!said.includes(team.key.slice(10, 40)), said);
  }
}

const DOCTOR = "tab doctor | grep -v 'at block'";

test("gateway.toml", () =>
  check("gateway.toml", DOCTOR, [(text) => text.replace('"never"', '" Never" # privé').replace("base-sepolia", "Base-Sepolia")], [
    [fenced, /line 1: .*take out the ``` lines/],
    [(text) => text.replace("network =", "network\u00A0="), /line \d: .*U\+00A0/],
    [(text) => text.replace("version = ", "version =\u00A0"), /line \d: .*U\+00A0/],
    [(text) => text.replace('"never"', "“never”"), /line \d: .*curly quotes/],
    [(text) => `span = "288"\n${text}`, /line 1: .*without quotes/],
    [(text) => `${text}keep_replies = false\n`, /`keep_replies`.*under \[evm\].*goes above/],
    [(text) => text.replaceAll("\n", "\r"), /carriage return/],
    [(text) => text.replace('"evm.key"', '"~/evm.key"'), /~ is not expanded/],
  ]));

test("a key file", () =>
  check("evm.key", DOCTOR, [(key) => `0X${key.toUpperCase()}`, (key) => `"0x${key.trim()}"\n`, (key) => `# the float\r\n${key}`], [
    [(key) => `PRIVATE_KEY=0x${key}`, /take out the name/],
    [(key) => `${key.trim()} # the float`, /a comment after the key/],
    [(key) => key.slice(1), /it has 63/],
    [() => team.float, /as an address does/],
    [() => "apple ".repeat(12), /seed phrase/],
    [() => '{"version":3}', /keystore/],
  ]));

test("a token file", async () => {
  await check("admin.token", "tab operators", [(token) => `# for the gateway\n${token}`], [[(token) => `“${token.trim()}”`, /one line of ASCII/]]);
  // A token may have had these in it since an earlier release, so they stay.
  const token = team.file("admin.token").trim();
  for (const text of [`"${token}"`, `TAB_ADMIN_TOKEN=${token}`, token]) {
    writeFileSync(join(team.dir, "admin.token"), text);
    assert.equal((await team.ok("doctor")).includes("quotes or a variable's name"), text !== token);
  }
});

test("an export", async () => {
  writeFileSync(join(team.dir, "books.jsonl"), await team.ok("export", "books"));
  const objects = (text) => text.trim().split("\n").map((line) => JSON.parse(line));
  const reversed = (text) => objects(text).map((object) => JSON.stringify(Object.fromEntries(Object.entries(object).toReversed()))).join("\n");
  await check("books.jsonl", `tab verify --books books.jsonl --evm-rpc ${chain.rpcUrl} | grep -o '^VALID'`, [reversed], [
    [fenced, /starts with text that is not JSON/],
    [(text) => `// March\n${text}`, /starts with text that is not JSON/],
    [(text) => text.replaceAll("\n", "\r"), /lines end in CR alone/],
    [(text) => JSON.stringify(objects(text)), /a JSON array/],
    [(text) => objects(text).map((object) => JSON.stringify(object, null, 2)).join("\n"), /spread over several lines/],
    [(text) => text.replace('"v":1', '"v":"1"'), /that line was changed: invalid type: string "1"/],
    [(text) => text.slice(text.indexOf("\n")), /that line is missing/],
    [(text) => text.replace(/}\n$/, ",}\n"), /spoiled last line, at line \d+: trailing comma/],
    [(text) => text.slice(0, -9), /cut short/],
  ]);
});
