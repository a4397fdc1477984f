// x402's `upto`, against the official seller and facilitator and the real Permit2.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ANSWER, BINARY, clockAhead, eventually, gate, modelSeller, newPostgres, nodeProxy, pay, site, startCallers, startHouse, startTeam, toCarry } from "./support.mjs";
import { nonceOf, startMeteredChain } from "./support/permit2.mjs";

const [chain, stoppable] = await Promise.all([startMeteredChain(), startMeteredChain()]);
/** The official seller's route that asks for up to 0.05, and takes this many millionths. */
const metered = (charge) => `${chain.sellerUrl}/metered?charge=${charge}`;
const micro = (amount) => Math.round(Number(amount) * 1e6);
const purchases = (team) => team.read("/v1/tabs/research/purchases?order=asc");

async function approved(team) {
  await team.chain.giveGas(team.float);
  await team.ok("approve-permit2");
  return team;
}

/** Waits until the tab has been charged, and has on hold, so many millionths. */
const standsAt = (team, spent, held = 0) =>
  eventually(async () => {
    const { available, holds } = await team.read();
    assert.deepEqual([50_000_000 - micro(available) - micro(holds), micro(holds)], [spent, held]);
  });

/** Makes blocks final until no payment is in doubt. Then the report, the statement and the verifier must agree with the chain. */
async function assertWhole(team, spent, left = spent) {
  await eventually(async () => {
    await team.chain.finalise();
    await sleep(3000);
    assert.match(await (await fetch(`${team.url}/metrics`, { headers: { authorization: `Bearer ${team.file("admin.token").trim()}` } })).text(), /unresolved\w* 0\b/);
  });
  await standsAt(team, spent);
  assert.equal(await team.chain.balance(team.float), BigInt(100_000_000 - left));
  const { total, floats } = await team.json("report");
  const statement = floats.find(({ network }) => network === chain.network);
  assert.deepEqual([total.spent, statement.spent, statement.unresolved, statement.lost].map(micro), [spent, spent, 0, 0]);
  assert.deepEqual((await team.json("lost")).transfers, []);
  assert.doesNotMatch(team.gateway.log(), /unexplained/);
  const report = await (team.net ? team.valid() : team.verify());
  assert.deepEqual([report.code, report.violations], [0, []], JSON.stringify(report));
  return report;
}

