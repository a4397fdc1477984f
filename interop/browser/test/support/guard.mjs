// A guard in a temporary home, and logs that are forged with none of the page's code.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { TAB, scratchDir, start, tab } from "./programs.mjs";

export const [FRIEND, STRANGER] = ["11", "99"].map((digits) => `0x${digits.repeat(20)}`);

export async function newGuard(variables = {}) {
  const home = await scratchDir();
  const env = { HOME: home, ...variables };
  const run = (...args) => tab(["guard", ...args], env);
  await run("init", FRIEND, "--cap=1");
  const { hooks } = JSON.parse(readFileSync(join(home, ".claude/settings.json")));
  const path = join(home, ".tab/decisions.ndjson");
  return {
    home,
    path,
    run,
    lines: () => readFileSync(path, "utf8").trimEnd().split("\n"),
    /** Fires the hook as Claude Code does, and gives its exit code. */
    pay(payTo, micro, { tool = "mcp__keeperhub__sign", ...challenge } = {}) {
      const paymentChallenge = { payTo, amount: String(micro), unit: "microUsdc", ...challenge };
      const input = JSON.stringify({ hook_event_name: "PreToolUse", tool_name: tool, tool_input: { paymentChallenge } });
      return spawnSync("/bin/sh", ["-c", hooks.PreToolUse[0].hooks[0].command], { env, input }).status;
    },
    ui: async () => (await start(TAB, ["guard", "ui"], { env })).match[0],
  };
}

/** Lines with fresh hashes. The records' keys are already in RFC 8785's order. */
export function rehashed(records) {
  let prev = "0".repeat(64);
  return records.map((record, index) => {
    const linked = { ...record, prev, seq: index + 1 };
    prev = createHash("sha256").update(JSON.stringify({ ...linked, hash: undefined })).digest("hex");
    return JSON.stringify({ ...linked, hash: prev });
  });
}
