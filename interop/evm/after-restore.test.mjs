// Publishing after: the move from "ahead", and a database that is lost or has gone back.

import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { startChain as replayChain } from "./release/chain.mjs";
import { Scene } from "./release/scene.mjs";
import { STORES } from "./release/stores.mjs";
import { atEnd, eventually, House, newPostgres, startChain, startHouse, toCarry } from "./support.mjs";

const chain = await startChain();
const listed = async (house) => (await house.json("lost")).transfers.map(({ tx }) => tx).toSorted();
const payBoth = async (house) => [await house.pay(), await house.payOnHedera()];

async function restart(house, settings, signal = "SIGTERM") {
  await house.gateway.stop(signal);
  house.configure(settings);
  await house.serve();
}

async function assertRefused(house, pattern) {
  const { code, err } = await house.run("serve");
  assert.equal(code, 1, err);
  assert.match(err, pattern);
}

/** Books all that is lost, and checks what the topics and the verifier then say. */
async function assertBooked(house, lost) {
  await eventually(async () => assert.deepEqual(await listed(house), lost.toSorted()));
  assert.equal((await house.spend(`${chain.sellerUrl}/cheap`)).code, "GATEWAY_PAUSED");
  assert.match((await house.run("resume")).err, /tab lost/);
  assert.match(await house.ok("lost", "book", "--all"), /Running/);
  await payBoth(house);

  await eventually(async () => {
    const bookings = (await house.published()).messages.filter(({ t }) => t === "lost");
    assert.deepEqual(bookings.map(({ tx, topic }) => [tx, topic]).toSorted(), lost.toSorted().map((tx) => [tx, "settlements"]));
  });
  await house.valid("--accept-lost");
  const { code, out } = await house.run("verify", "--evm-rpc", chain.rpcUrl);
  assert.deepEqual([code, lost.filter((tx) => !out.includes(tx))], [3, []], out);
}

