// anvil as Base Sepolia, with a history that can be written down and played again at its own times.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { createWalletClient, encodeFunctionData, http, parseSignature, publicActions, toHex } from "viem";
import { compile } from "../solidity.mjs";

/** @typedef {`0x${string}`} Hex */
/** @typedef {{ at: number, data: Hex }} Call A call of the token, at a block's time in seconds. */

const TOKEN = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";
const RELAYER = "0x1111111111111111111111111111111111111111";
export const PAYEE = "0x2222222222222222222222222222222222222222";
const OFFER = { scheme: "exact", network: "eip155:84532", asset: TOKEN, payTo: PAYEE, extra: { name: "USDC", version: "2" } };

const { TestUsd } = compile(new URL("../Contracts.sol", import.meta.url));
const now = () => Math.floor(Date.now() / 1000);

/**
 * Starts a chain that has had these calls, and whose clock is then the present.
 * @param {import("./scene.mjs").Scene} scene @param {Call[]} past
 */
export async function startChain(scene, past = []) {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const manifest = createRequire(import.meta.url).resolve(`@foundry-rs/anvil-${process.platform}-${arch}/package.json`);
  const flags = ["--host=127.0.0.1", "--port=0", "--chain-id=84532", "--slots-in-an-epoch=1", "--auto-impersonate"];
  const genesis = `--timestamp=${(past[0]?.at ?? now()) - 1}`;
  const { line } = await scene.start(manifest.replace(/package.json$/, "bin/anvil"), [...flags, genesis], {}, /^Listening on/);
  const url = `http://${line.split(" ").at(-1)}`;
  const node = createWalletClient({ account: RELAYER, transport: http(url), pollingInterval: 50 }).extend(publicActions);
  /** @type {(method: string, ...params: unknown[]) => Promise<unknown>} */
  const rpc = (method, ...params) => node.request(/** @type {any} */ ({ method, params }));
  await rpc("anvil_setCode", TOKEN, `0x${TestUsd.evm.deployedBytecode.object}`);
  await rpc("anvil_setBalance", RELAYER, toHex(10n ** 21n));

  /** @type {Call[]} */
  const calls = [];
  /** @param {Hex} data */
  async function send(data) {
    const hash = await node.sendTransaction({ to: TOKEN, data, gas: 200_000n, chain: null });
    const { status, blockNumber } = await node.waitForTransactionReceipt({ hash });
    assert.equal(status, "success");
    calls.push({ at: Number((await node.getBlock({ blockNumber })).timestamp), data });
  }
  for (const { at, data } of past) {
    await rpc("evm_setNextBlockTimestamp", at);
    await send(data);
  }
  await rpc("evm_setTime", now());
  await rpc("evm_mine");
  await rpc("anvil_setIntervalMining", 1);

  /** @type {(functionName: string, args: unknown[]) => Promise<void>} */
  const call = (functionName, args) => send(encodeFunctionData({ abi: TestUsd.abi, functionName, args }));
  return {
    url,
    calls,
    /** @param {Hex} owner @param {bigint} units */
    mint: (owner, units) => call("mint", [owner, units]),
    /** @param {Hex} owner */
    balance: (owner) => node.readContract({ address: TOKEN, abi: TestUsd.abi, functionName: "balanceOf", args: [owner] }),
    /**
     * A seller that asks `units`, and answers once `behave` ends, which may settle the payment.
     * @param {number} units @param {(settle: () => Promise<void>) => Promise<unknown>} behave
     */
    seller: (units, behave) =>
      scene.site(async (request, response) => {
        const header = request.headers["payment-signature"];
        const accepts = [{ ...OFFER, amount: `${units}`, maxTimeoutSeconds: 60 }];
        if (!header) return void response.writeHead(402).end(JSON.stringify({ x402Version: 2, accepts }));
        const { authorization, signature } = JSON.parse(Buffer.from(String(header), "base64").toString()).payload;
        const [{ from, to, value, validAfter, validBefore, nonce }, { v, r, s }] = [authorization, parseSignature(signature)];
        await behave(() => call("transferWithAuthorization", [from, to, value, validAfter, validBefore, nonce, v, r, s]));
        response.end("goods");
      }),
  };
}
