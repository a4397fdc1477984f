// Running a gateway from the console: tabs, keys, stops and operators, over real payments on anvil.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { site } from "../../support/site.mjs";
import { PHONE, assertAccessible, cells, launch, open, press, shows, tabTo, visit } from "./support/browser.mjs";
import { cleanUp } from "./support/programs.mjs";
import { addKey, addOperator, addTab, answer, api, askAbout, enter, pay, takeToken, teamGateway } from "./support/team.mjs";

after(cleanUp);
const net = await teamGateway();
const browser = await launch();
const admin = await addOperator(net, "ada", "admin");
const host = new URL(net.sellerUrl).host;
const [CHEAP, FEED] = [`${net.sellerUrl}/cheap`, `${net.sellerUrl}/feed/25`];

const closed = (page) => page.locator("dialog > *").waitFor({ state: "detached" });
const mistakes = (page) => page.locator("dialog [aria-invalid] + small").allTextContents();
const lastAction = async () => (await api(net, "GET", "/v1/admin/actions?order=desc&limit=1"))[0];

test("a tab is opened from a form that explains each mistake, and its token pays", async (t) => {
  const page = await enter(t, browser, net, admin, "/tabs", { expected: /status of 40[019]/ });
  await press(page, "Open a tab");
  await answer(page, "Open the tab", { Handle: "my team", "Most for a call": "0,05", "Most in a window": "1.0000001" });
  assert.deepEqual(await mistakes(page), [
    "Use a letter, then up to 39 letters, digits and hyphens.",
    "This is needed.",
    "Give an amount in dollars, such as 5 or 0.25.",
    "An amount has at most six places after the point.",
  ]);
  assert.equal(await page.locator(":focus").getAttribute("name"), "tab");
  await assertAccessible(page);

  const terms = { Name: "Support desk", Allowance: " $1,000 ", "Most for a call": "$ .06", "Most in a window": "5 USDC", "Listed hosts": ` ${host},\n` };
  await answer(page, "Open the tab", { Handle: "research", ...terms });
  await shows(page, "dialog [role=alert]", /Nothing was changed\..*research/);
  await answer(page, "Open the tab", { Handle: " Support " });
  await shows(page, "dialog", "The token of support");
  await assertAccessible(page);
  const token = await takeToken(page);
  await shows(page, ".heading", /Tab support.*Support desk/);
  assert.ok(!(await page.content()).includes(token));

  const { allowance, everyMonth, perCallCap, windowCap, hosts } = await api(net, "GET", "/v1/tabs/support");
  assert.deepEqual([allowance, everyMonth, perCallCap, windowCap, hosts], ["1000.000000", true, "0.060000", "5.000000", [host]]);
  assert.equal((await pay(net, token, FEED)).paid, "0.050000");
});

test("a form outlasts refreshes, and sends only what was changed", async (t) => {
  const token = await addTab(net, "edited", { allow: [net.payTo], allowHosts: ["a.example", "b.example"] });
  const page = await enter(t, browser, net, admin, "/tabs/edited");
  await press(page, "Change terms");
  await page.getByLabel("sellers that are not listed").check();
  await page.getByLabel("Listed hosts").fill("b.example\nC.example");
  await page.getByLabel("Ask a person, up to").pressSequentially("$2");
  await api(net, "PATCH", "/v1/admin/tabs/edited", { perCall: "0.07" });
  await pay(net, token, FEED);
  await shows(page, ".stats", "Available$49.9500");
  await page.keyboard.type(".5\n");
  await closed(page);

  assert.deepEqual(JSON.parse((await lastAction()).body), { allowHosts: ["c.example"], dropHosts: ["a.example"], askUpTo: "2.500000", askStrangers: true });
  const { perCallCap, hosts, askUpTo } = await api(net, "GET", "/v1/tabs/edited");
  assert.deepEqual([perCallCap, hosts, askUpTo], ["0.070000", ["b.example", "c.example"], "2.500000"]);

  await shows(page, ".facts", "c.example");
  await press(page, "Change terms");
  await page.getByLabel("It renews").selectOption("Each week");
  await answer(page, "Save", { "Ask a person, up to": "" });
  await closed(page);
  const changed = await api(net, "GET", "/v1/tabs/edited");
  assert.deepEqual([changed.everySeconds, changed.askUpTo], [604_800, undefined]);
});

