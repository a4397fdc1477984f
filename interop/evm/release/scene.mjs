// Processes, servers and folders that last until `end` is called.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** @typedef {Record<string, string>} Env */

/** The developer's own settings reach no process. */
const INHERITED = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TAB|TOPIC|KEEPERHUB)_|_PROXY$/i.test(name)));

export class Scene {
  /** @type {(() => unknown)[]} */
  #undo = [];

  /** @param {() => unknown} step */
  defer(step) {
    this.#undo.push(step);
  }

  async end() {
    while (this.#undo.length > 0) await this.#undo.pop()?.();
  }

  folder() {
    const dir = mkdtempSync(join(tmpdir(), "tab-release-"));
    this.defer(() => rmSync(dir, { recursive: true }));
    return dir;
  }

  /**
   * Starts a process, and waits for the line of its output or its log that `ready` matches.
   * @param {string} command @param {string[]} args @param {Env} env @param {RegExp} ready
   */
  async start(command, args, env, ready) {
    const child = spawn(command, args, { env: { ...INHERITED, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    const exit = once(child, "close");
    /** @param {NodeJS.Signals} signal */
    const stop = (signal) => (child.kill(signal), exit);
    this.defer(() => stop("SIGKILL"));
    /** @type {string[]} */
    const log = [];
    /** @type {string} */
    const line = await new Promise((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        createInterface(stream).on("line", (text) => (ready.test(text) ? resolve(text) : log.push(text)));
      }
      exit.then(() => reject(new Error(`${command} ${args[0]} ended:\n${log.join("\n")}`)), reject);
    });
    return { line, stop };
  }

  /**
   * Serves a handler on loopback, and gives its URL.
   * @param {import("node:http").RequestListener} handler
   */
  async site(handler) {
    const server = createServer(handler).listen(0, "127.0.0.1");
    this.defer(() => server.close().closeAllConnections());
    await once(server, "listening");
    return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
  }
}

/**
 * Runs a command that must exit 0, and gives its output.
 * @param {string} command @param {string[]} args @param {Env} env
 */
export async function run(command, args, env = {}, input = "") {
  const running = promisify(execFile)(command, args, { env: { ...INHERITED, ...env } });
  running.child.stdin?.end(input || undefined);
  return (await running.catch((error) => assert.fail(error.message + error.stdout))).stdout;
}

/**
 * Repeats `attempt` until it stops throwing. At the deadline its last error stands.
 * @template T @param {() => Promise<T>} attempt @returns {Promise<T>}
 */
export async function eventually(attempt) {
  for (const deadline = Date.now() + 150_000; ; await sleep(200)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
