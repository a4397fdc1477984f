// The benchmarks' baseline: an agent that pays by itself with the official client, under no control at all.
// Usage: node buyer.mjs URL IN_FLIGHT SECONDS NODE…   It prints its calls, and their time and CPU in seconds.

import { PrivateKey } from "@hiero-ledger/sdk";
import { wrapFetchWithPayment, x402Client } from "@x402/fetch";
import { ExactHederaClient } from "../src/client.mjs";

const WARM_UP_SECONDS = 3;

const [url = "", inFlight, seconds, ...nodes] = process.argv.slice(2);
const scheme = new ExactHederaClient({ account: "0.0.5000", key: PrivateKey.generateED25519() }, nodes);
const pay = wrapFetchWithPayment(fetch, new x402Client().register("hedera:testnet", scheme));

/** @param {number} duration In seconds. */
async function buyFor(duration) {
  const [started, cpuBefore] = [performance.now(), process.cpuUsage()];
  let calls = 0;
  async function buyer() {
    while (performance.now() - started < duration * 1000) {
      const reply = await pay(url);
      const body = await reply.text();
      if (!reply.ok) throw new Error(`the seller answered ${reply.status}: ${body}`);
      calls += 1;
    }
  }
  await Promise.all(Array.from({ length: Number(inFlight) }, buyer));
  const { user, system } = process.cpuUsage(cpuBefore);
  return { calls, seconds: (performance.now() - started) / 1000, cpu: (user + system) / 1e6 };
}

await buyFor(WARM_UP_SECONDS);
console.log(JSON.stringify(await buyFor(Number(seconds))));
