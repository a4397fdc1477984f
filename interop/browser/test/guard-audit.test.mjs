// The log's page, as an auditor uses it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { DESKTOP, MARKUP, PHONE, assertAccessible, assertMarkupIsText, launch, shows, visit } from "./support/browser.mjs";
import { FRIEND, newGuard, rehashed } from "./support/guard.mjs";
import { cleanUp } from "./support/programs.mjs";

after(cleanUp);
const browser = await launch();
const guard = await newGuard();
assert.equal(guard.pay(FRIEND, 250_000), 0);
const saved = join(guard.home, "verifier.html");
await guard.run("ui", "--save", saved);

const [HOUR, DAY] = [3_600_000, 86_400_000];
const START = Date.parse("2025-12-30T20:00:00Z");
const LOG_NAME = "ab".repeat(32);
const PLACE = `hedera:testnet/0.0.7/0.0.5/${LOG_NAME}`;
const TWINS = ["a", "b"].map((digit) => `0x1234567${digit.repeat(26)}7654321`);
const payee = (digit) => `0x${String(digit).repeat(40)}`;

const policy = (agent, cap) =>
  ({ agent, kind: "policy", policy: { allow: [FRIEND], cap: String(cap), hosts: ["api.example"], paused: false, policies: [], windowMs: DAY } });
const allow = (payTo, micro, rest) => ({ kind: "decision", decision: "allow", payTo, amount: String(micro), ...rest });

/** A log of these records, which are an hour apart unless they say when they are. */
function logOf(...records) {
  const whole = records.map((record, index) => ({ agent: "default", at: START + index * HOUR, hash: "", prev: "", seq: 0, v: 1, ...record }));
  return rehashed(whole.map((record) => Object.fromEntries(Object.entries(record).toSorted(([a], [b]) => (a < b ? -1 : 1)))));
}

const give = (page, content, name = "copy.ndjson") =>
  page.setInputFiles("#file", { name, mimeType: "text/plain", buffer: Buffer.from(Array.isArray(content) ? `${content.join("\n")}\n` : content) });

/** The saved page with a log on it, read in India, whose clocks are half an hour off most others. */
async function open(t, lines, options) {
  const inIndia = { newPage: (settings) => browser.newPage({ ...settings, timezoneId: "Asia/Kolkata" }) };
  const page = await visit(t, inIndia, pathToFileURL(saved).href, options);
  await give(page, lines);
  await page.locator("#verdict").waitFor();
  return page;
}

const rows = (page, selector = "") =>
  page.locator(`tbody tr${selector}`).evaluateAll((all) => all.map((row) => Number(row.id.slice("line-".length))).toReversed());