/** Calls one tool of `tab mcp`. */
async function tool(team, name, args) {
  const env = { TAB_GATEWAY_URL: team.url, TAB_ACCOUNT_ID: "research", TAB_TOKEN: team.tokens.research };
  const server = spawn(BINARY, ["mcp"], { env, stdio: ["pipe", "pipe", "inherit"] });
  const [lines, send] = [createInterface(server.stdout), (call) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...call })}\n`)];
  send({ id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } } });
  await once(lines, "line");
  send({ method: "notifications/initialized" });
  send({ id: 2, method: "tools/call", params: { name, arguments: args } });
  const [line] = await once(lines, "line");
  server.stdin.end();
  return JSON.parse(line).result.structuredContent;
}

describe("sellers who charge by use", { concurrency: 8 }, () => {
  test("are declined until the operator approves Permit2, which a running gateway notices", async () => {
    const node = await nodeProxy(chain);
    const team = await startTeam(chain, { nodes: [node.url] });
    const declined = await pay(team, metered(1000));
    assert.deepEqual([declined.error.code, await purchases(team)], ["CHALLENGE_UNEVALUABLE", []]);
    assert.match(declined.error.message, /`tab approve-permit2`/);
    assert.equal((await team.run("approve-permit2", "--status")).code, 1);
    const { code, err } = await team.run("approve-permit2");
    assert.deepEqual([code, err.includes(`send a little ETH to ${team.float} on Base Sepolia`)], [1, true], err);

    await approved(team);
    team.env.TAB_TOKEN = team.tokens.research;
    assert.match(await team.ok("approve-permit2", "--status"), /has approved Permit2\./);
    assert.match(await team.ok("approve-permit2"), /Nothing was sent/);
    await eventually(async () => assert.match(await team.ok("quote", "--tab=research", metered(1000)), /up to 0\.05.*would pass/s));
    node.requests.length = 0;
    for (let calls = 0; calls < 8; calls++) assert.equal((await pay(team, metered(1000))).status, 200);
    await standsAt(team, 8000);
    const asked = (method) => node.requests.filter((each) => each === method).length;
    assert.ok(asked("eth_call") <= 4, "the approval is not asked for each call");
    assert.equal(asked("eth_getTransactionByHash"), 8);

    assert.match(await team.ok("approve-permit2", "--revoke"), /has revoked/);
    assert.equal((await team.run("approve-permit2", "--status")).code, 1);
    await eventually(async () => {
      await sleep(2000);
      assert.match((await team.run("quote", "--tab=research", metered(1000))).err, /`tab approve-permit2`/);
    });
    await assertWhole(team, 8000);
  });

  for (const publish of ["never", "after", "ahead"]) {
    test(`cost what they take, of less, the most or nothing, with publish = "${publish}"`, async () => {
      const team = await approved(await (publish === "never" ? startTeam(chain) : startHouse({ chain, flags: [`--publish=${publish}`], settings: { linger: publish === "after" ? "2s" : undefined } })));
      const token = await team.addKey("research", "scout", "--limit", "0.15");
      const spend = (charge) => team.spend(metered(charge), { token, idempotencyKey: `for ${charge}` });

      const less = await pay(team, metered(1234), { token });
      assert.deepEqual([less.status, micro(less.headers["tab-held"] ?? less.headers["tab-paid"])], [200, less.headers["tab-held"] ? 50_000 : 1234]);
      await standsAt(team, 1234);
      assert.equal((await spend(50_000)).status, 200);
      await standsAt(team, 51_234);
      const { amount, held } = (await spend(50_000)).paid;
      assert.deepEqual([micro(amount), held], [50_000, undefined]);

      const nothing = await spend(0);
      assert.deepEqual([nothing.status, micro(nothing.paid.amount), nothing.paid.held], [200, 50_000, true]);
      assert.equal((await spend(1)).refused.rule, "KEY_LIMIT");
      const { expiresAt } = (await team.read("/v1/tabs/research/holds")).find(({ holdId }) => holdId === nothing.paid.holdId);
      await standsAt(team, 51_234);
      assert.ok((await chain.time()) > Number(expiresAt), "it is held until the chain is past its deadline");

      await assertWhole(team, 51_234);
      const rows = (await purchases(team)).map(({ outcome, spent, amount: most }) => [outcome, micro(spent), micro(most)]);
      assert.deepEqual(rows, [["paid", 1234, 50_000], ["paid", 50_000, 50_000], ["unpaid", 0, 50_000], ["refused", 0, 50_000]]);
      const [key] = await team.read("/v1/tabs/research/keys");
      assert.deepEqual([micro(key.spent), micro(key.holds)], [51_234, 0]);
      assert.match(await team.ok("purchases", "--tab=research"), /0\.001234/);
      if (publish === "never") return;

      const { holds, frames } = await team.published();
      assert.deepEqual(holds.map(({ v, upto }) => [v, upto]), [[3, true], [3, true], [3, true]]);
      if (publish === "after") assert.ok(frames.some(([version]) => version === 2) && toCarry(holds).includes(less.headers["tab-payment"]));
      await team.gateway.stop();
      team.configure({ database: "rebuilt.db" });
      await team.ok("rebuild");
      await team.serve();
      // A rebuild leaves sealed books paused, and then no window is settled.
      await team.ok("resume");
      await assertWhole(team, 51_234);
    });
  }

  test("can settle in the very second of the deadline", async () => {
    const team = await approved(await startTeam(stoppable));
    let late;
    const shop = await site(stoppable, (sale) => (late = sale).response.end("goods"), { life: 25, upto: { takes: 700 } });
    assert.equal((await pay(team, shop.url)).headers["tab-held"], "0.003000");

    // The facilitator's transaction waits for a block that comes only then.
    const deadline = Number(late.payload.permit2Authorization.deadline);
    await stoppable.rpc("evm_setAutomine", false);
    await stoppable.rpc("evm_setIntervalMining", 0);
    const taken = late.take();
    await sleep(deadline * 1000 - Date.now());
    assert.equal(micro((await team.read()).holds), 3000);
    await stoppable.rpc("evm_mine", deadline);
    await taken;
    assert.equal(await stoppable.time(), deadline);
    await stoppable.rpc("evm_setIntervalMining", 1);
    await assertWhole(team, 700);
  });

  test("are paid once through each SDK's retry and through MCP, whatever they say that they took", async () => {
    const team = await approved(await startTeam(chain));
    const callers = startCallers().filter(({ retries }) => retries);
    for (const { name, stream, ask } of callers) {
      const heard = gate();
      async function behave({ count, response, begin, take, settle, deliver }) {
        if (count === 1) return response.writeHead(503).end();
        // A stream's charge is known only at its end.
        await (stream ? (begin(), heard.opened.then(take)) : settle());
        return deliver();
      }
      const model = await modelSeller(chain, { behave, life: 40, upto: { takes: 900, says: 1 } });
      const outcome = await ask(`${team.url}/v1/pay/${model.url}`, team.tokens.research, heard.open);
      assert.deepEqual([outcome.text, model.payments.length, new Set(model.payments).size], [ANSWER, 2, 1], name);
    }
    const { upto, price } = await tool(team, "tab_quote", { url: metered(400) });
    assert.deepEqual([upto, micro(price)], [true, 50_000]);
    const buy = () => tool(team, "tab_spend", { url: metered(400), idempotencyKey: "by mcp" });
    assert.equal((await buy()).outcome, "paid");
    await assertWhole(team, 4 * 900 + 400);
    assert.equal(micro((await buy()).amount), 400);
  });

  test("cost the most if they settle in a batch, and nothing if the float cancels, on PostgreSQL", async () => {
    const team = await approved(await startTeam(chain, { settings: { database: await newPostgres() } }));
    const permits = [];
    const shop = await site(chain, ({ payload, response }) => (permits.push(payload), response.end()), { life: 40, upto: { facilitator: chain.multicall } });
    for (const path of ["a", "b", "c"]) await pay(team, `${shop.url}/${path}`);
    await chain.batch([[permits[0], 100n], [permits[1], 200n]]);
    await chain.cancelPermit(team.key, nonceOf(permits[2]));
    const { notes } = await assertWhole(team, 6000, 300);
    assert.match(notes.join("\n"), /booked at the most.*2 payments/);
    const later = await team.verify(undefined, "--since", new Date(((await chain.time()) - 1) * 1000).toISOString());
    assert.deepEqual([later.code, later.violations], [0, []], "the batch is before the span, and its holds are still read");
    const [{ opening, topUps }] = (await team.json("report")).floats;
    assert.equal(micro(opening) + micro(topUps), 100_005_700);
  });

  test("leave each day's statement whole if their batches are around midnight", async () => {
    const [own, permits] = [await startMeteredChain(), []];
    const team = await approved(await startTeam(own));
    await team.gateway.stop();
    const [now, DAY] = [Math.floor(Date.now() / 1000), 86_400];
    const midnight = (Math.floor(now / DAY) + 2) * DAY;
    team.env = await clockAhead(midnight - 40 - now);
    await own.rpc("evm_increaseTime", midnight - 40 - now);
    await own.mine(1);
    await team.serve();
    const shop = await site(own, ({ payload, response }) => (permits.push(payload), response.end()), { life: 60, upto: { facilitator: own.multicall } });
    for (const path of ["a", "b"]) await pay(team, `${shop.url}/${path}`);
    await own.batch([[permits[0], 100n]]);
    await eventually(async () => assert.ok((await own.time()) > midnight));
    await own.batch([[permits[1], 200n]]);

    async function statement(time) {
      const day = new Date(time * 1000).toISOString().slice(0, 10);
      const [{ topUps, spent, unresolved, closing }] = (await team.json("report", "--since", day, "--until", day)).floats;
      return [topUps, spent, unresolved, closing].map(micro);
    }
    await eventually(async () => {
      await own.finalise();
      await sleep(3000);
      assert.deepEqual([await statement(midnight - 1), await statement(midnight)], [[5900, 6000, 0, 99_999_900], [-200, 0, 0, 99_999_700]]);
    });
  });

  // With 100, both transfers would fit in the one hold. A gateway that dies as it books a hold leaves its most noted.
  for (const [first, isNoted] of [[2000n, false], [100n, false], [100n, true]]) {
    test(`list what a batch took beyond the one hold of it that a backup has, of ${first}${isNoted ? ", half booked" : ""}`, async () => {
      const [team, permits] = [await approved(await startTeam(chain)), []];
      const shop = await site(chain, ({ payload, response }) => (permits.push(payload), response.end()), { life: 40, upto: { facilitator: chain.multicall } });
      await pay(team, `${shop.url}/a`);
      if (isNoted) {
        const most = `'${chain.network}', '${chain.payTo.toLowerCase()} ${nonceOf(permits[0])}', 'untied', ${Date.now()}000000, 3000, 0, 1`;
        assert.equal((await team.shell(`sqlite3 -cmd '.timeout 10000' gateway.db "INSERT INTO movements VALUES (${most})"`)).code, 0);
      }
      const restore = await team.backUp();
      await pay(team, `${shop.url}/b`);
      await chain.batch([[permits[0], first], [permits[1], 1500n]]);
      await restore();
      await eventually(async () => {
        await chain.finalise();
        await sleep(3000);
        assert.deepEqual((await team.json("lost")).transfers.map(({ amount }) => micro(amount)), [1500]);
        assert.equal(micro((await team.json("report")).total.spent), 3000);
      });
      await team.ok("lost", "book", "--all");
      await standsAt(team, 3000);
      assert.equal((await team.verify(undefined, "--accept-lost")).code, 0);
    });
  }

  test("pause a gateway whose backup lacks their payments, each of which is listed", async () => {
    const team = await approved(await startTeam(chain));
    const [restore, permits] = [await team.backUp(), []];
    const nonce = (await team.spend(metered(1234))).paid.transactionId;
    const shop = await site(chain, ({ payload, response }) => (permits.push(payload), response.end()), { upto: { facilitator: chain.multicall } });
    for (const path of ["a", "b"]) await pay(team, `${shop.url}/${path}`);
    const hash = await chain.batch([[permits[0], 100n], [permits[1], 200n]]);
    await restore();
    const { transfers, paused } = await team.json("lost");
    const listed = (amount) => transfers.find((transfer) => micro(transfer.amount) === amount).tx;
    assert.deepEqual([paused, transfers.length, listed(1234), listed(100)], [true, 3, nonce, hash]);
    assert.match(await team.ok("lost", "book", "--all"), /Running/);
    assert.equal((await team.verify(undefined, "--accept-lost")).code, 0);
  });
});
