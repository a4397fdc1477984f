// What the pay URL sends to a seller, what it passes back, and what it refuses.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { describe, test } from "node:test";
import { gzipSync } from "node:zlib";
import { BINARY, decode, folder, freePort, pay, send, site, start, startChain, startTeam } from "./support.mjs";

const chain = await startChain();
const team = await startTeam(chain);
const token = team.tokens.research;
const AT_ONCE = { concurrency: true, timeout: 180_000 };
const honest = async ({ settle, response }) => (await settle(), response.end("goods"));
const freeSite = (answer) => site(chain, honest, { free: (_, response) => answer(response) });
const NOBODY = { tab: "nobody" };

describe("the official seller", AT_ONCE, () => {
  test("is paid, and the reply says what for", async () => {
    await team.open("receipt");
    const { status, headers, body } = await pay(team, `${chain.sellerUrl}/feed/25?key=secret`, { tab: "receipt", headers: { "tab-note": "caf%C3%A9" } });
    assert.deepEqual([status, JSON.parse(body).items.length, decode(headers["payment-response"]).success], [200, 25, true]);
    assert.deepEqual(
      ["tab-paid", "tab-seller", "tab-available", "tab-held", "cache-control", "x-should-retry"].map((name) => headers[name]),
      ["0.050000", chain.payTo.toLowerCase(), "49.950000", undefined, "no-store", "false"],
    );
    assert.ok((await chain.nonces(team.float)).includes(headers["tab-payment"]));
    const log = await team.ok("purchases", "receipt", "--json");
    assert.ok(log.includes(headers["tab-payment"]) && log.includes("café") && !log.includes("secret"), log);
  });

  test("gets and gives back any bytes", async () => {
    const body = randomBytes(1_000_000);
    const reply = await send(team, `${chain.sellerUrl}/echo`, { body, headers: { "content-type": "image/png", "transfer-encoding": "chunked" } }).reply;
    assert.equal(reply.headers["content-type"], "image/png");
    assert.ok((await buffer(reply)).equals(body));
  });
});

describe("a seller gets", AT_ONCE, () => {
  test("the method, path, query and body as they were sent, twice", async () => {
    const [shop, path] = [await site(chain, honest), "/a%2Fb//c%20d/?to=http://e/f&g=%26+h&g"];
    for (const [method, start] of [["POST", "http://"], ["PUT", "http:/"], ["PATCH", "http://"], ["DELETE", "http://"]]) {
      assert.equal((await pay(team, start + shop.host + path, { method, body: "a prompt", headers: { "content-length": "8" } })).body, "goods");
      const seen = shop.requests.splice(0).map((request) => `${request.method} ${request.headers.host}${request.url} ${request.body}`);
      assert.deepEqual(seen, Array(2).fill(`${method} ${shop.host}${path} a prompt`));
    }
  });

  test("its own key, when the token is in Tab-Token, and no other host gets it", async () => {
    const other = await freeSite((response) => response.end("free"));
    const shop = await site(chain, async ({ settle, response }) => (await settle(), response.writeHead(302, { location: other.url }).end()));
    const headers = { "tab-token": token, authorization: "Bearer sk-1", "x-api-key": "sk-2" };
    assert.equal((await pay(team, shop.url, { headers })).body, "free");
    const keys = ({ requests }) => requests.map((request) => [request.headers.authorization, request.headers["x-api-key"]]);
    assert.deepEqual([keys(shop), keys(other)], [[["Bearer sk-1", "sk-2"], ["Bearer sk-1", "sk-2"]], [[undefined, undefined]]]);
  });

  for (const carrier of [{ authorization: `bearer ${token}` }, { "x-api-key": token }, { "tab-token": token }]) {
    test(`no token from ${Object.keys(carrier)} or any other header, after any redirect`, async () => {
      const tab = `other-${Object.keys(carrier)}`;
      await team.open(tab);
      const [another, admin] = [team.tokens[tab], team.file("admin.token").trim()];
      const login = Buffer.from(`me:${token}`).toString("base64");
      const last = await freeSite((response) => response.end("goods"));
      const shop = await site(chain, async ({ settle, response }) => (await settle(), response.writeHead(307, { location: "/paid" }).end()), {
        free({ url }, response) {
          const location = { "/": "/priced", "/paid": last.url }[url];
          if (location) response.writeHead(307, { location }).end();
        },
      });
      const headers = {
        ...carrier, "api-key": token, "x-both": ["harmless", `key=${token};`], "x-other": another, "x-admin": admin, "x-login": `Basic ${login}`,
        [`x-${token}`]: "1", "user-agent": `agent (${token})`, accept: token, "x-kept": "1",
      };
      assert.equal((await pay(team, shop.url, { ...NOBODY, headers })).body, "goods");
      assert.deepEqual([shop.requests.map((request) => request.headers["x-kept"]), last.requests.length], [["1", "1", "1", "1"], 1]);
      const seen = JSON.stringify([shop.requests, last.requests]);
      for (const secret of [token, another, admin, login]) assert.ok(!seen.includes(secret), seen);
    });
  }

  test("no cookie, forwarding header, Tab header or payment of the caller's", async () => {
    const shop = await site(chain, honest);
    const names = "cookie forwarded via x-forwarded-for x-forwarded-host x-real-ip referer accept-encoding proxy-authorization tab-note tab-other payment-signature x-payment x-hop";
    const headers = { ...Object.fromEntries(names.split(" ").map((name) => [name, "private"])), connection: "x-hop", "tab-max": "1", "x-kept": "1" };
    assert.equal((await pay(team, shop.url, { headers })).body, "goods");
    assert.deepEqual(shop.requests.map((request) => request.headers["x-kept"]), ["1", "1"]);
    assert.doesNotMatch(JSON.stringify(shop.requests.map(({ raw }) => raw.filter((text) => text.length < 100))), /private|tab-/i);
  });
});

