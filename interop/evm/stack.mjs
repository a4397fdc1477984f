// Starts a real x402 stack on 127.0.0.1: anvil, a test token, the official
// facilitator and an @x402/express seller. Prints one JSON line when ready.
// Stops on SIGTERM or SIGINT.
//
//   WIRE_LOG=<file>   append every facilitator exchange to <file> as JSON lines
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { x402Facilitator } from "@x402/core/facilitator";
import { HTTPFacilitatorClient } from "@x402/core/server";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { ExactEvmScheme as FacilitatorScheme } from "@x402/evm/exact/facilitator";
import { ExactEvmScheme as SellerScheme } from "@x402/evm/exact/server";
import { ExactEvmSchemeV1 as FacilitatorSchemeV1 } from "@x402/evm/exact/v1/facilitator";
import { UptoEvmScheme as UptoFacilitatorScheme } from "@x402/evm/upto/facilitator";
import { UptoEvmScheme as UptoSellerScheme } from "@x402/evm/upto/server";
import { paymentMiddleware, setSettlementOverrides, x402ResourceServer } from "@x402/express";
import express from "express";
import { createWalletClient, defineChain, http, publicActions, toHex } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { compile } from "./solidity.mjs";

// The local chain borrows Base Sepolia's id and USDC address. The x402 packages
// then accept "$0.05" prices, their default asset allow-list passes, and v1 (which
// only knows named networks) works. Keys are fresh on every start, so nothing
// signed here is worth anything on the public testnet.
const CHAIN_ID = 84532;
const NETWORK = `eip155:${CHAIN_ID}`;
const NETWORK_V1 = "base-sepolia";
const TOKEN = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";
const MULTICALL3 = "0xcA11bde05977b3631167028862bE2a173976CA11";
const BUYER_FUNDS = 1_000_000_000n; // 1,000.000000
const HOST = "127.0.0.1";

// Run the binary itself: the npm wrapper would put a second process in between.
function anvilPath() {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const manifest = `@foundry-rs/anvil-${process.platform}-${arch}/package.json`;
  return join(dirname(createRequire(import.meta.url).resolve(manifest)), "bin", "anvil");
}

/** @returns {Promise<string>} */
function startAnvil() {
  const args = ["--host", HOST, "--port", "0", "--chain-id", `${CHAIN_ID}`, "--accounts", "1"];
  // Mine on every transaction and also every second: /verify simulates against the
  // latest block, and on an idle chain a recent validAfter would lie in its future.
  args.push("--mixed-mining", "--block-time", "1", "--prune-history", "64");
  const anvil = spawn(anvilPath(), args, { stdio: ["ignore", "pipe", "inherit"] });
  let stopping = false;
  process.on("exit", () => anvil.kill());
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.on(signal, () => {
      stopping = true;
      anvil.kill();
    });
  }
  anvil.on("exit", () => process.exit(stopping ? 0 : 1));
  // The reader stays attached: anvil logs every call and would block on a full pipe.
  return new Promise((resolve, reject) => {
    anvil.on("error", reject);
    createInterface(anvil.stdout).on("line", (line) => {
      const address = /Listening on (\S+)/.exec(line)?.[1];
      if (address) resolve(`http://${address}`);
    });
  });
}

