// The console of a gateway whose books are private, over real payments on anvil.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { after, test } from "node:test";
import { openForHosts, openHandle, sealedGateway } from "../../support/sealed.mjs";
import { site } from "../../support/site.mjs";
import { MARKUP, assertAccessible, assertMarkupIsText, cells, launch, open, shows, signIn, visit } from "./support/browser.mjs";
import { cleanUp, operate, spend } from "./support/programs.mjs";

/** @import { Page } from "playwright-core" */

const OF_HEDERA = /hedera|hashscan|hbar|HCS|topic|mirror|consensus|publishing|published|(?<!\.)0\.0\.\d/i;
const OF_EARNERS = /counterparties|payout|paid out|earn|tier|graduat|ramp/i;
const OF_NULLS = /\bnull\b|undefined|NaN/;

after(cleanUp);
// Short windows, so that tabs settle.
const net = await sealedGateway(async (config) => writeFile(config, `window = "2s"\n${await readFile(config, "utf8")}`));
const browser = await launch();

/** @type {(own: typeof net, items: number) => Promise<any>} */
const buy = (own, items) => spend(own, { url: `${net.sellerUrl}/feed/${items}` });

/** @type {(t: import("node:test").TestContext, fragment: string, prepare?: (page: Page) => Promise<unknown>) => Promise<Page>} */
const arrive = (t, fragment, prepare) => visit(t, browser, `${net.gatewayUrl}/#${fragment}`, { expected: /status of 401/, prepare });

/** All that the page keeps. @param {Page} page */
const kept = (page) => page.evaluate(() => [sessionStorage.length, localStorage.length, document.cookie]);

test("the admin signs in, stays so over a reload but never on the device, and signs out", async (t) => {
  const page = await arrive(t, "/tabs");
  const addresses = [];
  page.on("request", (request) => addresses.push(request.url()));
  await signIn(page, "wrong");
  await shows(page, "form [role=alert]", "The gateway does not accept that token");
  await assertAccessible(page);
  await signIn(page, "tök en");
  await shows(page, "form [role=alert]", "That is not a token");
  assert.deepEqual(await kept(page), [0, 0, ""]);

  await page.getByLabel("Stay signed in").check();
  await signIn(page, ` ${net.adminToken} `);
  await shows(page, "tbody tr", "researchResearch agent");
  await page.reload();
  await shows(page, ".facts", net.float.slice(0, 8));
  await shows(page, "#state", "Live");
  assert.deepEqual(await kept(page), [1, 0, ""]);
  assert.ok(![...addresses, await page.content()].some((text) => text.includes(net.adminToken)));

  await page.getByRole("button", { name: "Sign out" }).click();
  await shows(page, "h1", "Sign in");
  assert.doesNotMatch(await page.locator("body").innerText(), /research|Sign out|Not signed in|Offline/);
  assert.deepEqual(await kept(page), [0, 0, ""]);
});

