// The console behind a proxy that adds a prefix, and sometimes fails.

import assert from "node:assert/strict";
import { request as forward } from "node:http";
import { after, test } from "node:test";
import { gateway, site } from "../../support/site.mjs";
import { launch, press, shows, signIn, visit } from "./support/browser.mjs";
import { cleanUp, spend } from "./support/programs.mjs";
import { answer } from "./support/team.mjs";

const PREFIX = "/money";
const EVENTS = "/v1/events";
const APPROVALS = /\/v1\/admin\/approvals/;

after(cleanUp);
const net = await gateway();
const browser = await launch();

/** The admin's page of a tab, through a proxy. Its `fault` answers a request in the gateway's place by returning something. */
async function behindProxy(t, prepare) {
  const proxy = { fault: () => false, streams: [] };
  const origin = await site((request, response) => {
    const path = request.url.slice(PREFIX.length);
    if (proxy.fault(path, response)) return;
    const onward = forward(net.gatewayUrl + path, { method: request.method, headers: request.headers, agent: false }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode, reply.headers));
      if (path === EVENTS) proxy.streams.push({ reply, response });
    });
    request.pipe(onward.on("error", () => response.destroy()));
    response.on("close", () => onward.destroy());
  });
  const page = await visit(t, browser, `${origin}${PREFIX}/#/signin`, { expected: /status of [45]\d\d|net::ERR_/, prepare });
  await signIn(page, net.adminToken);
  await shows(page, "h1", "Spending");
  await page.goto(`${origin}${PREFIX}/#/tabs/${net.tab}`);
  await shows(page, ".stats", "Available");
  await shows(page, ".pulse", "Live");
  return { page, proxy };
}

const answering = (status, body) => (_, response) => response.writeHead(status, { "content-type": "application/json" }).end(body);
const readAgain = (page) => page.evaluate(() => dispatchEvent(new Event("changed")));

test("whatever a proxy answers in the gateway's place, the figures stay up under a warning, and so does the session", async (t) => {
  const { page, proxy } = await behindProxy(t);
  const answers = [
    [502, '{"message":"Bad gateway"}'],
    [502, '{"error":"Bad gateway"}'],
    [502, '{"ok":false}'],
    [504, '{"error":{"code":504}}'],
    [503, "null"],
    [401, '{"error":"Log in to the proxy","code":401}'],
    [404, '{"error":"No route"}'],
    [200, "<html>Welcome to the hotel</html>"],
  ];
  for (const [status, body] of answers) {
    for (const failing of ["/", "/v1/tabs"]) {
      proxy.fault = (path, response) => path.startsWith(failing) && answering(status, body)(path, response);
      await readAgain(page);
      await shows(page, "#alerts", /connection to the gateway is lost\. What you see is from \d\d:/);
      assert.deepEqual([await page.locator(".pulse").textContent(), await page.locator(".stats").count()], ["Offline", 1], `${status} ${body}`);
      proxy.fault = () => false;
      await readAgain(page);
      await shows(page, ".pulse", "Live");
    }
  }
  await shows(page, "#who", "admin");
});

test("a slow read that ends after a later one has failed leaves the warning up", async (t) => {
  const { page, proxy } = await behindProxy(t);
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(APPROVALS, (route) => released.then(() => route.continue()));
  const [slow] = await Promise.all([page.waitForRequest(APPROVALS), readAgain(page)]);
  proxy.fault = (path, response) => path === "/health" && answering(502, "{}")(path, response);
  await readAgain(page);
  await shows(page, ".pulse", "Offline");
  release();
  await (await slow.response()).finished();
  await page.evaluate(() => new Promise((idle) => requestIdleCallback(idle)));
  assert.equal(await page.locator(".pulse").textContent(), "Offline");
});

test("an action that a proxy fails keeps its form, and says that it may have been done", async (t) => {
  const { page, proxy } = await behindProxy(t);
  await press(page, "Change terms");
  proxy.fault = answering(502, '{"message":"Bad gateway"}');
  await answer(page, "Save", { Floor: "3" });
  await shows(page, "dialog [role=alert]", "The gateway did not answer. It may have been done");
  proxy.fault = () => false;
  await answer(page, "Save");
  await shows(page, ".facts", "Floor$3.0000");
});

test("with no stream the page is not said to be live, and goes on reading", async (t) => {
  const { page, proxy } = await behindProxy(t, (fresh) => fresh.clock.install());
  proxy.fault = (path, response) => path === EVENTS && answering(502, "{}")(path, response);
  for (const { response } of proxy.streams) response.destroy();
  await shows(page, ".pulse", "Every 10 s");
  assert.equal(await page.locator("#alerts .note").count(), 0);
  await spend(net, { url: `${net.sellerUrl}/feed/5` });
  await page.clock.fastForward(10_000);
  await shows(page, ".stats", "Balance−$0.0100");
  proxy.fault = () => false;
  await shows(page, ".pulse", "Live");
});

test("nor is it when the stream goes quiet, or a proxy holds it back", async (t) => {
  const { page, proxy } = await behindProxy(t, (fresh) => fresh.clock.install());
  proxy.fault = (path, response) => path === EVENTS && !response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  for (const { reply, response } of proxy.streams) reply.unpipe(response);
  const reopened = page.waitForResponse((response) => response.url().endsWith(EVENTS));
  await page.clock.fastForward(40_000);
  await shows(page, ".pulse", "Every 10 s");
  await reopened;
  await Promise.all([page.waitForResponse(/\/health$/), readAgain(page)]);
  assert.equal(await page.locator(".pulse").textContent(), "Every 10 s");
});