describe("a caller gets", AT_ONCE, () => {
  test("a free reply as it was, at no cost", async () => {
    for (const [status, body] of [[200, "free"], [204, ""], [404, "no such model"], [503, "busy"]]) {
      const shop = await freeSite((response) => response.writeHead(status, { "retry-after": "7" }).end(body));
      const reply = await pay(team, shop.url);
      assert.deepEqual(
        [reply.status, reply.body, ...["retry-after", "tab-paid", "tab-payment", "x-should-retry"].map((name) => reply.headers[name])],
        [status, body, "7", "0.000000", undefined, undefined],
      );
    }
  });

  test("a body that the seller compressed unasked, with its encoding", async () => {
    const shop = await freeSite((response) => response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("goods")));
    assert.equal(await (await fetch(`${team.url}/v1/pay/${shop.url}`, { headers: { "tab-token": token } })).text(), "goods");
  });

  test("none of the seller's cookies, or its CORS, security and Tab headers", async () => {
    const names = `set-cookie access-control-allow-origin access-control-allow-credentials strict-transport-security content-security-policy
      clear-site-data alt-svc service-worker-allowed www-authenticate refresh x-accel-redirect cache-control tab-paid tab-held tab-available tab-other`;
    const forged = Object.fromEntries(names.split(/\s+/).map((name) => [name, "forged"]));
    const answer = (response) => response.writeHead(200, { ...forged, "content-type": "text/html", "x-request-id": "7" }).end("<p>");
    for (const shop of [await freeSite(answer), await site(chain, async ({ settle, response }) => (await settle(), answer(response)))]) {
      const options = { headers: { "idempotency-key": shop.url } };
      for (const { headers } of [await pay(team, shop.url, options), await pay(team, shop.url, options)]) {
        assert.doesNotMatch(JSON.stringify(headers), /forged/);
        assert.deepEqual([headers["x-request-id"], headers["content-type"], headers["cache-control"]], ["7", "text/html", "no-store"]);
        assert.match(headers["content-security-policy"], /^sandbox(;|$)/);
      }
    }
  });

  test("where a redirect after the payment leads, which is sent no payment", async () => {
    const files = await freeSite((response) => response.end("goods"));
    const shop = await site(chain, async ({ settle, response }) => (await settle(), response.writeHead(303, { location: `${files.url}/1` }).end()));
    const { status, body, headers } = await pay(team, shop.url, { body: "a prompt" });
    assert.deepEqual([status, body, headers["tab-paid"], headers.location], [200, "goods", "0.003000", undefined]);
    assert.deepEqual(files.requests.map((seen) => [seen.method, seen.url, seen.body.length, seen.headers["payment-signature"]]), [["GET", "/1", 0, undefined]]);
  });

  test("a 502, and no second payment, when that redirect has a price", async () => {
    const second = await site(chain, honest);
    const shop = await site(chain, async ({ settle, response }) => (await settle(), response.writeHead(307, { location: second.url }).end()));
    const { status, error, headers } = await pay(team, shop.url);
    assert.deepEqual([status, error.code, headers["x-should-retry"], headers["payment-required"]], [502, "REPLY_LOST", "false", undefined]);
    assert.deepEqual([shop.payments.length, second.requests.length, second.payments], [1, 1, []]);
  });

  test("no redirect to follow", async () => {
    for (const [status, location, expected] of [[302, "/", 502], [300, "/elsewhere", 300], [302, "http://[", 302]]) {
      const shop = await freeSite((response) => response.writeHead(status, { location }).end());
      const reply = await pay(team, shop.url);
      assert.deepEqual([reply.status, reply.headers.location], [expected, undefined]);
    }
  });
});

