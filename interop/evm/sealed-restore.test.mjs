// A gateway whose books have lost their tail, and money that leaves behind its back.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { eventually, newPostgres, seller, startChain, startTeam } from "./support.mjs";

/** An hour on Base. The blocks add no time, since a gateway signs by this machine's clock. */
const HOUR = 1800;

const chain = await startChain();
const cheap = `${chain.sellerUrl}/cheap`;
const listed = async (team) => (await team.json("lost")).transfers.map(({ tx }) => tx).toSorted();

async function assertHalted(team) {
  assert.equal((await team.spend(cheap)).code, "GATEWAY_PAUSED");
  const { code, err } = await team.run("resume");
  assert.equal(code, 1);
  assert.match(err, /tab lost/);
}

// Mining an hour is slow, so both stores age over the same one.
const aged = {};
for (const [store, database] of [["SQLite", "gateway.db"], ["PostgreSQL", await newPostgres()]]) {
  const team = await startTeam(chain, { settings: { database } });
  const kept = [await team.pay(), await team.pay()];
  aged[store] = { team, kept, restore: await team.backUp(), lost: [await team.pay("research", "/feed/25")] };
}
await chain.mine(HOUR);

describe("a lost tail", { concurrency: true }, () => {
  for (const [store, { team, kept, restore, lost }] of Object.entries(aged)) {
    test(`an hour-old backup on ${store} starts paused, and goes on once the payments since are booked`, async () => {
      await team.open("newer");
      lost.push(await team.pay("newer"), await team.pay());
      await restore();

      assert.deepEqual(await listed(team), lost.toSorted());
      assert.match(await team.ok("lost"), /0\.0520 USDC in 3 transfers with no hold\. A thief's/);
      await assertHalted(team);
      assert.equal((await team.verify()).code, 1);

      assert.match(await team.ok("lost", "book", lost[0]), /still paused/);
      await team.gateway.stop();
      await team.serve();
      assert.deepEqual(await listed(team), lost.slice(1).toSorted());
      await assertHalted(team);
      assert.match(await team.ok("lost", "book", "--all"), /Running/);
      assert.equal((await team.read()).available, "49.998000");

      // The same request at the same place in the book, which would make the same nonce if anything could.
      const later = [await team.pay("research", "/feed/25"), await team.pay()];
      const nonces = await chain.nonces(team.float);
      assert.deepEqual([nonces, new Set(nonces).size], [[...kept, ...lost, ...later], 7]);

      const verify = (flags) => team.shell(`tab export books | tab verify --books - --evm-rpc ${chain.rpcUrl} ${flags}`);
      const [strict, accepted] = [await verify(""), await verify("--accept-lost")];
      assert.deepEqual([strict.code, accepted.code], [3, 0], strict.out + accepted.out);
      for (const tx of lost) assert.ok(strict.out.includes(tx) && accepted.out.includes(tx), strict.out + accepted.out);
    });
  }

  test("a payment that was signed before a restore and settles after it pauses the gateway again", async () => {
    const [team, late] = [await startTeam(chain, { settings: { "limits.outcome_wait": "1s" } }), await seller(chain, 300, () => 500)];
    const restore = await team.backUp();
    assert.equal((await team.spend(late.url)).code, "OUTCOME_UNKNOWN");
    await restore();
    const { transfers, paused, completeAt } = await team.json("lost");
    assert.deepEqual([transfers, paused, Number(completeAt) > late.lapses], [[], true, true]);
    await team.ok("resume");
    await team.pay();

    await late.settle();
    await eventually(async () => assert.equal((await team.json("lost")).paused, true));
    assert.deepEqual(await listed(team), [late.nonce]);
    await assertHalted(team);
  });

  test("a restore keeps the database that it replaces, if there is one", async () => {
    const team = await startTeam(chain);
    const restore = await team.backUp();
    await team.pay();
    await team.gateway.stop("SIGKILL");
    const sums = (await team.shell("cksum gateway.db gateway.db-wal")).out;
    await restore();
    assert.equal((await team.shell("cd damaged-* && cksum gateway.db gateway.db-wal")).out, sums);
    await team.gateway.stop("SIGKILL");
    await team.shell("rm gateway.db*");
    await restore();
    assert.equal((await team.read()).available, "50.000000");
  });

  test("a restore that cannot finish leaves the database in place", async () => {
    const team = await startTeam(chain);
    const command = (await team.ok("backup", "--", "-copy")).trimEnd().split("\n").at(-1);
    await team.pay();
    await team.gateway.stop("SIGKILL");
    const sums = async () => (await team.shell("cksum gateway.db*")).out;
    const before = await sums();
    for (const [fault, cause] of [["mktemp() { nowhere; }", /nowhere/], ["mv() { stuck; }", /stuck/], ["rm ./-copy", /-copy/]]) {
      const { code, err } = await team.shell(`${fault}; ${command} && echo restored`);
      assert.deepEqual([code !== 0, await sums()], [true, before], fault);
      assert.match(err, cause);
    }
  });

  test("a backup beside the old database's log is refused", async () => {
    const team = await startTeam(chain);
    await team.ok("backup", "copy.db");
    assert.match((await team.run("backup", "copy.db")).err, /exists/);
    await team.pay();
    await team.gateway.stop("SIGKILL");
    assert.equal((await team.shell("test -s gateway.db-wal && cp copy.db gateway.db")).code, 0);
    // The first refusal must not apply the log and so let the second start through.
    for (const attempt of ["first", "second"]) {
      const { code, err } = await team.run("serve");
      assert.equal(code, 1, `${attempt}: ${err}`);
      assert.match(err, /gateway\.db-wal/);
    }
  });

  test("a running gateway reports a plain outflow, and stops for a signed one", async () => {
    const team = await startTeam(chain);
    await chain.giveGas(team.float);
    const plain = await chain.transfer(team.key, chain.buyer, 2_000_000n);
    await eventually(async () => assert.match(team.gateway.log(), new RegExp(`${plain}.*alert=|alert=.*${plain}`)));
    const [{ tx, amount, to }, ...others] = (await team.json("lost")).transfers;
    assert.deepEqual([tx, amount, to, others], [plain, "2.000000", chain.buyer.toLowerCase(), []]);
    await team.pay();

    const signed = await chain.payWith(team.key, chain.buyer, 1000n);
    await eventually(async () => assert.equal((await team.read("/health")).paused, true));
    assert.deepEqual(await listed(team), [plain, signed].toSorted());
    await assertHalted(team);

    // The operator's own pause outlasts the booking.
    await team.ok("pause");
    assert.match(await team.ok("lost", "book", "--all"), /still paused/);
    await team.ok("resume");
    await team.pay();
  });
});
