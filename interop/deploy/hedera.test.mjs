// A gateway that publishes on Hedera and sells, behind the compose file's proxy.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { decode, listen, startHouse } from "../evm/support.mjs";
import { cleanUp } from "../hedera/test/support/cleanup.mjs";
import { Ledger } from "../hedera/test/support/ledger.mjs";
import { payingClient } from "../hedera/test/support/x402.mjs";
import { DEPLOY, prepare, startProxy } from "./support.mjs";

after(cleanUp);
const house = await startHouse({ flags: [], settings: { "limits.exposure": "100" } });
const proxy = await startProxy((await prepare()).services.proxy, new URL(house.url).host);

test("a buyer's payment for as many nodes as mainnet has gets through, and the challenge names the proxy", async () => {
  const { net } = house;
  const buyer = await new Ledger({ ...net, nodes: { [net.nodeAddress]: net.nodeAccount } }).createAccount({ usdc: 1_000_000 });
  await house.ok("tabs", "route", net.tab, "--prefix", "/x", "--price", "0.1", "--upstream", await listen((_, response) => response.end("sold")));
  const path = `/v1/earn/${net.tab}/x`;
  const challenge = decode((await proxy.send(path)).resume().headers["payment-required"]);
  assert.equal(challenge.resource.url, `https://${proxy.host}${path}`);

  const nodes = Array.from({ length: 40 }, (_, index) => `0.0.${index + 3}`);
  const header = btoa(JSON.stringify(await payingClient({ ...net, nodes }, buyer).createPaymentPayload(challenge)));
  assert.ok(header.length > 11.5 * 1024, `${header.length}`);
  assert.equal(await text(await proxy.send(path, { headers: { "payment-signature": header } })), "sold");
});

test("it serves each series that an alert rule names", async () => {
  const served = await text(await proxy.send("/metrics", { headers: { authorization: `Bearer ${house.net.adminToken}` } }));
  const named = readFileSync(join(DEPLOY, "alerts.yml"), "utf8").match(/\btab_\w+(\{.*?\})?/g);
  assert.deepEqual(named.filter((series) => !served.includes(`\n${series} `) && !served.includes(`\n${series}{`)), []);
});