/** A mirror node whose topic holds its `anchors`, as `[count, head]`. It answers once `ready` has resolved. */
async function startMirror(t) {
  const mirror = { anchors: [], status: 200, next: null, ready: undefined };
  const server = createServer(async (_, response) => {
    await mirror.ready;
    const messages = mirror.anchors.map(([count, head]) =>
      ({ payer_account_id: "0.0.5", message: btoa(JSON.stringify({ v: 1, t: "tab.anchor", log: LOG_NAME, count, head })) }));
    response.writeHead(mirror.status, { "access-control-allow-origin": "*" }).end(JSON.stringify({ messages, links: { next: mirror.next } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(mirror, { url: `http://127.0.0.1:${server.address().port}` });
}

const anchorOf = (lines, count) => [count, JSON.parse(lines[count - 1]).hash];

async function compare(page, mirror) {
  await page.getByLabel("Place").fill(PLACE);
  await page.getByLabel("JSON-RPC or mirror node").fill(mirror.url);
  await page.getByRole("button", { name: "Compare" }).click();
}

async function assertOnScreen(page, selector) {
  const { y, height } = await page.locator(selector).boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height, `${selector} is at ${y}`);
}

const varied = logOf(
  policy("default", 50_000_000),
  ...[1, 2, 3, 4, 5, 6, 7].map((digit) => allow(payee(digit), digit * 1_000_000)),
  allow(TWINS[0], 250_000, { call: "toolu_01", host: "shop.example", network: "eip155:8453", asset: "0.0.456858", spent: "28000000", tool: MARKUP }),
  allow(TWINS[1], 10_050),
  allow(TWINS[1], 250_000, { at: Date.parse("2026-03-01T04:00:00Z") }),
  { ...allow(TWINS[1], 250_000, { at: Date.parse("2026-03-01T05:00:00Z") }), decision: "deny", reason: "GUARD_PAUSED" },
);

test("every payee has an exact total, and payees that share their ends can be told apart", async (t) => {
  const page = await open(t, varied);
  const totals = await page.locator(".payees .gauge").allTextContents();
  assert.deepEqual(totals.slice(6), [`${payee(1)}$1.0000`, `${TWINS[1]}$0.260050`, `${TWINS[0]}$0.2500`]);
  await shows(page, "#line-9", TWINS[0]);
  await page.getByRole("button", { name: TWINS[1] }).click();
  await shows(page, "#found", "3 records found, with $0.260050 spent");
  assert.deepEqual(await rows(page), [10, 11, 12]);
  await assertOnScreen(page, "#found");
  await assertAccessible(page);
});

test("times have a year and a zone, and search finds amounts and dates as people write them", async (t) => {
  const page = await open(t, varied);
  await shows(page, "#line-11 time", "2026-03-01 09:30:00 UTC+05:30");
  await shows(page, "[data-key='Spend over time'] .aside", "2025-12-31 to 2026-03-01, UTC+05:30");
  await shows(page, ".chart .at", "2026-03-01 09:30:00 UTC+05:30");
  const labels = await page.locator(".chart .times span").allTextContents();
  assert.deepEqual([labels[0], labels.at(-1)], ["2025-12-31 01:30:00 UTC+05:30", "2026-03-03 19:25:12 UTC+05:30"]);
  const searches = [
    [[9, 11, 12], "0.25", "$0.2500", ".25", "250000"],
    [[10], "$0.01005", "10050", "10,050"],
    [[6], "5", "$5.00"],
    [[11, 12], "2026", "2026-03", "2026-03-01", "Mar 1", "1 March 2026", "march 1, 2026", "Mar 2026", "$0.25 2026"],
    [[11], "9:30:00 2026", "2026-03-01 09:30:00 UTC+05:30", "2026-03-01T04:00:00Z", JSON.parse(varied[10]).hash.slice(0, 8)],
    [[9], "toolu_01", "SHOP.example", "eip155:8453", "0.0.456858", "0.25 dec 31"],
    [[], "0.2", "0.0.45685", "2025-12-30", "$", "(["],
  ];
  for (const [lines, ...queries] of searches) {
    for (const query of queries) {
      await page.getByRole("searchbox").fill(query);
      assert.deepEqual(await rows(page), lines, query);
    }
  }
});

test("a record opens to show every field, as text", async (t) => {
  const page = await open(t, varied);
  await page.getByRole("button", { name: "Open line 9" }).press("Enter");
  const fields = await page.locator("dialog .facts > div").allTextContents();
  const { hash } = JSON.parse(varied[8]);
  for (const field of [`Payee${TWINS[0]}`, "In the window before$28.0000", "Tool calltoolu_01", `Tool${MARKUP}`, `Hash${hash}`]) {
    assert.ok(fields.includes(field), `${field} is not among ${fields}`);
  }
  assert.equal(await page.locator("dialog pre").textContent(), varied[8]);
  await assertMarkupIsText(page);
  await assertAccessible(page);
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Open line 1", exact: true }).click();
  await shows(page, "dialog", /Cap\$50\.0000Window24h.*Listed hostsapi\.example/);
  await shows(page, "#line-1", "to 1 listed payee and the payees of 1 host");
});

test("only anchors that were read, and that match, earn a tick", async (t) => {
  const mirror = await startMirror(t);
  const lines = logOf(policy("default", 1), allow(FRIEND, 1), allow(FRIEND, 1), { kind: "anchor", count: 3 });
  const page = await open(t, lines, { hosts: [mirror.url], expected: /status of 503/ });
  await shows(page, "#verdict.warn", "!Not proven: consistent");
  const cases = [
    [{ anchors: [anchorOf(lines, 3)] }, "good", /✓Unchanged up to record 3.*The later ones have only their hashes/],
    [{ status: 503 }, "warn", /!Not proven: the anchors could not be read.*status 503/],
    [{ status: 200, anchors: [anchorOf(lines, 2)] }, "warn", /!Not proven: an anchor is missing/],
    [{ next: "/api/v1/again" }, "warn", /!Not proven: the anchors could not be read.*the same page/],
  ];
  for (const [change, tone, words] of cases) {
    await compare(page, Object.assign(mirror, change));
    await shows(page, `#verdict.${tone}`, words);
  }
  await give(page, lines.slice(0, 3));
  await compare(page, Object.assign(mirror, { anchors: [], next: null }));
  await shows(page, "#verdict.warn", "!Not proven: no anchor covers this log");
});

test("after a mismatch, the rows between two anchors are marked, and none past the good one is counted", async (t) => {
  const mirror = await startMirror(t);
  const records = [policy("default", 9_000_000), ...Array.from({ length: 6 }, () => allow(FRIEND, 1_000_000))];
  const [original, forged] = [logOf(...records), logOf(...records.with(3, allow(FRIEND, 1)))];
  mirror.anchors = [anchorOf(original, 2), anchorOf(original, 5)];
  const page = await open(t, original, { hosts: [mirror.url] });
  const cases = [
    [forged, /Rewritten somewhere in lines 3 to 5.*Each hash and link holds/, [3, 4, 5], [6, 7]],
    [forged.with(6, "{}"), /Rewritten somewhere in lines 3 to 5.*From line 7/, [3, 4, 5], [6, 7]],
    [["", ...forged], /Rewritten somewhere in lines 4 to 6/, [4, 5, 6], [7, 8]],
    [original.slice(0, 4), /Cut short by 1 record or more/, [], [3, 4]],
  ];
  for (const [lines, words, broken, unproven] of cases) {
    await give(page, lines);
    await compare(page, mirror);
    await shows(page, "#verdict.bad", words);
    assert.deepEqual([await rows(page, ".broken"), await rows(page, ".unproven")], [broken, unproven]);
    await shows(page, ".stats", "$1.0000in records 1 to 2");
  }
});

test("the result of a comparison or a forgery is on the screen", async (t) => {
  const mirror = Object.assign(await startMirror(t), { anchors: [anchorOf(varied, 12)] });
  const page = await open(t, varied, { hosts: [mirror.url] });
  for (const viewport of [PHONE, DESKTOP]) {
    await page.setViewportSize(viewport);
    await compare(page, mirror);
    await shows(page, "#verdict", "Unchanged up to record 12");
    await assertOnScreen(page, "#verdict");
    await page.getByRole("button", { name: "Edit and rehash" }).click();
    await shows(page, "#trial", "Only an anchor catches it");
    await assertOnScreen(page, "#trial");
    await assertOnScreen(page, "#verdict h1");
  }
});

test("the cap stands beside its own window's sum, and a payment through the proxy counts once", async (t) => {
  const later = (hours) => ({ at: START + 2 * DAY + hours * HOUR });
  const page = await open(t, logOf(
    policy("default", 5_000_000),
    allow(FRIEND, 4_000_000),
    allow(FRIEND, 700_000, later(-21)),
    allow(FRIEND, 2_000_000, { counted: false, ...later(0) }),
    allow(FRIEND, 2_000_000, later(0)),
    allow(FRIEND, 2_000_000, { counted: false, of: 5, ...later(0) }),
    { ...policy("other", 1_000_000), ...later(1) },
    allow(FRIEND, 300_000, { agent: "other", ...later(1) }),
    { kind: "release", payTo: FRIEND, amount: "700000", of: 3, ...later(4) },
  ));
  await shows(page, ".stats", "Spent, all time$6.3000in records 1 to 9Allowed41 of them never signed");
  assert.deepEqual(await page.locator(".budget").allTextContents(), ["default, last 24h$2.0000 of $5.0000", "other, last 24h$0.3000 of $1.0000"]);
  await shows(page, "#line-6", /Checked.*repeats record 5/);
  await page.getByLabel("Decision").selectOption("allow");
  assert.deepEqual(await rows(page), [2, 3, 5, 8]);
});

test("a file that is no log is called what it is, and not edited", async (t) => {
  const text = readFileSync(guard.path, "utf8");
  const page = await open(t, text);
  const utf16 = Buffer.from(`\uFEFF${text}`, "utf16le");
  const files = [
    [utf16, "saved as UTF-16"],
    [Buffer.from(utf16).swap16(), "saved as UTF-16"],
    [utf16.subarray(2), "saved as UTF-16"],
    [gzipSync(text), "is compressed"],
    [await guard.run("log", "--csv"), "an export from log --csv"],
    [JSON.stringify(guard.lines().map((line) => JSON.parse(line))), "is JSON, but not a log"],
    [readFileSync(join(guard.home, ".tab/config.json")), "is JSON, but not a log"],
    [text.replaceAll("\n", "\r"), "a carriage return alone"],
    [readFileSync(join(guard.home, ".tab/spend.ledger")), "not a guard's log"],
    [Buffer.from([0x74, 0x00, 0x0d, 0xc4]), "not a guard's log"],
    [Buffer.from([0x7b, 0x9f, 0x0d, 0x7d]), "not a guard's log"],
    ['{"level":"info"}\n', "not a guard's log"],
    ['{"level":"info"}\r\n', "not a guard's log"],
    ["Dear auditor", "not a guard's log"],
    ["\n", "it is empty"],
  ];
  for (const [index, [content, cause]] of files.entries()) {
    await give(page, content, `file-${index}`);
    const said = await page.locator("#notice .note", { hasText: `file-${index} ` }).or(page.locator("#verdict")).textContent();
    assert.ok(said.includes(cause), said);
  }
  writeFileSync(join(guard.home, "copy"), utf16);
  await assert.rejects(guard.run("verify", join(guard.home, "copy")), { stdout: /saved as UTF-16/ });
});

test("a mirror that hangs is given up on, and named", async (t) => {
  const mirror = Object.assign(await startMirror(t), { ready: new Promise(() => {}) });
  // The page's own limit of time passes when the test says so.
  const prepare = (page) => page.addInitScript(() => {
    const limit = new AbortController();
    AbortSignal.timeout = () => limit.signal;
    window.runOutOfTime = () => limit.abort();
  });
  const page = await open(t, varied, { hosts: [mirror.url], prepare });
  await Promise.all([page.waitForRequest(`${mirror.url}/**`), compare(page, mirror)]);
  await page.evaluate("runOutOfTime()");
  await shows(page, "#verdict.warn", `${mirror.url} gave no answer in 30 s.`);
  await shows(page, "#verdict h1", "Not proven: the anchors could not be read");
  assert.equal((await rows(page)).length, varied.length);
});

test("neither a mirror that hangs nor a broken config hides the log", async (t) => {
  const [mirror, live] = [await startMirror(t), await newGuard()];
  let answer;
  mirror.ready = new Promise((resolve) => (answer = resolve));
  const config = join(live.home, ".tab/config.json");
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config)), anchor: { place: PLACE, url: mirror.url } }));
  assert.equal(live.pay(FRIEND, 250_000), 0);
  const page = await visit(t, browser, await live.ui(), { hosts: [mirror.url] });
  await shows(page, "#verdict.warn", "reading the anchors");
  await shows(page, ".budget", "$0.2500 of $1.0000");
  await page.getByRole("searchbox").fill("0.25");

  // The log grows, and is anchored, while the page waits.
  assert.equal(live.pay(FRIEND, 100_000), 0);
  mirror.anchors = [anchorOf(live.lines(), 3)];
  answer();
  await shows(page, "#verdict.good", "Unchanged up to record 3");
  assert.deepEqual([await rows(page), await page.locator("#search:focus").inputValue()], [[2], "0.25"]);

  writeFileSync(config, '{"capUsd": 1,');
  await page.reload();
  await shows(page, "#verdict.warn", /the anchors could not be read.*The config.*config\.json/);
  assert.deepEqual(await rows(page), [1, 2, 3]);
});
