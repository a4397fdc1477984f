// The settlements page: debts, balances, and the receipts that each netted.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../../../hedera/test/support/wait.mjs";
import { assertAccessible, open, shows } from "../support/browser.mjs";
import { operate } from "../support/programs.mjs";
import { rowsOf, tabPage } from "./pages.mjs";
import { asOperator, awaitRow, buy, deposit, earner, openHandle, read } from "./scenes.mjs";

export function settlementTests(browser, net) {
  test("a debt is carried until a date, and is brought forward into the payout that a deposit makes", async (t) => {
    const own = await earner(net, undefined, "--grace", "3600");
    await buy(own, 25);
    const page = await tabPage(t, browser, own, "/settlements");
    await shows(page, "tbody tr", /Carrieddue/);
    const due = await page.locator("td[data-title=Outcome] time").getAttribute("datetime");
    assert.equal(Date.parse(due), Number((await read(own)).debtDueAt) * 1000);

    await deposit(own, 200_000);
    await shows(page, ".result", "1 transfer");
    const [paid, carried] = await rowsOf(page, "Settlements");
    assert.deepEqual([carried.Outcome, carried["Brought forward"], carried.Spent, carried["Balance after"]], ["Carried into the next", "$0.0000", "$0.0500", "−$0.0500"]);
    assert.deepEqual([paid["Brought forward"], paid["Came in"], paid["Paid out"], paid["Balance after"]], ["−$0.0500", "$0.2000 received", "$0.1500 Transfer", "$0.0000"]);
    await shows(page, ".working", /\+\$0\.2000 netreceived\+\$0\.2000.*\+\$0\.1500 in allbrought forward−\$0\.0500/);
    await assertAccessible(page);
    await open(page, "Receipts");
    await shows(page, "tbody tr", /ReceivedA deposit.*\+\$0\.2000/);
  });

  test("what an allowance carries is absorbed when it renews", async (t) => {
    const own = await openHandle(net, "monthly", "5");
    await operate(net, "set", own.tab, "--every", "30d");
    await buy(own, 5);
    const page = await tabPage(t, browser, own, "/settlements");
    await shows(page, "tbody tr", "Carrieduntil it is absorbed");
    assert.equal(Date.parse(await page.locator("td[data-title=Outcome] time").getAttribute("datetime")), Number((await read(own)).renewsAt) * 1000);
  });

  test("a settlement's link opens its receipts and no others, over as many pages as they take", async (t) => {
    const own = await earner(net, undefined, "--keep", "100");
    // No tab settles during a pause, so what comes in meanwhile is netted together.
    for (const [count, units] of [[2, 1000], [27, 2000], [5, 3000]]) {
      await asOperator(net, "pause");
      const before = (await read(own, "/entries?kind=credit")).length;
      await Promise.all(Array.from({ length: count }, () => deposit(own, units)));
      await eventually(async () => assert.equal((await read(own, "/entries?kind=credit")).length, before + count));
      await asOperator(net, "resume");
      await awaitRow(own, "/settlements", ({ receiptCount }) => receiptCount === count);
    }
    await buy(own, 1);
    await awaitRow(own, "/settlements", ({ receiptCount }) => receiptCount === 1);
    const page = await tabPage(t, browser, own, "/settlements");
    const booked = async () => (await rowsOf(page, "Receipts")).map((row) => row.Booked.split(" ")[0]);
    await open(page, "5 receipts");
    await shows(page, ".note", "The 5 receipts of one settlement");
    assert.deepEqual(await booked(), Array(5).fill("+$0.0030"));
    assert.equal(await page.locator(".pager").count(), 0);

    await page.goBack();
    await open(page, "27 receipts");
    await shows(page, ".note", "The 27 receipts of one settlement");
    assert.deepEqual(await booked(), Array(25).fill("+$0.0020"));
    await open(page, "Older");
    await shows(page, ".pager", /^Newest$/);
    assert.deepEqual(await booked(), Array(2).fill("+$0.0020"));

    // A later page traces its balances back from the latest.
    const [, , third] = await read(own, "/settlements");
    await page.goto(`${net.gatewayUrl}/#/tabs/${own.tab}/settlements?after=${third.i}`);
    await shows(page, "tbody tr", "27 receipts");
    const balances = (await rowsOf(page, "Settlements")).map((row) => [row["Brought forward"], row["Balance after"], row.Ramp]);
    assert.deepEqual(balances, [["+$0.0020", "+$0.0560", "15% does not count"], ["$0.0000", "+$0.0020", "15% does not count"]]);
  });
}
