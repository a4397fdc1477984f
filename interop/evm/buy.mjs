// Buys once with the official client and checks the result on chain.
//
//   node buy.mjs <file holding stack.mjs's JSON line> [path] [POST body]
import { readFileSync } from "node:fs";
import { ExactEvmScheme } from "@x402/evm/exact/client";
import { decodePaymentResponseHeader, wrapFetchWithPayment, x402Client } from "@x402/fetch";
import { createPublicClient, erc20Abi, http } from "viem";
import { privateKeyToAccount } from "viem/accounts";

const [file, path = "/feed/25", body] = process.argv.slice(2);
const stack = JSON.parse(readFileSync(file, "utf8"));
const chain = createPublicClient({ transport: http(stack.rpcUrl) });
/** @param {`0x${string}`} owner */
const balance = (owner) =>
  chain.readContract({ address: stack.token, abi: erc20Abi, functionName: "balanceOf", args: [owner] });
const balances = () => Promise.all([balance(stack.buyer), balance(stack.payTo)]);

const client = new x402Client().register(stack.network, new ExactEvmScheme(privateKeyToAccount(stack.buyerKey)));
const before = await balances();
const response = await wrapFetchWithPayment(fetch, client)(
  stack.sellerUrl + path,
  body === undefined ? {} : { method: "POST", body, headers: { "content-type": "application/json" } },
);
const text = await response.text();
const after = await balances();

const receipt = response.headers.get("payment-response");
const [spent, received] = [before[0] - after[0], after[1] - before[1]];
console.log(JSON.stringify({
  status: response.status,
  settlement: receipt && decodePaymentResponseHeader(receipt),
  spent: `${spent}`,
  received: `${received}`,
  body: text.slice(0, 80),
}));
process.exitCode = response.ok && spent > 0n && spent === received ? 0 : 1;