test("a spend appears by its event, and no page speaks of Hedera or of earning", async (t) => {
  const own = await openHandle(net, "writer", "--per-call", "0.1", "--name", MARKUP);
  // With the page's timers for idle reading gone, only an event can bring news.
  const page = await arrive(t, "/tabs/writer", (fresh) => fresh.addInitScript(() => (window.setInterval = () => 0)));
  await signIn(page, net.adminToken);
  await shows(page, ".empty", "Nothing spent yet");
  await shows(page, "#state", "Live");
  const { paid } = await buy(own, 25);
  await shows(page, "tbody tr", "Spent");
  const ends = (/** @type {string} */ id) => `${id.slice(0, 8)}…${id.slice(-6)}`;
  const [[, ...receipt]] = await cells(page.locator("tbody tr"));
  const ids = receipt.pop();
  assert.deepEqual(receipt, ["Spent", ends(net.payTo), "$0.0500", "−$0.0500"]);
  assert.ok(ids.includes(paid.transactionId), ids);
  await assertMarkupIsText(page);
  assert.equal((await buy(own, 100)).refused.rule, "PER_CALL_CAP");

  const pages = [
    ["Ceiling", "The allowance binds"],
    ["Receipts", /Repairs.*−\$0\.0500/],
    ["Refusals", "Buy less in one call"],
    ["Settlements", /1 receipt.*\$0\.0500/],
    ["Overview", "Allowance$50.0000 every month"],
    ["Tabs", "tab export books | tab verify --books -"],
    ["Quickstart", "Check the books"],
  ];
  for (const [name, text] of pages) {
    await open(page, name);
    await shows(page, "main", text);
    const shown = await page.locator("body").innerText();
    for (const words of [OF_HEDERA, OF_EARNERS, OF_NULLS]) assert.doesNotMatch(shown, words, name);
    await assertAccessible(page);
  }
  await open(page, "API");
  await shows(page, "main", /Reads need a token.*or an operator's token.*FLOAT_SHORT/s);
  assert.doesNotMatch(await page.locator("main").innerText(), /Hedera|CONTROL_CLUSTER|\/v1\/earn/);
});

test("a tab's hosts are among its sellers, and a refused host has its own advice", async (t) => {
  const host = new URL(net.sellerUrl).host;
  const own = await openForHosts(net, "hosted", net.sellerUrl);
  const page = await arrive(t, "/tabs/hosted");
  await signIn(page, net.adminToken);
  await shows(page, ".facts", `Sellers${host}Allowance`);

  assert.deepEqual((await spend(own, { url: await site((_, response) => response.end()) })).refused.evidence, { hosts: true });
  await open(page, "Refusals");
  await shows(page, "tbody tr", "SELLER_NOT_ALLOWLISTED");
  const [[, asked, rule, , advice]] = await cells(page.locator("tbody tr"));
  assert.equal(asked, "No price");
  assert.match(rule, /only from its listed hosts.*sent nothing/);
  assert.match(advice, /--allow-host.*tab purchases/);
  await assertAccessible(page);

  const long = `*.${"long".repeat(15)}.example.com`;
  await operate(net, "set", "hosted", "--allow-host", long, "--allow-host", "z.example.com", "--allow", net.payTo);
  await open(page, "Overview");
  await shows(page, ".facts", `Sellers${host}, ${long}, z.example.com and 1 more`);
  await assertAccessible(page);
});

test("the API's page describes the pay URL, purchases, search and reports", async (t) => {
  const page = await arrive(t, "/api");
  const routes = [
    ["POST /v1/pay/{url}", /any method.*status 402.*Tab-Note/s],
    ["GET /v1/tabs/{tab}/purchases", /or an operator's token.*Purchase\[\].*paid \| pending/s],
    ["GET /v1/tabs/{tab}/find", /Found\[\].*words/s],
    ["GET /v1/report", /Report.*since/s],
    ["ReportRow", /All of Figures.*seller/s],
  ];
  for (const [title, text] of routes) {
    const entry = page.locator("details", { has: page.locator("summary > code").getByText(title, { exact: true }) });
    await entry.locator("summary").click();
    assert.match(await entry.innerText(), text);
    assert.doesNotMatch(await entry.innerText(), /undefined|\[object/);
  }
  await assertAccessible(page);
});

test("a tab's token reads that tab alone, until it is replaced", async (t) => {
  const own = await openHandle(net, "scout");
  const page = await arrive(t, "/");
  await signIn(page, own.tabToken);
  await shows(page, "h1", "Tab scout");
  await buy(own, 25);
  await shows(page, ".stats", "Available$49.9500");
  assert.equal(await page.locator(".pulse").textContent(), "Every 10 s");

  await page.evaluate(() => (location.hash = "#/tabs/research"));
  await shows(page, ".empty", "Your token reads only the tab scout");
  await open(page, "Your tab");
  await shows(page, "h1", "Tab scout");
  await operate(net, "token", "scout");
  await shows(page, "form [role=alert]", "no longer accepts your token");
  assert.deepEqual(await kept(page), [0, 0, ""]);
});

test("on a public network, addresses and transactions link to BaseScan", async (t) => {
  await buy(net, 25);
  for (const [network, name, host] of [["eip155:8453", "Base", "basescan.org"], ["eip155:84532", "Base Sepolia", "sepolia.basescan.org"]]) {
    const page = await arrive(t, "/tabs", (fresh) => fresh.route("**/health", async (route) => {
      const health = await (await route.fetch()).json();
      await route.fulfill({ json: { ...health, standIn: false, network, floats: { [network]: net.float } } });
    }));
    await signIn(page, net.adminToken);
    assert.equal(await page.getByTitle(net.float).getAttribute("href"), `https://${host}/address/${net.float}`);
    assert.equal(await page.locator("#state .badge").textContent(), name);
    await open(page, "Purchases");
    await shows(page, "tbody tr", "Paid");
    assert.match(await page.locator("tbody a[href*='/tx/']").first().getAttribute("href"), new RegExp(`^https://${host}/tx/0x[\\da-f]{64}$`));
  }
});
