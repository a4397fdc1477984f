// Processes, servers and folders that last as long as the test file. A process gets only the variables that it is given.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer as createSecureServer } from "node:https";
import { createServer } from "node:net";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { Scene } from "../release/scene.mjs";

/** @typedef {{ env?: Record<string, string>, cwd?: string, input?: string }} Options */
/** @typedef {{ code: number | string, out: string, err: string }} Ran */

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const BINARY = process.env.TAB_BIN ?? resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/tab");
/** The Python that has the packages in `requirements.txt`. */
export const PYTHON = resolve(ROOT, "interop/evm/.venv/bin/python");

const scene = new Scene();
after(() => scene.end());

export const folder = () => scene.folder();

/** @param {() => unknown} step */
export const atEnd = (step) => scene.defer(step);

/** Serves a handler, and gives its URL. @param {import("node:http").RequestListener} handler @param {{ key: Buffer, cert: Buffer }} [tls] */
export async function listen(handler, tls) {
  if (!tls) return scene.site(handler);
  const server = createSecureServer(tls, handler).listen(0, "127.0.0.1");
  scene.defer(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `https://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** A server on this port, unless it is taken. @param {number} port */
function take(port) {
  const server = createServer().listen(port, "127.0.0.1").unref();
  return once(server, "listening").then(() => server, () => undefined);
}

/**
 * A port below those that the kernel hands out, so that no connection takes it while a gateway restarts.
 * This process holds the one 10,000 above it, so that no other test is given the same.
 */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 10_000);
    const server = (await take(port + 10_000)) && (await take(port));
    if (server) return once(server.close(), "close").then(() => port);
  }
}

/** Starts a process, and keeps all that it logs. @param {string} command @param {string[]} args @param {Options} options */
export function start(command, args, { env = {}, cwd } = {}) {
  const child = spawn(command, args, { env, cwd, stdio: ["ignore", "pipe", "pipe"] });
  const exit = once(child, "close");
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  /** @param {NodeJS.Signals} [signal] */
  const stop = (signal) => (child.kill(signal), exit);
  scene.defer(stop);
  /** Fails with the log if the process ends first. @template T @param {Promise<T>} awaited */
  const whileAlive = (awaited) => Promise.race([awaited, exit.then(() => assert.fail(log))]);
  return {
    stop,
    log: () => log,
    /** The line of JSON that it prints first. */
    ready: async () => JSON.parse((await whileAlive(once(createInterface(child.stdout), "line")))[0]),
    /** @param {RegExp} pattern */
    async logged(pattern) {
      while (!pattern.test(log)) await whileAlive(once(child.stderr, "data"));
    },
  };
}

/** A command that should end and does not is killed. @param {string} command @param {string[]} args @param {Options} options @returns {Promise<Ran>} */
const run = (command, args, { env = {}, cwd, input }) =>
  new Promise((done) => {
    const options = { env, cwd, timeout: 120_000, maxBuffer: 1 << 26 };
    const child = execFile(command, args, options, (error, out, err) => done({ code: error ? (error.code ?? "killed") : 0, out, err }));
    // A command may end before it has read its input.
    child.stdin?.on("error", () => {}).end(input);
  });

/** @param {string[]} args @param {Options} options */
export const tab = (args, options = {}) => run(BINARY, args, options);

/** Runs a line as a user would type it, with `tab` installed. @param {string} line @param {Options} options */
export const shell = (line, options = {}) =>
  run("bash", ["--norc", "-o", "pipefail", "-c", line], { ...options, env: { PATH: `${dirname(BINARY)}:${process.env.PATH}`, ...options.env } });

/** @param {string} url @param {unknown} body @param {Record<string, string>} [headers] */
export const post = (url, body, headers) =>
  fetch(url, { method: "POST", headers: { "content-type": "application/json", ...headers }, body: JSON.stringify(body) });

/** The JSON in an x402 header. @param {string} header */
export const decode = (header) => JSON.parse(Buffer.from(header, "base64").toString());
