// What the house pays for its messages, the float's key, and the demo. These need no chain.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { describe, test } from "node:test";
import { eventually, folder, listen, pay, startHouse, tab, toCarry, webhook } from "./support.mjs";

const account = async ({ net }, id) => (await fetch(`${net.mirrorUrl}/api/v1/accounts/${id}`)).json();
const floatKey = async (house) => (await account(house, house.net.floatAccount)).key.key;
const publisherOf = (house) => /\[publisher\]\naccount = "(.*)"/.exec(house.file("gateway.toml"))[1];

describe("the house", { concurrency: 3 }, () => {
  test("the demo earns, scores and settles, and its books verify", async () => {
    const dir = `${folder()}/demo`;
    const { code, out, err } = await tab(["demo", "--publish", "after", "--dir", dir]);
    assert.equal(code, 0, out + err);
    assert.match(out, /\d+ frames.*VALID/s);
  });

  for (const publish of ["after", "ahead"]) {
    test(`the limit on fees stops holds and not publishing, under "${publish}"`, async () => {
      const hook = await webhook();
      const house = await startHouse({ flags: ["--publish", publish], settings: { ...hook.settings, "limits.fees_per_day": "0.05 hbar" } });
      const url = `${house.net.sellerUrl}/feed/1`;
      let paid = 0;
      await eventually(async () => {
        const reply = await house.spend(url);
        if (reply.paid) paid++;
        assert.equal(reply.code, "FEE_LIMIT");
      });
      const { status, headers } = await pay(house, url);
      assert.deepEqual([status, headers["tab-paid"], headers["x-should-retry"]], [503, undefined, "false"]);
      const [{ data }] = await hook.heard("fees.limit");
      assert.ok(Number(data.limit) === 0.05 && Number(data.spent) >= 0.05, JSON.stringify(data));

      await house.ok("tabs", "set", "research", "--per-call", "0.07");
      await eventually(async () => assert.ok((await house.decode()).some(({ perCall }) => perCall === "0.070000")));
      assert.deepEqual([(await house.published()).holds.length, paid > 0], [paid, true]);

      await house.gateway.stop();
      await house.serve();
      assert.equal((await house.spend(url)).code, "FEE_LIMIT");
      await house.gateway.stop();
      house.configure({ "limits.fees_per_day": 5 });
      await house.serve();
      await house.payOnHedera();
    });
  }

  test("the float pays with its new key, and the old one starts no gateway", async () => {
    const house = await startHouse();
    await house.payOnHedera();
    assert.match((await house.run("replace-key")).err, /--now/);
    await house.gateway.stop();
    const before = await floatKey(house);
    await house.shell("cp -p float.key old.key");
    assert.match(await house.ok("replace-key"), /has a new key, in float\.key/);
    assert.notEqual(await floatKey(house), before);
    assert.equal((await house.shell("stat -c %a float.key* && cmp old.key float.key.old-* && echo kept")).out, "600\n600\nkept\n");

    house.configure({ "float.key_file": "old.key" });
    const { code, err } = await house.run("serve");
    assert.deepEqual([code, err.includes(house.net.floatAccount)], [1, true], err);
    house.configure({ "float.key_file": "float.key" });
    await house.serve();
    await house.payOnHedera();
    const { holds } = await house.published();
    assert.deepEqual([await house.carried(), holds.length], [toCarry(holds), 2]);
    await house.valid();

    const { messages } = await (await fetch(`${house.net.mirrorUrl}/api/v1/topics/${house.net.topics.receipts}/messages`)).json();
    assert.deepEqual(new Set(messages.map((row) => row.payer_account_id)), new Set([publisherOf(house)]));
  });

  test("with --now the key is replaced under a running gateway, which pays again once it restarts", async () => {
    const house = await startHouse();
    const before = await floatKey(house);
    await house.ok("replace-key", "--now");
    assert.notEqual(await floatKey(house), before);
    await house.gateway.stop();
    await house.serve();
    await house.payOnHedera();
  });

  test("the old key stays in its file until the mirror shows the new one", async () => {
    const house = await startHouse();
    await house.gateway.stop();
    const [old, before, seen] = [house.file("float.key"), await account(house, house.net.floatAccount), []];
    // It shows the float as it was for three more reads after the change.
    const lagging = await listen(async (request, response) => {
      const answer = await fetch(house.net.mirrorUrl + request.url);
      const body = await answer.json();
      const isBehind = body.account === before.account && body.key.key !== before.key.key && seen.length < 3;
      if (isBehind) seen.push(house.file("float.key"));
      response.writeHead(answer.status, { "content-type": "application/json" }).end(JSON.stringify(isBehind ? before : body));
    });
    house.configure({ mirror_url: lagging });
    house.env.TAB_MIRROR_URL = lagging;
    await house.ok("replace-key");
    assert.deepEqual(seen, [old, old, old]);
    assert.notEqual(house.file("float.key"), old);
  });

  test("a replacement that was interrupted is finished by a repeat, with the key that it had chosen", async () => {
    const house = await startHouse();
    await house.gateway.stop();

    // Before the network has heard of the new key.
    await house.shell("cp -p publisher.key float.key.next && sed -i 's/.\\{8\\}$/01234567/' float.key.next");
    const chosen = house.file("float.key.next");
    await house.ok("replace-key");
    assert.equal(house.file("float.key"), chosen);

    // After it has, and before the file is in its place.
    await house.shell("cp -p float.key old.key");
    await house.ok("replace-key");
    await house.shell("mv float.key float.key.next && mv old.key float.key");
    const next = house.file("float.key.next");
    await house.ok("replace-key");
    assert.deepEqual([house.file("float.key"), readdirSync(house.dir).includes("float.key.next")], [next, false]);
    await house.serve();
    await house.payOnHedera();
  });

  test("the new settings are read as people type them, and a wrong one is named", async () => {
    const house = await startHouse();
    await house.gateway.stop();
    for (const [key, value, fault] of [
      ["linger", "1 minute"],
      ["linger", "500ms"],
      ["linger", "3m", /linger is 2m at most/],
      ["linger", 30, /linger/],
      ["limits.fees_per_day", 50],
      ["limits.fees_per_day", "2.5 HBAR"],
      ["limits.fees_per_day", "$5", /in hbar/],
      ["limits.fees_per_day", 0, /above 0/],
      ["publisher.account", house.net.sellerAccount, new RegExp(house.net.sellerAccount)],
    ]) {
      const sound = house.file("gateway.toml");
      house.configure({ [key]: value });
      if (fault) assert.match((await house.run("serve")).err, fault);
      else assert.deepEqual(await (await house.serve()).stop(), [0, null]);
      house.write("gateway.toml", sound);
    }

    house.configure({ "publisher.key_file": undefined });
    assert.match((await house.run("serve")).err, /TAB_PUBLISHER_KEY/);
    house.env.TAB_PUBLISHER_KEY = house.file("publisher.key");
    await house.serve();
    await house.payOnHedera();
    assert.equal((await house.published()).holds.length, 1);
  });
});