test("a key is added by keyboard on a phone, stops at its limit, and is changed and revoked", async (t) => {
  await addTab(net, "shared", { allow: [net.payTo] });
  const page = await enter(t, browser, net, admin, "/tabs/shared/keys", { device: { viewport: PHONE } });
  await tabTo(page, "Add a key");
  await page.keyboard.type("scout");
  await tabTo(page, "Limit", null);
  await page.keyboard.type("$0.06");
  await tabTo(page, "Expires in", null);
  await page.keyboard.type("30 days\n");
  const token = await page.locator("dialog pre").textContent();
  await tabTo(page, "Done");
  await closed(page);

  assert.equal((await pay(net, token, FEED)).paid, "0.050000");
  assert.equal((await pay(net, token, FEED)).refused.rule, "KEY_LIMIT");
  await shows(page, "tbody tr", /scoutActiveuntil .*\$0\.0600 every month\$0\.0500\$0\.0100/);
  await assertAccessible(page);

  await press(page, "Change scout");
  await answer(page, "Save", { Limit: "1" });
  await shows(page, "tbody tr", "$1.0000 every month");
  assert.equal((await pay(net, token, FEED)).paid, "0.050000");

  await press(page, "Change scout");
  await answer(page, "Save", { Limit: "", "Expires in": "Never" });
  await shows(page, "tbody tr", "scoutActiveThe tab's");

  await press(page, "Revoke scout");
  await page.keyboard.press("Enter");
  await closed(page);
  assert.equal((await pay(net, token, CHEAP)).status, 200, "Enter alone must not revoke");
  await press(page, "Revoke scout");
  await answer(page, "Revoke it");
  await shows(page, "tbody tr", "Revoked");
  assert.equal((await pay(net, token, CHEAP)).status, 401);
});

test("a freeze, a pause and a new token each stop an agent", async (t) => {
  const token = await addTab(net, "stopped", { allow: [net.payTo] });
  const page = await enter(t, browser, net, admin, "/tabs/stopped");
  await press(page, "Freeze");
  await answer(page, "Freeze it");
  await shows(page, ".heading", "Frozen");
  assert.equal((await pay(net, token, CHEAP)).refused.rule, "TAB_FROZEN");
  await press(page, "Unfreeze");
  await answer(page, "Unfreeze it");
  await press(page, "Replace token");
  await answer(page, "Replace it");
  const fresh = await takeToken(page);
  assert.equal((await pay(net, token, CHEAP)).status, 401);

  await open(page, "Tabs");
  await press(page, "Pause all spending");
  await answer(page, "Pause");
  await shows(page, "#alerts", "Spending is paused");
  assert.equal((await pay(net, fresh, CHEAP)).status, 503);
  await press(page, "Resume spending");
  await answer(page, "Resume");
  await page.locator("#alerts .note").waitFor({ state: "detached" });
  assert.equal((await pay(net, fresh, CHEAP)).paid, "0.001000");
});

