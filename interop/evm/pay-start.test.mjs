// A team's first five minutes with the pay URL, sellers on HTTPS, and sellers by host.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, test } from "node:test";
import { ANSWER, atEnd, authority, gate, modelSeller, newAddress, pay, PYTHON, send, site, startChain, startTeam, Team } from "./support.mjs";

const chain = await startChain();
const ca = await authority();
const [local, named] = [await ca.issue(), await ca.issue("DNS:seller.example,DNS:api.seller.example")];
const AT_ONCE = { concurrency: true, timeout: 180_000 };
const honest = async ({ settle, response }) => (await settle(), response.end("goods"));
const redirect = (to) => (_, response) => response.writeHead(307, { location: to }).end();

/** A funded gateway that trusts `ca` alone. */
async function trusting(settings = {}) {
  const team = new Team(chain);
  team.env.SSL_CERT_FILE = ca.file;
  await team.init();
  team.configure(settings);
  await chain.mint(team.float, 1_000_000n);
  await team.serve();
  return team;
}

async function openFor(team, tab, ...hosts) {
  team.tokens[tab] = (await team.json("tabs", "open", tab, "--allowance", "50", "--every", "month", "--allow-host", hosts.join())).token;
  return { tab };
}

/** Settings by which each of these names leads to one local site, with no look-up. `asked` gets each that is dialled. */
async function proxyTo(shop, names, asked = []) {
  const proxy = createServer().listen(0, "127.0.0.1").on("connect", (request, gateway) => {
    asked.push(request.url);
    const seller = connect(new URL(shop.url).port, "127.0.0.1", () => gateway.write("HTTP/1.1 200 OK\r\n\r\n", () => gateway.pipe(seller).pipe(gateway)));
    for (const socket of [gateway, seller]) socket.on("error", () => {});
  });
  atEnd(() => proxy.close());
  await once(proxy, "listening");
  return { allow_hosts: names, "proxy.url": `http://127.0.0.1:${proxy.address().port}` };
}

describe("the first five minutes", AT_ONCE, () => {
  async function firstMinutes(shop, host, settings) {
    const team = await trusting(settings);
    const opened = await team.shell(`tab tabs open research --allowance 50 --every month --allow-host ${host}`);
    writeFileSync(join(team.dir, "agent.py"), `
from openai import OpenAI
TOKEN = "${opened.out.match(/tab_[0-9a-f]{64}/)}"
client = OpenAI(base_url="${team.url}/v1/pay/https://${host}/v1", api_key=TOKEN)
print(client.chat.completions.create(model="small-1", messages=[{"role": "user", "content": "Who pays?"}]).choices[0].message.content)
`);
    assert.deepEqual(await team.shell(`'${PYTHON}' agent.py`), { code: 0, out: `${ANSWER}\n`, err: "" });
    assert.deepEqual([shop.requests.map(({ headers }) => headers.host), await chain.balance(team.float)], [[host, host], 997_000n]);
    assert.match((await team.shell("tab report --by seller")).out, new RegExp(`^${host} +1 +0\\.0030* `, "m"));
  }

  test("with a seller on HTTPS", async () => {
    const shop = await modelSeller(chain, { tls: local });
    await firstMinutes(shop, shop.host);
  });

  test("with the seller's name as printed, through an outbound proxy", async () => {
    const shop = await modelSeller(chain, { tls: named });
    await firstMinutes(shop, "api.seller.example", await proxyTo(shop, ["api.seller.example"]));
  });
});

const team = await trusting();

describe("HTTPS", AT_ONCE, () => {
  test("is what a URL with merged slashes or no scheme means", async () => {
    const shop = await site(chain, honest, { tls: local, payee: newAddress });
    const as = await openFor(team, "forms", shop.host);
    for (const start of ["https://", "https:/", "HTTPS://", ""]) assert.equal((await pay(team, `${start}${shop.host}/a?b=http://c/`, as)).body, "goods", start);
    assert.deepEqual([new Set(shop.requests.map(({ url }) => url)), await shop.takings()], [new Set(["/a?b=http://c/"]), 12_000n]);
  });

  test("streams a reply that is many records long", async () => {
    const [first, rest] = [gate(), "0123456789".repeat(300_000)];
    const shop = await site(chain, async ({ settle, response }) => (await settle(), response.write("first"), await first.opened, response.end(rest)), { tls: local });
    const pieces = [];
    for await (const piece of await send(team, shop.url, await openFor(team, "long", shop.host)).reply) first.open(pieces.push(piece));
    assert.ok(pieces.join("") === `first${rest}`);
  });

  for (const [tab, name, issue] of [
    ["stranger", "from another authority", async () => (await authority()).issue()],
    ["misnamed", "for another name", () => named],
  ]) {
    test(`sends nothing to a seller whose certificate is ${name}`, async () => {
      const shop = await site(chain, honest, { tls: await issue() });
      const { status, error } = await pay(team, shop.url, { ...(await openFor(team, tab, shop.host)), body: "a prompt" });
      assert.deepEqual([status, error.code, shop.requests], [502, "SELLER_UNREACHABLE", []]);
      assert.match(error.message, /certificate/i);
    });
  }
});

