// A chain that can settle `upto`: the real Permit2, and a stand-in for x402's contract. It needs `npm ci` in ../permit2.

import { readFileSync } from "node:fs";
import { PERMIT2_ADDRESS, x402UptoPermit2ProxyAddress } from "@x402/evm";
import { encodeFunctionData, parseAbi, toHex } from "viem";
import { compile } from "../solidity.mjs";
import { startChain } from "./chain.mjs";

/** @typedef {`0x${string}`} Hex */

const DEPLOYER = "../permit2/node_modules/@uniswap/v4-periphery/lib/permit2/test/utils/DeployPermit2.sol";
const permit2 = /hex"(\w+)"/.exec(readFileSync(new URL(DEPLOYER, import.meta.url), "utf8"))?.[1];
const { Spender } = compile(new URL("../permit2/Spender.sol", import.meta.url));
const abi = parseAbi(["function tryAggregate(bool, (address, bytes)[])", "function invalidateUnorderedNonces(uint256, uint256)"]);

export async function startMeteredChain() {
  const chain = await startChain();
  await chain.rpc("anvil_setCode", PERMIT2_ADDRESS, `0x${permit2}`);
  await chain.rpc("anvil_setCode", x402UptoPermit2ProxyAddress, `0x${Spender.evm.deployedBytecode.object}`);
  return {
    ...chain,
    /** Settles in one transaction some permits whose facilitator is `multicall`. @param {[any, bigint][]} charges Payloads and amounts. */
    batch(charges) {
      const calls = charges.map(([{ permit2Authorization: permit, signature }, amount]) => {
        const args = [permit, amount, permit.from, permit.witness, signature];
        return /** @type {const} */ ([x402UptoPermit2ProxyAddress, encodeFunctionData({ abi: Spender.abi, functionName: "settle", args })]);
      });
      return chain.send(chain.multicall, encodeFunctionData({ abi, functionName: "tryAggregate", args: [true, calls] }));
    },
    /** @param {Hex} key @param {Hex} nonce */
    cancelPermit(key, nonce) {
      const args = /** @type {const} */ ([BigInt(nonce) >> 8n, 1n << (BigInt(nonce) & 255n)]);
      return chain.send(PERMIT2_ADDRESS, encodeFunctionData({ abi, functionName: "invalidateUnorderedNonces", args }), key);
    },
  };
}

/** A permit's nonce as Tab writes it. @param {any} payload */
export const nonceOf = (payload) => toHex(BigInt(payload.permit2Authorization.nonce), { size: 32 });
