// A gateway on the local network, known only by its binaries and its HTTP API.

import assert from "node:assert/strict";
import { join } from "node:path";
import { run } from "./scene.mjs";

/** @typedef {import("./scene.mjs").Scene} Scene */
/** @typedef {{ tab: string, token: string }} Agent */

/**
 * Starts the network that is kept in `dir`, with its seller and no gateway.
 * @param {Scene} scene @param {string} binaries A folder with `tab` and `keeperhub-tab`.
 * @param {string} dir @param {{ key: string, url: string }} evm @param {string[]} flags
 */
export async function startNetwork(scene, binaries, dir, evm, flags = []) {
  const [binary, keys] = [join(binaries, "tab"), { TAB_EVM_KEY: evm.key }];
  const args = ["dev", "--port=0", "--json", "--no-gateway", "--dir", dir, "--evm-rpc", evm.url, ...flags];
  const about = JSON.parse((await scene.start(binary, args, keys, /^\{"gatewayUrl"/)).line);
  const env = { ...keys, TAB_GATEWAY_URL: "", TAB_ADMIN_TOKEN: about.adminToken, TAB_MIRROR_URL: about.mirrorUrl };

  /** @param {string} path @returns {Promise<any>} */
  async function read(path) {
    const reply = await fetch(env.TAB_GATEWAY_URL + path);
    const text = await reply.text();
    assert.equal(reply.status, 200, `${path}: ${text}`);
    return JSON.parse(text);
  }

  /** @param {string} path @param {string} token @param {object} body @returns {Promise<any>} */
  async function post(path, token, body) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    return (await fetch(env.TAB_GATEWAY_URL + path, { method: "POST", headers, body: JSON.stringify(body) })).json();
  }

  return {
    about,
    read,
    url: () => env.TAB_GATEWAY_URL,
    /** @param {string[]} words */
    tab: (...words) => run(binary, words, env),
    /** @param {Agent} agent @param {string} url @param {object} more */
    spend: ({ tab, token }, url, more = {}) => post("/v1/spend", token, { tab, url, ...more }),
    /** @param {Agent} agent @param {object} change */
    routes: ({ tab }, change = {}) => post(`/v1/admin/tabs/${tab}/routes`, about.adminToken, change),

    /** @param {string} config */
    async serve(config) {
      const words = ["serve", "--config", config, "--listen=127.0.0.1:0", "--log-format=json"];
      const { line, stop } = await scene.start(binary, words, keys, /"serving"/);
      env.TAB_GATEWAY_URL = JSON.parse(line).url;
      return { stop };
    },

    /**
     * Buys from a tab's earn route as the faucet, through the guard's signer, and gives the goods.
     * @param {Agent} agent @param {string} path
     */
    async buy({ tab }, path) {
      const { faucet, floatAccount, mirrorUrl } = about;
      const wallet = { TAB_HEDERA_ACCOUNT: faucet.account, TAB_HEDERA_KEY: faucet.key, TAB_HEDERA_NETWORK: "testnet" };
      const [guard, user] = [join(binaries, "keeperhub-tab"), { ...wallet, TAB_MIRROR_URL: mirrorUrl, HOME: scene.folder(), PATH: "" }];
      await run(guard, ["init", floatAccount, "--cap=5"], user);
      return run(guard, ["fetch", `${env.TAB_GATEWAY_URL}/v1/earn/${tab}${path}`], user);
    },
  };
}

/**
 * A config with these settings' values replaced, and every other byte as it was.
 * @param {string} toml @param {Record<string, string>} values
 */
export function withSettings(toml, values) {
  return toml.replaceAll(/^(\w+) = ".*"$/gm, (line, key) => (key in values ? `${key} = "${values[key]}"` : line));
}
