// The programs that the pages talk to.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { defer } from "../../../hedera/test/support/cleanup.mjs";

export { cleanUp } from "../../../hedera/test/support/cleanup.mjs";
export { getJson, operate, scratchDir, spend, tab } from "../../../hedera/test/support/tab.mjs";

export const TAB = process.env.TAB_BIN ?? fileURLToPath(new URL("../../../../target/debug/tab", import.meta.url));

/** Starts a server, and gives the first of its lines that matches `ready`. */
export async function start(program, args, { env = {}, ready = /.+/ } = {}) {
  const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  const exit = once(child, "exit");
  const stop = () => (child.kill("SIGKILL"), exit);
  defer(stop);
  const said = new Promise((resolve) => createInterface(child.stdout).on("line", (line) => ready.test(line) && resolve(ready.exec(line))));
  const match = await Promise.race([said, exit.then(() => undefined)]);
  assert.ok(match, `${program} ${args.join(" ")} exited`);
  return { match, stop };
}

/** `tab dev` on a folder, which may hold a history. */
export async function dev(dir, ...flags) {
  const { match, stop } = await start(TAB, ["dev", "--json", "--dir", dir, ...flags]);
  return { ...JSON.parse(match[0]), stop };
}

/** An EVM node, and the key of a funded account on it. */
export async function anvil() {
  const manifest = `@foundry-rs/anvil-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}/package.json`;
  const program = join(dirname(createRequire(import.meta.url).resolve(manifest)), "bin", "anvil");
  const { match } = await start(program, ["--host", "127.0.0.1", "--port", "0", "--chain-id", "84532"], { ready: /Listening on (\S+)/ });
  // The first of anvil's well-known accounts.
  return { url: `http://${match[1]}`, key: "0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80" };
}
