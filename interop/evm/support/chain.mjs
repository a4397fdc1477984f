// `stack.mjs`, with the means to read and move its money.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { createWalletClient, encodeFunctionData, http, parseAbi, parseSignature, publicActions, toHex } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { start } from "./processes.mjs";

/** @typedef {`0x${string}`} Hex */
/** @typedef {Awaited<ReturnType<typeof startChain>>} Chain */
/** @typedef {Record<"rpcUrl" | "facilitatorUrl" | "sellerUrl" | "network", string> & Record<"token" | "buyer" | "buyerKey" | "payTo" | "facilitator" | "multicall", Hex> & { chainId: number }} Stack */

const abi = parseAbi([
  "function balanceOf(address) view returns (uint256)",
  "function mint(address, uint256)",
  "function transfer(address, uint256)",
  "function transferWithAuthorization(address, address, uint256, uint256, uint256, bytes32, uint8, bytes32, bytes32)",
  "function cancelAuthorization(address, bytes32, uint8, bytes32, bytes32)",
  "event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce)",
]);

/** @param {string} fields */
const struct = (fields) => fields.split(", ").map((field) => ({ type: field.split(" ")[0], name: field.split(" ")[1] }));
const types = {
  CancelAuthorization: struct("address authorizer, bytes32 nonce"),
  TransferWithAuthorization: struct("address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce"),
};

/** @param {Hex} signature */
function vrs(signature) {
  const { v, r, s } = parseSignature(signature);
  return [Number(v), r, s];
}

/** An address that has never been paid. */
export const newAddress = () => toHex(crypto.getRandomValues(new Uint8Array(20)));

export async function startChain() {
  /** @type {Stack} */
  const stack = await start(process.execPath, [fileURLToPath(new URL("../stack.mjs", import.meta.url))]).ready();
  const client = createWalletClient({ transport: http(stack.rpcUrl, { timeout: 120_000 }), pollingInterval: 50 }).extend(publicActions);
  const domain = { name: "USDC", version: "2", chainId: stack.chainId, verifyingContract: stack.token };
  /** @type {(method: string, ...params: unknown[]) => Promise<any>} */
  const rpc = (method, ...params) => client.request(/** @type {any} */ ({ method, params }));

  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();
  /** Sends one transaction at a time, so that an account's nonces cannot collide, and gives its hash. @param {Hex} to @param {Hex} data */
  function send(to, data, key = stack.buyerKey) {
    const done = queue.then(async () => {
      const hash = await client.sendTransaction({ account: privateKeyToAccount(key), to, data, chain: null });
      assert.equal((await client.waitForTransactionReceipt({ hash })).status, "success");
      return hash;
    });
    queue = done.catch(() => {});
    return done;
  }
  /** Calls the token. @param {string} functionName @param {unknown[]} args @param {{ key?: Hex, dataSuffix?: Hex }} options */
  const call = (functionName, args, { key, dataSuffix = "0x" } = {}) =>
    send(stack.token, /** @type {Hex} */ (encodeFunctionData(/** @type {any} */ ({ abi, functionName, args })) + dataSuffix.slice(2)), key);
  /** @param {{ authorization: Record<string, unknown>, signature: Hex }} payload */
  const settle = ({ authorization, signature }) =>
    call("transferWithAuthorization", [...types.TransferWithAuthorization.map(({ name }) => authorization[name]), ...vrs(signature)]);
  /** @param {Hex} key @param {keyof typeof types} primaryType @param {Record<string, unknown>} message */
  const sign = (key, primaryType, message) => privateKeyToAccount(key).signTypedData({ domain, types, primaryType, message });
  /** @param {number} count */
  const mine = (count) => rpc("anvil_mine", count, 0);

  return {
    ...stack,
    rpc,
    send,
    settle,
    /** Adds blocks, and no time. */
    mine,
    /** Makes every block so far final. */
    finalise: () => mine(70),
    /** A block's time in seconds. @param {"latest" | "finalized"} blockTag */
    time: async (blockTag = "latest") => Number((await client.getBlock({ blockTag })).timestamp),
    /** @param {Hex} owner */
    balance: (owner) => client.readContract({ address: stack.token, abi, functionName: "balanceOf", args: [owner] }),
    /** @param {Hex} owner @param {bigint} units */
    mint: (owner, units) => call("mint", [owner, units]),
    /** @param {Hex} owner */
    giveGas: (owner) => rpc("anvil_setBalance", owner, toHex(10n ** 18n)),
    /** A plain transfer, whose sender needs gas. @param {Hex} key @param {Hex} to @param {bigint} units */
    transfer: (key, to, units, mark = "") => call("transfer", [to, units], { key, dataSuffix: toHex(mark) }),
    /** Pays as x402 does, behind the gateway's back, and gives the nonce. @param {Hex} key @param {Hex} to @param {bigint} value */
    async payWith(key, to, value) {
      const nonce = toHex(crypto.getRandomValues(new Uint8Array(32)));
      const authorization = { from: privateKeyToAccount(key).address, to, value, validAfter: 0n, validBefore: 2n ** 40n, nonce };
      await settle({ authorization, signature: await sign(key, "TransferWithAuthorization", authorization) });
      return nonce;
    },
    /** @param {Hex} key @param {Hex} nonce */
    async cancel(key, nonce) {
      const authorizer = privateKeyToAccount(key).address;
      await call("cancelAuthorization", [authorizer, nonce, ...vrs(await sign(key, "CancelAuthorization", { authorizer, nonce }))]);
    },
    /** The nonces that an account has paid with, oldest first. @param {Hex} authorizer */
    async nonces(authorizer) {
      const events = await client.getContractEvents({ address: stack.token, abi, eventName: "AuthorizationUsed", args: { authorizer }, fromBlock: 0n });
      return events.map(({ args }) => args.nonce);
    },
  };
}
