// Publishing after: what reaches the topics and when, read by a reader that knows only the docs.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { readTopics } from "../support/frames.mjs";
import { eventually, gate, newPostgres, pay, seller, startChain, startHouse, toCarry } from "./support.mjs";

const chain = await startChain();
const cheap = `${chain.sellerUrl}/cheap`;
const times = (count, step) => Promise.all(Array.from({ length: count }, (_, n) => step(n)));
const kinds = (entries) => entries.map(({ kind, seq }) => [kind, seq]);

/** A receipt under the names that the API gives its keys. */
const asEntry = ({ i, t, ts, w, seq, at, tok, cp, amt, hold, pay: id, tx, vouched, rule }) =>
  [i, t === "refused" ? "refusal" : t, ts, w, seq, at, tok, cp, rule ? undefined : amt, hold, id ?? tx, vouched, rule];
const asShown = (row) =>
  ["i", "kind", "ts", "window", "seq", "at", "token", "counterparty", "amount", "holdId", "transactionId", "vouched", "rule"].map((key) => row[key]);

describe("publishing after", { concurrency: 3 }, () => {
  test("frames hold what the API shows, and each payment carries its seal", async () => {
    const house = await startHouse({ chain });
    const account = house.net.tab;
    await house.ok("tabs", "set", account, "--allow", chain.payTo);
    house.tokens.hosted = (await house.json("tabs", "open", "hosted", "--allowance", "5", "--every", "30d", "--allow-host", new URL(cheap).host)).token;
    const tabs = [account, "research", "hosted"];
    await times(30, (n) => house.pay(tabs[n % 3]));
    await times(4, (n) => house.payOnHedera(tabs[n % 2]));
    assert.equal((await house.spend(`${chain.sellerUrl}/feed/100`, { tab: account })).refused.rule, "PER_CALL_CAP");
    assert.equal((await pay(house, cheap)).headers["tab-paid"], "0.001000");

    const { frames, messages, holds } = await house.published(tabs);
    for (const tab of tabs) {
      const receipts = messages.filter((message) => message.tab === tab && message.topic === "receipts");
      assert.deepEqual(receipts.map(asEntry), (await house.entries(tab)).map(asShown));
    }
    assert.deepEqual([holds.length, holds.filter(({ vouched }) => vouched === "host").length], [35, 10]);
    assert.deepEqual(await house.carried(), toCarry(holds));
    assert.ok(frames.length > 1 && frames.every((frame) => frame.length <= 1024));

    const { counts, checks } = await house.valid();
    assert.deepEqual([counts.frames, counts.debits, checks.includes("payment_carries_seal")], [frames.length, 35, true]);
  });

  test("a debit is read from a later frame than its hold, and a spend is answered before either is public", async () => {
    const house = await startHouse({ chain, flags: ["--publish=after", "--consensus=700ms"], settings: { linger: "2m" } });
    const [arrived, released] = [gate(), gate()];
    const slow = await seller(chain, 120, async ({ settle }) => (arrived.open(), await released.opened, await settle(), 200));
    const spending = house.spend(slow.url);
    await arrived.opened;
    // One of these fills the frame that has the slow seller's hold.
    for (const reply of await times(30, () => house.spend(cheap))) assert.equal(reply.paid.receiptSeq, null);
    await eventually(async () => assert.equal((await house.entries())[0].seq, 1));
    released.open();
    const { paid } = await spending;
    assert.deepEqual([paid.transactionId, paid.receiptSeq], [slow.nonce, null]);
    const { status, headers } = await pay(house, cheap);
    assert.deepEqual([status, kinds((await house.entries()).filter((row) => row.transactionId === headers["tab-payment"]))], [200, [["hold", null], ["debit", null]]]);

    const early = await house.audit();
    assert.deepEqual([early.code, early.violations, early.pending.length > 0], [0, [], true]);

    assert.deepEqual(await house.gateway.stop("SIGTERM"), [0, null]);
    const { messages, holds } = await readTopics(house.net);
    const [hold, debit] = messages.filter((message) => (message.pay ?? message.tx) === slow.nonce);
    assert.ok(debit.seq > hold.seq);
    assert.deepEqual([await house.carried(), messages.filter(({ t }) => t === "debit").length], [toCarry(holds), 32]);
  });

  test("what lingers at kill -9 is published by the next gateway", async () => {
    const house = await startHouse({ chain, settings: { linger: "2m" } });
    await Promise.all([house.pay(), house.payOnHedera()]);
    const killer = await seller(chain, 120, async ({ settle }) => (await house.gateway.stop("SIGKILL"), await settle(), 200));
    await assert.rejects(house.spend(killer.url));
    assert.deepEqual((await readTopics(house.net)).frames, []);

    house.configure({ linger: "0s" });
    await house.serve();
    await eventually(async () => assert.equal((await house.entries()).at(-1).kind, "debit"));
    await house.pay();
    const { holds } = await house.published();
    assert.deepEqual([await house.carried(), holds.length], [toCarry(holds), 4]);
    assert.equal((await house.valid()).counts.debits, 4);
  });

  test("an empty float on Base takes no hold, and stops no payment on Hedera", async () => {
    const house = await startHouse({ chain });
    await house.gateway.stop();
    await chain.giveGas(house.float);
    await house.ok("withdraw", "100", chain.buyer);
    await house.serve();
    const { code, error } = await house.spend(cheap);
    assert.deepEqual([code, error.includes(`${house.float} on Base Sepolia`), await house.entries()], ["FLOAT_SHORT", true, []]);
    assert.equal((await pay(house, cheap)).headers["x-should-retry"], "false");
    await house.payOnHedera();
  });

  test("three gateways on PostgreSQL keep one chain for each tab, and go on when the first is killed", async () => {
    const house = await startHouse({ chain, settings: { database: await newPostgres() } });
    await house.open("other");
    const first = house.gateway;
    const urls = [house.url, (await house.serveAnother()).url, (await house.serveAnother()).url];
    const spend = async (n, via) => {
      const reply = await house.spend(n % 5 ? cheap : `${house.net.sellerUrl}/feed/1`, { tab: n % 2 ? "other" : "research", via });
      assert.equal(reply.status, 200, JSON.stringify(reply));
    };
    await times(30, (n) => spend(n, urls[n % 3]));
    await first.stop("SIGKILL");
    house.url = house.env.TAB_GATEWAY_URL = urls[1];
    await times(10, (n) => spend(n, urls[n < 5 ? 1 : 2]));

    const { holds } = await house.published(["research", "other"]);
    assert.deepEqual([await house.carried(), holds.length], [toCarry(holds), 40]);
    assert.equal((await house.valid()).counts.debits, 40);
  });
});
