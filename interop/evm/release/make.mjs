// Has a release's binaries write a gateway's fixture. See tests/fixtures/README.md.
//
//   node make.mjs BINARIES sqlite|postgres FOLDER

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { generatePrivateKey, privateKeyToAddress } from "viem/accounts";
import { cleanUp } from "../../hedera/test/support/cleanup.mjs";
import { Ledger } from "../../hedera/test/support/ledger.mjs";
import { PAYEE, startChain } from "./chain.mjs";
import { startNetwork, withSettings } from "./gateway.mjs";
import { eventually, Scene } from "./scene.mjs";
import { STORES } from "./stores.mjs";

const WINDOW_MS = 2000;
const ROUTES = ["", "/holds", "/entries", "/counterparties", "/funding", "/ceiling", "/ceiling/inputs", "/settlements"];
const FILES = ["admin.token", "bootstrap.json", "dev.json", "faucet.key", "fee-payer.key", "float.key", "network.journal"];

const [binaries, store, out] = process.argv.slice(2);
assert.ok(store in STORES && out, "usage: node make.mjs BINARIES sqlite|postgres FOLDER");
const scene = new Scene();
try {
  await make();
} finally {
  await cleanUp();
  await scene.end();
}

async function make() {
  const [dir, chain, evmKey] = [scene.folder(), await startChain(scene), generatePrivateKey()];
  await chain.mint(privateKeyToAddress(evmKey), 100_000_000n);
  const net = await startNetwork(scene, resolve(binaries), dir, { key: evmKey, url: chain.url }, [`--window=${WINDOW_MS}ms`]);
  const { config, nodeAddress, nodeAccount } = net.about;
  const database = await STORES[store](dir);
  if (store === "postgres") {
    const others = readFileSync(config, "utf8").replace(/^database = .*\n/m, "");
    writeFileSync(config, `database = "${database.setting}"\n${others}`);
    await net.tab("rebuild", "--config", config, "--from", join(dir, "gateway.db"));
  }
  const gateway = await net.serve(config);
  const ledger = new Ledger({ ...net.about, nodes: { [nodeAddress]: nodeAccount } });

  const agents = await openTabs(net, ledger);
  const keyed = await trade(net, ledger, agents);
  const settleUnseen = await leaveOpen(net, chain, agents);
  await net.tab("pause");
  const answers = await settledAnswers(net, agents);
  assert.equal(answers[`/v1/tabs/${agents.prepaid.tab}`].balance, "10.000000");
  const routes = await net.routes(agents.earner);
  await gateway.stop("SIGKILL");
  await settleUnseen();

  mkdirSync(out, { recursive: true });
  for (const name of FILES) copyFileSync(join(dir, name), join(out, name));
  const toml = readFileSync(config, "utf8");
  const files = {
    "gateway.toml": store === "postgres" ? withSettings(toml, { database: "postgres://tab@127.0.0.1/tab" }) : toml,
    "database.sql": await database.dump(),
    "answers.json": `{\n${Object.entries(answers).map((entry) => entry.map((part) => JSON.stringify(part)).join(": ")).join(",\n")}\n}\n`,
    "story.json": `${JSON.stringify({ agents, keyed, routes, evmKey, chain: chain.calls }, null, 2)}\n`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(out, name), text);
}

async function openTabs(net, ledger) {
  const patient = ["--floor=1", "--grace=1000000000"];
  const terms = {
    overdue: ["--floor=1", "--grace=30"],
    allowance: ["--allowance=5", "--every=60s"],
    earner: patient,
    prepaid: ["--keep=50"],
    hedera: patient,
    base: [...patient, `--allow=${PAYEE}`],
  };
  const agents = { debtor: { tab: net.about.tab, token: net.about.tabToken } };
  await net.tab("tabs", "set", net.about.tab, ...patient);
  const accounts = await Promise.all(Object.keys(terms).map(() => ledger.createAccount({ usdc: 0 })));
  for (const [name, flags] of Object.entries(terms)) {
    const { account } = accounts.pop();
    const { token } = JSON.parse(await net.tab("tabs", "open", account, `--allow=${net.about.sellerAccount}`, "--json", ...flags));
    agents[name] = { tab: account, token };
  }
  return agents;
}

/** Everything that ends before the gateway does. Gives the keyed spend and its reply. */
async function trade(net, ledger, { debtor, overdue, allowance, earner, prepaid }) {
  const feed = `${net.about.sellerUrl}/feed`;
  const request = { url: `${feed}/2`, max: "0.01", idempotencyKey: "order-17", headers: { accept: "application/json" } };
  const reply = await net.spend(debtor, request.url, request);
  assert.ok(reply.paid);
  assert.ok((await net.spend(debtor, `${feed}/1000`)).refused);
  for (const agent of [debtor, overdue, allowance]) assert.ok((await net.spend(agent, `${feed}/25`)).paid);

  const upstream = await scene.site((_, response) => response.end("sunny"));
  await net.routes(earner, { set: { prefix: "/forecast", price: "0.25", upstream } });
  assert.equal(await net.buy(earner, "/forecast"), "sunny");
  await ledger.transfer(ledger.faucet, net.about.floatAccount, 10_000_000, prepaid.tab);
  for (const { tab } of [debtor, overdue, earner, prepaid]) {
    await eventually(async () => assert.notDeepEqual(await net.read(`/v1/tabs/${tab}/settlements`), []));
  }
  await net.tab("tabs", "set", prepaid.tab, "--keep=0");
  return { request, reply };
}

/** On each network: a debit that is not final, and two payments in flight. Gives what settles one of each two. */
async function leaveOpen(net, chain, { hedera, base }) {
  const hederaSeller = (items, behave) =>
    scene.site(async (request, response) => {
      const [url, payment] = [`${net.about.sellerUrl}/feed/${items}`, request.headers["payment-signature"]];
      if (!payment) return response.writeHead(402, { "payment-required": (await fetch(url)).headers.get("payment-required") }).end();
      await behave(async () => assert.equal((await fetch(url, { headers: { "payment-signature": payment } })).status, 200));
      return response.end("goods");
    });
  assert.ok((await net.spend(hedera, await hederaSeller(1, async () => {}))).paid);
  assert.ok((await net.spend(base, await chain.seller(1000, (settle) => settle()))).paid);
  await sleep(2 * WINDOW_MS);

  /** Gives what would settle the payment, once its seller has it. That seller never answers. */
  const inFlight = (agent, seller, price) =>
    new Promise((paid) => {
      const keep = (settle) => new Promise(() => paid(settle));
      seller(price, keep).then((url) => net.spend(agent, url)).catch(() => "the gateway is killed");
    });
  const unseen = [await inFlight(hedera, hederaSeller, 2), await inFlight(base, chain.seller, 2000)];
  await inFlight(hedera, hederaSeller, 4);
  await inFlight(base, chain.seller, 4000);
  return () => Promise.all(unseen.map((settle) => settle()));
}

/** What the read routes answer, once the mirror has shown every message. */
async function settledAnswers(net, agents) {
  const paths = ["/health", "/v1/tabs", ...Object.values(agents).flatMap(({ tab }) => ROUTES.map((route) => `/v1/tabs/${tab}${route}`))];
  await sleep(WINDOW_MS);
  return eventually(async () => {
    const answers = Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await net.read(path)])));
    assert.doesNotMatch(JSON.stringify(answers), /"at":null/);
    return answers;
  });
}
