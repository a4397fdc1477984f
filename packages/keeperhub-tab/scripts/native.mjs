// Builds the addon and the command for this machine, into native/<platform>-<arch>.
// TAB_PROFILE names Cargo's profile, which is `release` unless it is set.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";

const root = new URL("..", import.meta.url);
const profile = process.env.TAB_PROFILE || "release";
const targets = ["--workspace", "--lib", "--bin", "keeperhub-tab"];
const build = ["build", "--locked", "--profile", profile, "--message-format=json-render-diagnostics", ...targets];
const messages = execFileSync("cargo", build, { cwd: root, stdio: ["ignore", "pipe", "inherit"], maxBuffer: 1 << 28 });

/** @type {{ target?: { name: string }, filenames?: string[] }[]} */
const artifacts = messages.toString().trim().split("\n").map((line) => JSON.parse(line));
const folder = new URL(`native/${process.platform}-${process.arch}/`, root);

// A file that is loaded or running must be replaced, not written over.
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
for (const { target, name } of [
  { target: "tab_node", name: "guard.node" },
  { target: "keeperhub-tab", name: "keeperhub-tab" },
]) {
  const built = artifacts.find((artifact) => artifact.target?.name === target)?.filenames?.[0];
  if (built === undefined) throw new Error(`Cargo built no ${target}`);
  copyFileSync(built, new URL(name, folder));
}
