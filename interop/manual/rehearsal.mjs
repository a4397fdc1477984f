// A local chain, a funded key and a stand-in model seller, for following docs/start/team.md with no network and no money.

import { once } from "node:events";
import { test } from "node:test";
import { modelSeller, startChain } from "../evm/support.mjs";

const chain = await startChain();
const seller = await modelSeller(chain);

console.error(`
A local chain and a model seller are running. In each terminal where you run tab, first:

  export TAB_EVM_RPC_URL=${chain.rpcUrl} TAB_EVM_KEY=${chain.buyerKey}

Use ${seller.host} as the seller's host, and ${seller.url} in place of https://api.seller.example.
The seller takes any model's name. Ctrl-C stops all this.
`);

// The rig stops what it started once its file's tests are over.
test("the rehearsal", async () => void (await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")])));