describe("a refusal is a 402 that names its rule", AT_ONCE, () => {
  function assertRefused({ status, error, refused, headers }, rule) {
    assert.deepEqual([status, error.type, error.code, refused.rule, headers["payment-required"]], [402, "tab_refused", rule, rule, undefined]);
    assert.ok(error.message.includes(refused.reason));
  }

  test("above Tab-Max, with no Retry-After", async () => {
    const shop = await site(chain, honest);
    const reply = await pay(team, shop.url, { headers: { "tab-max": "0.002999" } });
    assertRefused(reply, "PER_CALL_CAP");
    assert.deepEqual([reply.headers["retry-after"], shop.payments], [undefined, []]);
    assert.equal((await pay(team, shop.url, { headers: { "tab-max": "0.003" } })).body, "goods");
  });

  for (const [tab, rule, ...terms] of [["month", "CEILING_EXCEEDED", "0.002"], ["window", "WINDOW_CAP", "50", "--per-call", "0.003", "--window-cap", "0.003"]]) {
    test(`past the ${tab}'s limit, with Retry-After`, async () => {
      const shop = await site(chain, honest, { price: 2000 });
      await team.open(tab, ...terms);
      // A window can end between two calls.
      let reply;
      do reply = await pay(team, shop.url, { tab });
      while (reply.status === 200 && shop.payments.length < 3);
      assertRefused(reply, rule);
      assert.equal(Number(reply.headers["retry-after"]), reply.refused.evidence.retryInSeconds);
      assert.match(reply.refused.guidance, /^Wait for \d+[a-z]/);
    });
  }
});

describe("a fault", AT_ONCE, () => {
  const escaped = token.replace("tab_", "tab%5F");
  for (const [name, status, code, options, url = (shop) => shop.url] of [
    ["no token", 401, "UNAUTHORIZED", NOBODY],
    ["a token of no tab's", 401, "UNAUTHORIZED", { headers: { authorization: `Bearer tab_${"0".repeat(64)}` } }],
    ["the operator's token", 401, "UNAUTHORIZED", { ...NOBODY, headers: { "tab-token": team.file("admin.token").trim() } }],
    ["Upgrade", 400, "BAD_REQUEST", { headers: { connection: "upgrade", upgrade: "websocket" } }],
    ["a user name", 400, "URL_NOT_ALLOWED", {}, ({ host }) => `http://me:secret@${host}/`],
    ["a user name and no scheme", 400, "URL_NOT_ALLOWED", {}, ({ host }) => `me@${host}/`],
    ["another scheme", 400, "URL_NOT_ALLOWED", {}, ({ host }) => `ftp://${host}/`],
    ["no host", 400, "BAD_REQUEST", {}, () => "https://"],
    ["a token in the URL", 400, "BAD_REQUEST", {}, (shop) => `${shop.url}/?key=${escaped}`],
    ["a Tab-Max that is no amount", 400, "BAD_REQUEST", { headers: { "tab-max": "cheap" } }],
    ["a Tab-Max below zero", 400, "BAD_REQUEST", { headers: { "tab-max": "-1" } }],
    ["two values of Tab-Max", 400, "BAD_REQUEST", { headers: { "tab-max": ["1", "2"] } }],
    ["a note of 201 characters", 400, "BAD_REQUEST", { headers: { "tab-note": "n".repeat(201) } }],
    ["TRACE", 400, "BAD_REQUEST", { method: "TRACE" }],
  ]) {
    test(`for ${name} comes before the seller is asked`, async () => {
      const shop = await site(chain, honest);
      const { error, ...reply } = await pay(team, url(shop), options);
      assert.deepEqual([reply.status, error.type, error.code, typeof error.message, shop.requests], [status, "tab_error", code, "string", []]);
    });
  }

  for (const method of ["HEAD", "OPTIONS"]) {
    test(`for a price on ${method} pays nothing, and a free ${method} passes`, async () => {
      const [shop, free] = [await site(chain, honest), await freeSite((response) => response.writeHead(200, { allow: "GET" }).end())];
      assert.deepEqual([(await pay(team, shop.url, { method })).status, shop.requests.length, shop.payments], [400, 1, []]);
      assert.equal((await pay(team, free.url, { method })).headers.allow, "GET");
    });
  }

  test("for a private address that allow_hosts leaves out, after a redirect too", async () => {
    const hidden = await site(chain, honest);
    const open = await freeSite((response) => response.writeHead(302, { location: hidden.url }).end());
    const strict = await startTeam(chain, { settings: { allow_hosts: [open.host] } });
    for (const { url } of [hidden, open]) assert.equal((await pay(strict, url)).error.code, "URL_NOT_ALLOWED");
    assert.deepEqual([open.requests.length, hidden.requests], [1, []]);
  });

  test("for no token comes from `tab dev` too", async () => {
    const [port, shop] = [await freePort(), await site(chain, honest)];
    await start(BINARY, ["dev", "--port", `${port}`, "--json"], { cwd: folder() }).ready();
    const { status } = await pay(team, shop.url, { ...NOBODY, via: `http://127.0.0.1:${port}` });
    assert.deepEqual([status, shop.requests], [401, []]);
  });
});
