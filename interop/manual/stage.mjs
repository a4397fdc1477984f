// The world in which the manual's commands run: a local chain, a seller, and what each placeholder stands for.

import { once } from "node:events";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { atEnd, authority, BINARY, folder, freePort, listen, modelSeller, newPostgres, offerOn, PYTHON, startChain, Team } from "../evm/support.mjs";

/** @typedef {Record<string, () => string | Promise<string>>} Placeholders */

const chain = await startChain();
const ca = await authority();

/**
 * Passes `/feed/…` to the official seller, so that one host sells both that and a model.
 * @param {import("../evm/support/site.mjs").Seen} request @param {import("node:http").ServerResponse} response
 */
async function feed({ url, headers }, response) {
  if (!url.startsWith("/feed/")) return;
  const payment = headers["payment-signature"];
  const reply = await fetch(chain.sellerUrl + url, { headers: payment ? { "payment-signature": String(payment) } : {} });
  const body = await reply.text();
  response.writeHead(reply.status, [...reply.headers].filter(([name]) => /^(payment-|content-type)/.test(name)).flat()).end(body);
}

const seller = await modelSeller(chain, { tls: await ca.issue(), free: feed });
const listing = { resource: `${seller.url}/feed/25`, description: "A forecast", accepts: [offerOn(chain)] };
const discovery = await listen((_, response) => response.end(JSON.stringify({ resources: [listing] })));
const receiver = await listen((_, response) => response.end());
const faucet = await listen(async ({ url = "" }, response) => {
  await fund(/** @type {`0x${string}`} */ (url.slice(1)));
  response.end();
});

/** @param {`0x${string}`} account */
const fund = (account) => Promise.all([chain.mint(account, 100_000_000n), chain.giveGas(account)]);

async function fundedKey() {
  const owner = new Team(chain);
  await owner.init();
  await fund(owner.float);
  return owner.key;
}

/** A proxy that passes nothing on, and notes in `dialled` what it was asked for. @param {string[]} dialled */
async function deadEnd(dialled) {
  const proxy = createServer((socket) =>
    socket.on("error", () => {}).once("data", (request) => {
      dialled.push(String(request).split("\r\n")[0]);
      socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    }),
  );
  atEnd(() => proxy.close());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (proxy.address()).port}`;
}

/** One page's variables and placeholders, and the requests to other machines that were stopped. */
export async function newStage() {
  /** @type {string[]} */
  const dialled = [];
  const [port, proxy] = [String(await freePort()), await deadEnd(dialled)];
  const env = {
    HOME: folder(),
    PATH: [dirname(BINARY), dirname(PYTHON), "/usr/bin", "/bin"].join(":"),
    SSL_CERT_FILE: ca.file,
    TAB_EVM_RPC_URL: chain.rpcUrl,
    ...Object.fromEntries(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map((name) => [name, proxy])),
    NO_PROXY: "127.0.0.1,localhost",
    MANUAL_TAB: BINARY,
    MANUAL_PORT: port,
    MANUAL_DISCOVERY: discovery,
    MANUAL_FAUCET: faucet,
  };
  /** What a reader fills in. A value with a `$` is shell, for `session.sh` to expand. @type {Placeholders} */
  const placeholders = {
    ":8402": () => `:${port}`,
    "api.seller.example": () => seller.host,
    "https://ops.example/tab": () => receiver,
    "postgres://tab:PASSWORD@db.example/tab": newPostgres,
    "tab_…": () => "$(printed 'tab_[0-9a-f]{64}')",
    "0.0.1234": () => `$(about_network '["faucet"]["account"]')`,
    "0.0.4321": () => `$(about_network '["sellerAccount"]')`,
    APPROVAL_ID: () => `$(tab approvals --json | python -c 'import json, sys; print(json.load(sys.stdin)[0]["id"])')`,
    FLOAT_ADDRESS: () => "$float",
    FUNDED_KEY: fundedKey,
    NODE_URL: () => chain.rpcUrl,
    SELLER_PORT: () => `$(grep -oPm1 'Seller +http://127.0.0.1:\\K[0-9]+' "$HOME/server.out")`,
  };
  return { env, placeholders, dialled };
}
