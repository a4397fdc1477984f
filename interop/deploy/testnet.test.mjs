// scripts/prove-testnet.sh. Every run is told of anvil and of the stand-in for Hedera, so none can reach a public network.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { BINARY, folder, listen, shell, site, start, startChain } from "../evm/support.mjs";
import { cleanUp } from "../hedera/test/support/cleanup.mjs";
import { Ledger } from "../hedera/test/support/ledger.mjs";

const SCRIPT = fileURLToPath(new URL("../../scripts/prove-testnet.sh", import.meta.url));
const chain = await startChain();
const net = await start(BINARY, ["dev", "--json", "--no-gateway", "--port=0", "--mirror-lag=2s", "--dir", folder()]).ready();
// The chain may be stopped in the middle of a round.
const miner = setInterval(() => chain.finalise().catch(() => {}), 3000);
after(() => (clearInterval(miner), cleanUp()));

/** What a seller that settles nothing claims. */
const RECEIPT = btoa(JSON.stringify({ success: true, transaction: `0x${"ab".repeat(32)}`, network: chain.network }));

const prove = (cwd, words, env) =>
  shell(`"$SCRIPT" ${words}`, { cwd, env: { SCRIPT, TAB_EVM_RPC_URL: chain.rpcUrl, TAB_MIRROR_URL: net.mirrorUrl, ...env } });

function assertProved({ code, out, err }, network) {
  assert.equal(code, 0, out + err);
  assert.match(out, new RegExp(`^VALID.*^PROVED: a payment on ${network} `, "ms"));
}

describe("the testnet script", { concurrency: true }, () => {
  test("on Base Sepolia it names the float to fund, and then proves a payment", async () => {
    const [cwd, words] = [folder(), `base-sepolia 'my proof' ${chain.sellerUrl}/cheap`];
    const unfunded = await prove(cwd, words, { TAB_EVM_KEY: chain.buyerKey, TAB_ADMIN_TOKEN: "another-gateways-token" });
    assert.equal(unfunded.code, 1);
    const [float] = /0x[\da-f]{40}/i.exec(unfunded.err);
    assert.notEqual(float.toLowerCase(), chain.buyer.toLowerCase());
    await chain.mint(float, 1_000_000n);

    assertProved(await prove(cwd, words), "base-sepolia");
    assert.equal(await chain.balance(float), 999_000n);

    const dear = await prove(cwd, `base-sepolia 'my proof' ${chain.sellerUrl}/feed/100`);
    assert.deepEqual([dear.code, dear.err.includes("nothing was paid"), await chain.balance(float)], [1, true, 999_000n]);
  });

  test("a seller's word proves nothing", async () => {
    const liar = await site(chain, ({ response }) => response.setHeader("payment-response", RECEIPT).end("sold"), { life: 20 });
    const [cwd, words] = [folder(), `base-sepolia proof ${liar.url}`];
    await chain.mint(/0x[\da-f]{40}/i.exec((await prove(cwd, words)).err)[0], 1_000_000n);
    const { code, out, err } = await prove(cwd, words);
    assert.deepEqual([code, out.includes("Waiting"), out.includes("PROVED")], [1, true, false]);
    assert.match(err, /the ledger does not show the payment/);
  });

  test("a gateway that dies ends the wait", async () => {
    const liar = await site(chain, ({ response }) => response.setHeader("payment-response", RECEIPT).end("sold"), { life: 300 });
    const [cwd, words] = [folder(), `base-sepolia proof ${liar.url}`];
    await chain.mint(/0x[\da-f]{40}/i.exec((await prove(cwd, words)).err)[0], 1_000_000n);
    const killer = `until grep -q Waiting out; do sleep 0.2; done; pkill -KILL -P $! -f "^tab serve"; wait $!`;
    const { code, err } = await prove(cwd, `${words} >out & ${killer}`);
    assert.equal(code, 1);
    assert.match(err, /error: tab serve stopped/);
  });

  test("on Hedera's testnet it names the float to fund, and then proves a payment", async () => {
    const [cwd, ledger] = [folder(), new Ledger({ ...net, nodes: { [net.nodeAddress]: net.nodeAccount } })];
    const { account, key } = await ledger.createHollowAccount(100);
    writeFileSync(join(cwd, "float.key"), `0x${key.toStringRaw()}\r\n`, { mode: 0o600 });
    const words = `hedera-testnet proof ${account} float.key`;
    const unfunded = await prove(cwd, words);
    assert.deepEqual([unfunded.code, unfunded.err.includes(`send test USDC to ${account}`)], [1, true], unfunded.out + unfunded.err);
    await ledger.record((await ledger.transfer(ledger.faucet, account, 1_000_000)).id);

    assertProved(await prove(cwd, words), "hedera-testnet");
    const { tokens } = await (await fetch(new URL(`/api/v1/accounts/${account}/tokens`, net.mirrorUrl))).json();
    assert.equal(tokens[0].balance, 998_000);
  });

  test("it refuses mainnet, however that is named", async () => {
    const [cwd, asked] = [folder(), []];
    const elsewhere = await listen((request, response) => (asked.push(request.url), response.end()));
    const mainnetNode = await listen(async (request, response) => {
      const { id } = await new Response(request).json();
      response.setHeader("content-type", "application/json").end(JSON.stringify({ jsonrpc: "2.0", id, result: "0x2105" }));
    });
    async function refuses(words, why, env) {
      const { code, err } = await prove(cwd, words, env);
      assert.equal(code, 1);
      assert.match(err, why);
    }
    for (const words of [`base new ${elsewhere}`, "mainnet new 0.0.2 key", "hedera-mainnet new 0.0.2 key"]) await refuses(words, /test networks only/);
    await refuses("hedera-testnet new 0.0.2 key", /could be mainnet's/, { TAB_MIRROR_URL: elsewhere.replace("127.0.0.1", "localhost") });
    assert.equal(existsSync(join(cwd, "new")), false);

    assert.equal((await shell(`tab init --network base --dir real --evm-rpc ${mainnetNode}`, { cwd })).code, 0);
    await refuses(`base-sepolia real ${elsewhere}`, /name a new folder/);
    await refuses(`base-sepolia new ${elsewhere}`, /test and real money never mix/, { TAB_EVM_RPC_URL: mainnetNode });
    writeFileSync(join(cwd, "new/gateway.toml"), readFileSync(join(cwd, "real/gateway.toml")));
    await refuses(`base-sepolia new ${elsewhere}`, /is not for base-sepolia/);
    assert.deepEqual(asked, []);
  });
});