describe("--allow-host", AT_ONCE, () => {
  const assertBarred = ({ status, error }) => assert.deepEqual([status, error?.type, error?.code], [402, "tab_refused", "SELLER_NOT_ALLOWLISTED"]);

  test("pays a seller that quotes a new payee each time, and the books name no host", async () => {
    const [own, payees] = [await startTeam(chain), []];
    const shop = await site(chain, honest, { payee: () => payees[payees.push(newAddress()) - 1] });
    assertBarred(await pay(own, shop.url));
    const as = await openFor(own, "hosts", shop.host);
    const replies = [await pay(own, shop.url, as), await pay(own, shop.url, as), await pay(own, shop.url, as)];
    assert.deepEqual(replies.map(({ headers }) => headers["tab-seller"]), payees.slice(1));
    assert.deepEqual(await Promise.all(payees.map(chain.balance)), [0n, 3000n, 3000n, 3000n]);
    const books = await own.books();
    assert.deepEqual(books.filter(({ t }) => t === "hold").map(({ vouched }) => vouched), ["host", "host", "host"]);
    assert.ok(!JSON.stringify(books).includes("127.0.0.1"));
    const { code, violations } = await own.verify();
    assert.deepEqual([code, violations], [0, []]);
  });

  test("says so if a listed host has no TLS", async () => {
    const shop = await site(chain, honest);
    const { error } = await pay(team, shop.url.replace("http:", "https:"), await openFor(team, "plain", shop.host));
    assert.equal(error.code, "SELLER_UNREACHABLE");
    assert.match(error.message, /did not answer in TLS.*http:\/\//);
  });

  test("sends nothing to another host, until it is listed and once it is dropped", async () => {
    const [listed, other] = [await site(chain, honest), await site(chain, honest)];
    const as = { ...(await openFor(team, "lists", listed.host)), body: "a prompt" };
    assertBarred(await pay(team, other.url, as));
    assert.equal((await team.spend(other.url, as)).refused.rule, "SELLER_NOT_ALLOWLISTED");
    assert.deepEqual(other.requests, []);
    await team.ok("tabs", "set", "lists", "--allow-host", other.host, "--drop-host", listed.host);
    assert.equal((await pay(team, other.url, as)).body, "goods");
    assertBarred(await pay(team, listed.url, as));
    assert.deepEqual(listed.requests, []);
  });

  test("sends nothing to another host after a redirect, before the payment or after it", async () => {
    const other = await site(chain, honest);
    const before = await site(chain, honest, { free: redirect(other.url) });
    const after = await site(chain, async ({ settle, response }) => (await settle(), redirect(other.url)(null, response)), { payee: newAddress });
    const as = { ...(await openFor(team, "detour", before.host, after.host)), body: "a prompt" };
    assertBarred(await pay(team, before.url, as));
    const { status, error, headers } = await pay(team, after.url, as);
    assert.deepEqual([status, error.code, headers["x-should-retry"], headers.location], [502, "REPLY_LOST", "false", undefined]);
    assert.deepEqual([before.requests.length, await after.takings(), other.requests], [1, 3000n, []]);
  });

  test("vouches only for the host that sent the 402", async () => {
    const other = await site(chain, honest, { payee: newAddress });
    const listed = await site(chain, honest, { free: redirect(other.url) });
    // A tab that lists payees too must ask any host for its price.
    await team.open("both", "50", "--allow-host", listed.host);
    assertBarred(await pay(team, listed.url, { tab: "both" }));
    assert.deepEqual([other.requests.length, other.payments], [1, []]);
  });

  test("waives no cap", async () => {
    const shop = await site(chain, honest, { price: 1_000_001, payee: newAddress });
    assert.deepEqual([(await pay(team, shop.url, await openFor(team, "capped", shop.host))).error.code, shop.payments], ["PER_CALL_CAP", []]);
  });

  test("with a wildcard covers subdomains alone, and no public suffix", async () => {
    const [shop, dialled] = [await site(chain, honest, { tls: named }), []];
    const barred = ["seller.example", "evilseller.example", "api.seller.example.evil.example"];
    const own = await trusting(await proxyTo(shop, ["api.seller.example", ...barred], dialled));
    const as = await openFor(own, "wild", "*.seller.example");
    for (const host of [...barred, "api.seller.example:8443"]) assertBarred(await pay(own, host, as));
    assert.deepEqual(dialled, []);
    assert.equal((await pay(own, "API.Seller.Example", as)).body, "goods");
    assert.deepEqual(new Set(dialled), new Set(["api.seller.example:443"]));
    assert.match((await own.run("tabs", "set", "wild", "--allow-host", "*.vercel.app")).err, /anybody can get a name under vercel\.app/);
  });
});
