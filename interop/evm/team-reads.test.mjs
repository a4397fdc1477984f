// The fields and searches that the console's pages rest on.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { deal, eventually, newPostgres, nodeProxy, startChain, startTeam } from "./support.mjs";

const chain = await startChain();
const node = await nodeProxy(chain);
// No window closes while refusals are counted.
const team = await startTeam(chain, { nodes: [node.url], settings: { window: "30d" } });

test("refusals past the twentieth are counted for the tab", async () => {
  const { tab, call } = await deal(team, "--per-call 0.001");
  await Promise.all(Array.from({ length: 30 }, () => call()));
  const { unpublishedRefusals, hasHosts } = await team.read(`/v1/tabs/${tab}`);
  assert.deepEqual([(await team.read(`/v1/tabs/${tab}/entries`)).length, unpublishedRefusals, hasHosts], [20, { PER_CALL_CAP: 10 }, true]);
});

test("a refusal's evidence tells the request's max from the cap, and a spent allowance from one that is too small", async () => {
  const { offer, call } = await deal(team, "--allowance 0.005 --every month --per-call 0.01");
  assert.equal((await call({ headers: { "tab-max": "0.002" } })).refused.evidence.max, true);
  await call();
  const { rule, evidence } = (await call()).refused;
  assert.deepEqual([rule, evidence.retryInSeconds > 0], ["CEILING_EXCEEDED", true]);
  offer.price = 6000;
  assert.doesNotMatch((await call()).refused.guidance, /^Wait/);
  offer.price = 11_000;
  assert.deepEqual((await call()).refused.evidence.max, undefined);
});

test("the description gives each error code a status and a meaning", async () => {
  const { enum: names, "x-codes": codes } = (await team.read("/openapi.json")).components.schemas.ErrorCode;
  assert.deepEqual(codes.map(({ code }) => code), names);
  assert.deepEqual(codes.filter(({ status, meaning }) => !(status >= 400 && meaning)), []);
});

describe("receipts", { concurrency: true }, () => {
  for (const store of ["SQLite", "PostgreSQL"]) {
    test(`on ${store} are found by a piece of any id, and the settled balance follows them`, async () => {
      const own = await startTeam(chain, { settings: { window: "2s", ...(store === "PostgreSQL" && { database: await newPostgres() }) } });
      const { tab, offer, call } = await deal(own, "--per-call 0.004");
      const payment = (await call()).headers["tab-payment"];
      offer.price = 4567;
      await call();
      const found = async (piece) => (await own.readAll(`/v1/tabs/${tab}/entries?q=${encodeURIComponent(piece)}`)).map(({ kind }) => kind);
      assert.deepEqual(await found(payment.slice(-20).toUpperCase()), ["hold", "debit"]);
      assert.deepEqual(await found(offer.payee.slice(5, 25)), ["hold", "debit", "refusal"]);
      assert.deepEqual([await found("0.004567"), await found("per_call"), await found("%"), await found("'")], [["refusal"], ["refusal"], [], []]);
      await eventually(async () => assert.equal((await own.read(`/v1/tabs/${tab}`)).settledBalance, "-0.003000"));
    });
  }
});

test("a report with statement=false needs no node", async () => {
  await team.pay();
  node.fault = "quota";
  const { floats, problems = [], rows } = await team.read("/v1/report?statement=false");
  assert.deepEqual([floats, problems, rows.find(({ tab }) => tab === "research").spent], [[], [], "0.001000"]);
});
