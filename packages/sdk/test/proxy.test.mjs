// The way to a gateway when the environment names a proxy.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { createTab } from "tab-sdk";
import { cleanUp } from "../../../interop/hedera/test/support/cleanup.mjs";
import { site } from "../../../interop/support/site.mjs";

after(cleanUp);

const order = { tab: "0.0.7", url: "http://seller.invalid/é" };
for (const name of Object.keys(process.env).filter((name) => /_proxy$/i.test(name))) delete process.env[name];

/** Node 20's `fetch` cannot obey HTTP_PROXY as later ones can, so this stands in for one that does. */
function proxyEverything(t) {
  process.env.HTTP_PROXY = "http://proxy.invalid";
  t.after(() => delete process.env.HTTP_PROXY);
  t.mock.method(globalThis, "fetch", async () => Response.json({ status: 200, body: "by proxy" }));
}

const echo = () =>
  site(async (request, response) => {
    response.end(JSON.stringify({ status: 200, body: { headers: request.headers, sent: await text(request) } }));
  });

async function assertArrivesWhole(baseUrl) {
  const { headers, sent } = (await createTab({ baseUrl, token: "secret" }).spend(order)).body;
  assert.equal(headers?.authorization, "Bearer secret");
  assert.ok(headers["user-agent"]);
  assert.deepEqual([JSON.parse(sent).url, Number(headers["content-length"])], [order.url, Buffer.byteLength(sent)]);
}

test("a request has a User-Agent and a length", async () => assertArrivesWhole(await echo()));

test("only a gateway on another machine is reached through the proxy", async (t) => {
  const baseUrl = await echo();
  proxyEverything(t);
  await assertArrivesWhole(baseUrl);
  await assertArrivesWhole(baseUrl.replace("127.0.0.1", "LOCALHOST"));
  assert.equal((await createTab({ baseUrl: "http://localhost.invalid" }).spend(order)).body, "by proxy");
});

test("the direct way has the same pages, faults and deadline", async (t) => {
  proxyEverything(t);
  const client = async (handler, timeoutMs) => createTab({ baseUrl: await site(handler), timeoutMs });
  const paged = await client((_, response) => response.setHeader("link", "<?after=7>").end("[]"));
  assert.deepEqual((await paged.holds("0.0.7")).next, { after: "7" });
  const refusing = await client((_, response) => response.writeHead(404).end('{"code":"TAB_NOT_FOUND","error":"no"}'));
  await assert.rejects(refusing.state("0.0.7"), { code: "TAB_NOT_FOUND", status: 404 });
  await assert.rejects((await client((_, response) => response.destroy())).health(), { code: "NO_REPLY" });
  await assert.rejects((await client((_, response) => response.write("{"), 200)).health(), /200 ms/);
  await cleanUp();
  await assert.rejects(paged.health(), { code: "GATEWAY_UNREACHABLE" });
});