test("an operator is added and revoked, which signs them out, and the record says who did what", async (t) => {
  const page = await enter(t, browser, net, admin, "/operators");
  await press(page, "Add an operator");
  await page.getByLabel("Role").selectOption("approve");
  await answer(page, "Add the operator", { Name: "dana" });
  const token = await takeToken(page);
  const hers = await enter(t, browser, net, token, "/");
  await shows(hers, "#who", "dana (approve)");
  await fetch(`${net.gatewayUrl}/v1/admin/pause`, { method: "POST", headers: { authorization: `Bearer ${token}` } });

  await press(page, "Revoke dana");
  await answer(page, "Revoke it");
  const record = page.locator("[data-key='Record of actions'] tbody tr");
  await record.filter({ hasText: "Revoke the operator dana" }).filter({ hasText: "Done" }).waitFor();
  assert.deepEqual((await cells(record)).slice(0, 3).map((row) => row.slice(1)), [
    ["adaadmin", "Revoke the operator dana", "Done"],
    ["danaapprove", "Pause spending", "Not allowedstatus 403"],
    ["adaadmin", 'Add an operatorname "dana", role "approve"', "Done"],
  ]);
  assert.equal(Date.parse(await record.locator("time").first().getAttribute("datetime")), Math.floor((await lastAction()).ts * 1000));
  await assertAccessible(page);

  // Her page finds out by itself. A click could come after that, and would put the notice away.
  await shows(hers, "form [role=alert]", "no longer accepts your token");
});

test("a smaller role is offered no change", async (t) => {
  await addKey(net, "research", "seen");
  for (const role of ["read", "approve"]) {
    const page = await enter(t, browser, net, await addOperator(net, `only-${role}`, role), "/");
    for (const [fragment, text] of [["/tabs", "Positions"], ["/tabs/research/keys", "seen"], ["/operators", "Record of actions"]]) {
      await page.goto(`${net.gatewayUrl}/#${fragment}`);
      await shows(page, "main", text);
      assert.deepEqual(await page.locator("main button", { hasNotText: "Copy" }).allTextContents(), [], `${role} at ${fragment}`);
    }
  }
});

test("a page of another origin can take no action, even with the admin's token", async (t) => {
  const token = await addTab(net, "target", { perCall: "0.01", askUpTo: "1", allow: [net.payTo] });
  await addKey(net, "target", "scout");
  const { id } = await askAbout(net, token, FEED);
  const names = { tab: "target", id };
  const actions = Object.entries((await api(net, "GET", "/openapi.json")).paths)
    .filter(([path]) => path.startsWith("/v1/admin/"))
    .flatMap(([path, methods]) => ["post", "patch"].filter((method) => methods[method]).map((method) => [
      method.toUpperCase(),
      net.gatewayUrl + path.replaceAll(/\{(\w+)\}/g, (_, name) => names[name] ?? (path.includes("operators") ? "ada" : "scout")),
    ]));
  assert.ok(actions.length >= 15, `only ${actions.length} actions`);
  const before = await lastAction();

  const attempt = (page, tried) => page.evaluate(async ([requests, bearer]) => {
    const headers = { authorization: `Bearer ${bearer}`, "content-type": "application/json" };
    // A request with no token needs no preflight, so it does arrive.
    await Promise.all(requests.map(([, url]) => fetch(url, { method: "POST", mode: "no-cors", body: "{}" }).catch(() => "unread")));
    return Promise.all(requests.map(([method, url]) => fetch(url, { method, headers, body: "{}" }).then(({ ok }) => ok, () => false)));
  }, [tried, admin]);
  const origin = await site((_, response) => response.setHeader("content-type", "text/html").end("<title>Elsewhere</title>"));
  const expected = /CORS|net::ERR_|status of 40[135]/;
  assert.ok((await attempt(await visit(t, browser, origin, { hosts: [net.gatewayUrl], expected }), actions)).every((done) => !done));
  const recorded = await api(net, "GET", `/v1/admin/actions?order=asc&after=${before.i}`);
  assert.deepEqual(recorded.filter(({ status }) => status !== 403), []);
  const [tab, approval, health] = await Promise.all(["/v1/tabs/target", `/v1/admin/approvals/${id}`, "/health"].map((path) => api(net, "GET", path)));
  assert.deepEqual([tab.frozen, approval.state, health.paused], [false, "waiting", false]);

  const freeze = actions.filter(([, url]) => url.endsWith("/freeze"));
  assert.deepEqual(await attempt(await visit(t, browser, net.gatewayUrl, { expected }), freeze), [true], "the control, from the gateway's own origin");
});
