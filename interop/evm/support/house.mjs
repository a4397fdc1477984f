// A gateway that publishes on the stand-in for Hedera, which outlives it.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generatePrivateKey } from "viem/accounts";
import { inOrder, memoOf, mirrorRows, readTopics } from "../../support/frames.mjs";
import { eventually } from "../release/scene.mjs";
import { BINARY, decode, freePort, start } from "./processes.mjs";
import { fromLines } from "./seals.mjs";
import { Team } from "./team.mjs";

/** @typedef {import("./chain.mjs").Chain} Chain */
/** @typedef {import("./team.mjs").Settings} Settings */

export class House extends Team {
  /** What `tab dev --json` prints. @type {any} */
  net;

  /** @param {string} name @param {string} text */
  write = (name, text) => writeFileSync(join(this.dir, name), text, { mode: 0o600 });

  /** Starts a command, and does not wait for it. @param {string[]} args */
  start = (...args) => start(BINARY, args, { cwd: this.dir, env: this.env });

  /** Starts all of `tab dev` but its gateway. A new one has a window that no test outlasts. @param {string[]} flags */
  async startNetwork(...flags) {
    if (this.chain) {
      this.write("evm.key", generatePrivateKey().slice(2));
      this.env.TAB_EVM_KEY = this.key;
      await this.chain.mint(this.float, 100_000_000n);
      flags.push("--evm-rpc", this.chain.rpcUrl);
    }
    if (!existsSync(join(this.dir, "gateway.toml"))) flags.push("--window=30d");
    const args = ["dev", "--json", "--no-gateway", `--port=${await freePort()}`, "--dir", this.dir, ...flags];
    this.net = await this.start(...args).ready();
    this.url = this.net.gatewayUrl;
    this.tokens[this.net.tab] = this.net.tabToken;
    Object.assign(this.env, { TAB_GATEWAY_URL: this.url, TAB_MIRROR_URL: this.net.mirrorUrl });
  }

  /** As a team's, in a file that has tables. `undefined` takes a key out. @param {Settings} settings */
  configure(settings) {
    let text = this.file("gateway.toml");
    for (const [path, value] of Object.entries(settings)) {
      const [key, table] = path.split(".").toReversed();
      if (table && !text.includes(`[${table}]\n`)) text += `\n[${table}]\n`;
      const line = value === undefined ? "" : `${key} = ${JSON.stringify(value)}\n`;
      const sections = text.split(/^(?=\[)/m);
      const index = table ? sections.findIndex((section) => section.startsWith(`[${table}]`)) : 0;
      text = sections.with(index, sections[index].replace(new RegExp(`^${key} = .*\n`, "m"), "") + line).join("");
    }
    this.write("gateway.toml", text);
  }

  /** Opens a handle that may pay the sellers on both networks. @param {string} handle @param {string[]} flags */
  async open(handle, allowance = "50", ...flags) {
    const payees = [this.net.sellerAccount, this.chain?.payTo].filter(Boolean).flatMap((payee) => ["--allow", payee]);
    this.tokens[handle] = (await this.json("tabs", "open", handle, "--allowance", allowance, "--every", "month", ...payees, ...flags)).token;
  }

  /** Pays the demo seller on Hedera, and gives the transaction's id. @param {string} [via] */
  async payOnHedera(tab = "research", via) {
    const reply = await this.spend(`${this.net.sellerUrl}/feed/1`, { tab, via });
    assert.ok(reply.paid && reply.status === 200, JSON.stringify(reply));
    return reply.paid.transactionId;
  }

  entries = (tab = "research") => this.readAll(`/v1/tabs/${tab}/entries?order=asc&limit=1000`);

  /** The messages of a topic that is JSON, gaps or not. @param {string} topic */
  mirrored = async (topic) =>
    (await mirrorRows(this.net.mirrorUrl, `/api/v1/topics/${this.net.topics[topic]}/messages`, "messages")).map((row) => decode(row.message));

  /** The lines of `tab decode`. */
  decode = async () => fromLines(await this.ok("decode"));

  /** The topics, once they have all of these tabs' receipts, and `tab decode` reads them as the docs do. @param {string[]} tabs */
  published = (tabs = ["research"]) =>
    eventually(async () => {
      const entries = await Promise.all(tabs.map(this.entries));
      assert.deepEqual(entries.flat().filter(({ seq, at }) => seq === null || at === null), []);
      const topics = await readTopics(this.net);
      assert.deepEqual(inOrder(topics.messages), inOrder(await this.decode()));
      return topics;
    });

  /** What each payment out of the floats carries: its nonce on Base, and its memo on Hedera. */
  async carried() {
    const path = `/api/v1/transactions?account.id=${this.net.floatAccount}&transactiontype=cryptotransfer&result=success&limit=100`;
    const memos = (await mirrorRows(this.net.mirrorUrl, path, "transactions")).map((row) => atob(row.memo_base64));
    return [...memos.filter((memo) => memo.startsWith("tab:")), ...(this.chain ? await this.chain.nonces(this.float) : [])].toSorted();
  }

  /** The verifier's report on the topics, and its exit `code`. @param {string[]} flags */
  async audit(...flags) {
    const { code, out, err } = await this.run("verify", "--json", ...(this.chain ? ["--evm-rpc", this.chain.rpcUrl] : []), ...flags);
    return { ...JSON.parse(out || JSON.stringify({ error: err })), code };
  }

  /** Asserts that the verifier finds nothing wrong and nothing pending, and gives its report. @param {string[]} flags */
  valid = (...flags) =>
    eventually(async () => {
      const report = await this.audit(...flags);
      assert.deepEqual([report.code, report.violations, report.pending], [0, [], []], JSON.stringify(report));
      return report;
    });
}

/** What the payments of the sealed ones among these holds must carry. @param {Record<string, any>[]} holds */
export const toCarry = (holds) => holds.filter(({ seal }) => seal).map(({ net, seal }) => (net ? `0x${seal}` : memoOf(seal))).toSorted();

/**
 * A gateway that publishes after and serves, with the tab `research`. With a chain it pays on Base too.
 * @param {{ chain?: Chain, settings?: Settings, flags?: string[] }} options `flags` are those of `tab dev`.
 */
export async function startHouse({ chain, settings = {}, flags = ["--publish=after"] } = {}) {
  const house = new House(/** @type {Chain} */ (chain));
  await house.startNetwork(...flags);
  house.configure(settings);
  if (settings.database) await house.ok("rebuild", "--from", "gateway.db");
  await house.serve();
  await house.open("research");
  return house;
}
