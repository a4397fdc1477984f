// Signing in to a gateway whose books are public.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { gateway } from "../../support/site.mjs";
import { assertAccessible, launch, open, press, shows, signIn, visit } from "./support/browser.mjs";
import { cleanUp, operate, spend } from "./support/programs.mjs";
import { addOperator, addTab, answer, api, takeToken } from "./support/team.mjs";

after(cleanUp);
const net = await gateway();
const browser = await launch();
await operate(net, "set", net.tab, "--name", "Night shift");
await spend(net, { url: `${net.sellerUrl}/feed/5` });

test("a stranger sees the books, and an operator who signs in also sees who spent", async (t) => {
  const page = await visit(t, browser, net.gatewayUrl, { expected: /status of 401/ });
  await shows(page, "tbody tr", net.tab);
  assert.doesNotMatch(await page.locator("body").innerText(), /Night shift|Approvals|Open a tab/);
  await open(page, "See who spent most");
  await shows(page, "form", "The books are public");
  await signIn(page, await addOperator(net, "rob", "read"));
  await page.getByRole("combobox", { name: "Period" }).selectOption("7d");
  await shows(page, "tbody tr", `Night shift${net.tab}$0.0100`);

  await api(net, "POST", "/v1/admin/operators/rob/revoke");
  await shows(page, "form [role=alert]", "no longer accepts your token");
  await open(page, "Tab");
  await shows(page, "tbody tr", net.tab);
  assert.doesNotMatch(await page.locator("body").innerText(), /Night shift/);
});

test("an admin changes an account's terms, and opens a handle", async (t) => {
  const page = await visit(t, browser, net.gatewayUrl);
  await open(page, "Sign in");
  await signIn(page, net.adminToken);
  await shows(page, "h1", "Spending");
  await open(page, "Tabs");
  await open(page, net.tab);
  await press(page, "Change terms");
  await assertAccessible(page);
  await answer(page, "Save", { Floor: "$2" });
  await shows(page, ".facts", "Floor$2.0000");
  await assertAccessible(page);

  await open(page, "Tabs");
  await press(page, "Open a tab");
  await answer(page, "Open the tab", { "Handle or account": "research" });
  await shows(page, "dialog small", "give it an allowance too");
  await answer(page, "Open the tab", { Allowance: "5", "Listed payees": net.sellerAccount });
  const tabToken = await takeToken(page);
  assert.equal((await spend({ ...net, tab: "research", tabToken }, { url: `${net.sellerUrl}/feed/1` })).paid.amount, "0.002000");
});

test("a tab's token adds its purchases to its own page, and other tabs stay readable", async (t) => {
  await addTab(net, "neighbour");
  const page = await visit(t, browser, `${net.gatewayUrl}/#/signin`);
  await signIn(page, net.tabToken);
  await open(page, "Purchases");
  await shows(page, "tbody tr", "GET /feed/5");
  await page.goto(`${net.gatewayUrl}/#/tabs/neighbour`);
  await shows(page, "h1", "Tab neighbour");
  assert.doesNotMatch(await page.locator(".views").innerText(), /Purchases|Keys/);
});
