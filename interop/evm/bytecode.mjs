// Keeps the bytecode that tab-evm deploys in step with contracts/Tab.sol.
//
//   node bytecode.mjs           fails if they differ
//   node bytecode.mjs --write   compiles it anew
import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "./solidity.mjs";

const kept = new URL("../../crates/tab-evm/src/Tab.hex", import.meta.url);
const compiled = `${compile(new URL("../../contracts/Tab.sol", import.meta.url)).Tab.evm.bytecode.object}\n`;

if (process.argv.includes("--write")) {
  writeFileSync(kept, compiled);
} else if (readFileSync(kept, "utf8") !== compiled) {
  console.error("Tab.hex is not what contracts/Tab.sol compiles to; run `node bytecode.mjs --write` in interop/evm");
  process.exitCode = 1;
}