/** @param {import("express").Express} app */
async function listen(app) {
  const server = app.listen(0, HOST);
  // On a busy machine, closing an idle connection can meet a client's next request.
  server.keepAliveTimeout = 0;
  await once(server, "listening");
  return `http://${HOST}:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

function facilitatorApp() {
  // One account sends every settlement; queue the sends so nonces cannot collide.
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  /** @type {(send: (args: any) => Promise<`0x${string}`>) => typeof send} */
  const queued = (send) => (args) => {
    const sent = queue.then(() => send(args));
    queue = sent.catch(() => {});
    return sent;
  };
  const signer = toFacilitatorEvmSigner({
    ...wallet,
    address: wallet.account.address,
    writeContract: queued(wallet.writeContract),
    verifyTypedData: /** @type {any} */ (wallet.verifyTypedData),
    sendTransaction: queued(wallet.sendTransaction),
  });
  const facilitator = new x402Facilitator()
    .register(NETWORK, new FacilitatorScheme(signer))
    .register(NETWORK, new UptoFacilitatorScheme(signer))
    .registerV1([/** @type {any} */ (NETWORK_V1)], new FacilitatorSchemeV1(signer));

  /** @type {(handler: (body: any) => unknown) => import("express").RequestHandler} */
  const answer = (handler) => async (req, res) => {
    let status = 200;
    let response;
    try {
      response = await handler(req.body);
    } catch (error) {
      [status, response] = [400, { error: /** @type {Error} */ (error).message }];
    }
    if (process.env.WIRE_LOG) {
      const entry = { method: req.method, path: req.path, request: req.body, status, response };
      appendFileSync(process.env.WIRE_LOG, `${JSON.stringify(entry)}\n`);
    }
    res.status(status).json(response);
  };
  return express()
    .use(express.json())
    .get("/supported", answer(() => facilitator.getSupported()))
    .post("/verify", answer((b) => facilitator.verify(b.paymentPayload, b.paymentRequirements)))
    .post("/settle", answer((b) => facilitator.settle(b.paymentPayload, b.paymentRequirements)));
}

/**
 * @param {string} facilitatorUrl
 * @param {string} payTo
 */
function sellerApp(facilitatorUrl, payTo) {
  // Without an explicit url the client would talk to the public x402.org facilitator.
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url: facilitatorUrl }))
    .register(NETWORK, new SellerScheme())
    .register(NETWORK, new UptoSellerScheme());
  /** @type {(price: string, description: string) => import("@x402/core/server").RouteConfig} */
  const priced = (price, description) => ({
    accepts: { scheme: "exact", network: NETWORK, payTo, price },
    description,
    mimeType: "application/json",
  });
  /** @type {(count: number) => import("express").RequestHandler} */
  const feed = (count) => (_req, res) => res.json({ items: Array.from({ length: count }, (_, id) => ({ id })) });
  return express()
    .use(paymentMiddleware({
      "GET /feed/25": priced("$0.05", "25 feed items"),
      "GET /feed/100": priced("$0.20", "100 feed items"),
      "GET /cheap": priced("$0.001", "A cheap call"),
      "POST /echo": priced("$0.001", "Echoes the request body"),
      "GET /metered": { accepts: { scheme: "upto", network: NETWORK, payTo, price: "$0.05", maxTimeoutSeconds: 30 } },
    }, server))
    .get("/feed/25", feed(25))
    .get("/feed/100", feed(100))
    .get("/cheap", (_req, res) => res.json({ ok: true }))
    .get("/metered", (req, res) => {
      setSettlementOverrides(res, { amount: String(req.query.charge) });
      res.json({ ok: true });
    })
    .post("/echo", express.raw({ type: () => true, limit: "10mb" }), (req, res) =>
      res.type(req.get("content-type") ?? "application/octet-stream").send(req.body ?? Buffer.alloc(0)));
}

const rpcUrl = await startAnvil();
const wallet = createWalletClient({
  account: privateKeyToAccount(generatePrivateKey()),
  // Not viem's baseSepolia: that one carries a public RPC URL.
  chain: defineChain({
    id: CHAIN_ID,
    name: "local",
    nativeCurrency: { name: "Ether", symbol: "ETH", decimals: 18 },
    rpcUrls: { default: { http: [rpcUrl] } },
  }),
  transport: http(rpcUrl, { retryCount: 0 }),
  pollingInterval: 20,
}).extend(publicActions);
/** @type {(method: any, ...params: any) => Promise<unknown>} */
const rpc = (method, ...params) => wallet.request(/** @type {any} */ ({ method, params }));

const { TestUsd, TryAggregate } = compile(new URL("Contracts.sol", import.meta.url));
await rpc("anvil_setCode", TOKEN, `0x${TestUsd.evm.deployedBytecode.object}`);
await rpc("anvil_setCode", MULTICALL3, `0x${TryAggregate.evm.deployedBytecode.object}`);
await rpc("anvil_setBalance", wallet.account.address, toHex(10n ** 21n));

const buyerKey = generatePrivateKey();
const buyer = privateKeyToAccount(buyerKey).address;
const payTo = privateKeyToAccount(generatePrivateKey()).address;
await rpc("anvil_setBalance", buyer, toHex(10n ** 18n));
await wallet.waitForTransactionReceipt({
  hash: await wallet.writeContract({ address: TOKEN, abi: TestUsd.abi, functionName: "mint", args: [buyer, BUYER_FUNDS] }),
});

const facilitatorUrl = await listen(facilitatorApp());
const sellerUrl = await listen(sellerApp(facilitatorUrl, payTo));
console.log(JSON.stringify({
  rpcUrl, facilitatorUrl, sellerUrl, chainId: CHAIN_ID, network: NETWORK, token: TOKEN, buyer, buyerKey, payTo,
  facilitator: wallet.account.address, multicall: MULTICALL3,
}));