describe("a change of database or of mode", { concurrency: 3 }, () => {
  test("a deleted database is rebuilt, and what had lingered is booked as lost", async () => {
    const house = await startHouse({ chain });
    await payBoth(house);
    await house.published();
    const kept = await house.entries();
    await restart(house, { linger: "2m" });
    const lost = await payBoth(house);
    await house.gateway.stop("SIGKILL");
    await house.shell("rm gateway.db*");

    house.configure({ linger: "0s" });
    await assertRefused(house, /tab rebuild/);
    assert.match(await house.ok("rebuild"), /will start paused/);
    await house.serve();
    house.tokens.research = (await house.json("tabs", "token", "research")).token;
    assert.deepEqual([await house.entries(), (await house.read()).available], [kept, "49.997000"]);
    await assertBooked(house, lost);
  });

  test("a book goes on after a gap, which its register declares", async () => {
    const house = await startHouse({ chain, settings: { linger: "2m" } });
    const lost = await payBoth(house);
    // A change of terms is published at once, ahead of the receipts before it.
    await house.ok("tabs", "set", "research", "--per-call", "0.07");
    const change = await eventually(async () => (await house.mirrored("ceilings")).find(({ perCall }) => perCall === "0.070000") ?? assert.fail());
    await house.gateway.stop("SIGKILL");
    await house.shell("rm gateway.db*");

    house.configure({ linger: "0s" });
    assert.match(await house.ok("rebuild"), /of tab research was never published.* declared lost/);
    await house.serve();
    house.tokens.research = (await house.json("tabs", "token", "research")).token;
    assert.notEqual((await house.read()).perCall, "0.070000");
    await assertBooked(house, lost);

    const { messages, holds } = await house.published();
    assert.ok(messages.find((message) => message.lost).lost >= change.i);
    const carried = await house.carried();
    assert.deepEqual([holds.length, toCarry(holds).filter((seal) => !carried.includes(seal))], [2, []]);
  });

  for (const store of ["SQLite", "PostgreSQL"]) {
    test(`a backup on ${store} gets what was published since, and keeps its tokens`, async () => {
      const house = await startHouse({ chain, settings: store === "SQLite" ? {} : { database: await newPostgres() } });
      await payBoth(house);
      const command = (await house.ok("backup", "copy")).trimEnd().split("\n").at(-1);
      await payBoth(house);
      await house.published();
      const kept = await house.entries();
      await restart(house, { linger: "2m" });
      const lost = await payBoth(house);
      await house.gateway.stop("SIGKILL");

      const database = store === "SQLite" ? "gateway.db" : await newPostgres();
      const { code, err } = await house.shell(command.replace("URL_OF_AN_EMPTY_DATABASE", database));
      assert.equal(code, 0, err);
      house.configure({ database, linger: "0s" });
      await assertRefused(house, /tab rebuild/);
      await house.ok("rebuild");
      await house.serve();
      assert.deepEqual(await house.entries(), kept);
      await assertBooked(house, lost);
    });
  }

  test('a gateway moves from "ahead", and never back', async () => {
    const house = await startHouse({ chain, flags: [] });
    await payBoth(house);
    await restart(house, { publish: "after", linger: "0s" });
    assert.equal((await house.read("/health")).publish, "after");
    await payBoth(house);

    const { messages, holds } = await house.published();
    assert.deepEqual(holds.map(({ seal }) => Boolean(seal)), [false, false, true, true]);
    const carried = await house.carried();
    assert.deepEqual([carried.length, toCarry(holds).filter((seal) => !carried.includes(seal))], [3, []]);
    assert.deepEqual(messages.filter(({ publish }) => publish).map(({ tab, v }) => [tab, v]), [["research", 2]]);
    assert.equal((await house.valid()).counts.debits, 4);

    await house.gateway.stop();
    for (const publish of ["ahead", undefined, "never"]) {
      house.configure({ publish, linger: undefined });
      await assertRefused(house, publish === "never" ? /never.*cannot change/s : /after.*ahead|ahead.*after/s);
    }
    house.configure({ publish: "ahead" });
    await house.shell("rm gateway.db*");
    const { code, err } = await house.run("rebuild");
    assert.deepEqual([code, /after/.test(err)], [1, true], err);
  });

  test("the first release's gateway moves too, with the float as its publisher", async () => {
    const fixture = fileURLToPath(new URL("../../tests/fixtures/first-release/sqlite", import.meta.url));
    const story = JSON.parse(readFileSync(join(fixture, "story.json"), "utf8"));
    const [house, scene] = [new House(), new Scene()];
    atEnd(() => scene.end());
    cpSync(fixture, house.dir, { recursive: true });
    await house.shell("chmod 600 *");
    await (await STORES.sqlite(house.dir)).execute(house.file("database.sql"));
    const old = await replayChain(scene, story.chain);
    house.env.TAB_EVM_KEY = story.evmKey;
    await house.startNetwork("--evm-rpc", old.url);
    house.configure({ publish: "after", linger: "0s" });
    await house.serve();
    await house.ok("resume");

    const { hedera, base } = story.agents;
    Object.assign(house.tokens, { [hedera.tab]: hedera.token, [base.tab]: base.token });
    await house.payOnHedera(hedera.tab);
    const { paid } = await house.spend(await old.seller(8000, (settle) => settle()), { tab: base.tab });
    const sealed = (await house.published([hedera.tab, base.tab])).holds.filter(({ seal }) => seal);
    assert.deepEqual([paid.transactionId, ...(await house.carried())], toCarry(sealed));
    await house.valid("--evm-rpc", old.url);

    await house.gateway.stop();
    const [key, { code, err }] = [house.file("float.key"), await house.run("replace-key")];
    assert.deepEqual([code, house.file("float.key")], [1, key]);
    assert.match(err, /submit key.*\[publisher\]/);
  });
});
