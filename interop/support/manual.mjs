// The manual's examples, run as a reader would run them.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { scratchDir } from "../hedera/test/support/tab.mjs";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Where `tab` is found, as if it were installed. */
export const PATH = `${dirname(process.env.TAB_BIN ?? join(ROOT, "target/debug/tab"))}:${process.env.PATH}`;

/** The variables that the manual has a reader set, from what `tab dev` prints. */
export function variables({ gatewayUrl, tab, tabToken, sellerUrl }) {
  return { TAB_GATEWAY_URL: gatewayUrl, TAB_ACCOUNT_ID: tab, TAB_TOKEN: tabToken, SELLER_URL: sellerUrl };
}

/** A page's code blocks in one language. */
export async function examples(page, language) {
  const text = await readFile(join(ROOT, page), "utf8");
  const blocks = [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(([, code]) => code);
  assert.ok(blocks.length > 0, `${page} has no ${language} example`);
  return blocks;
}

async function run(command, args, options) {
  const ran = await promisify(execFile)(command, args, options).catch((error) => assert.fail(error.message + error.stdout));
  return ran.stdout;
}

/** Packs the packages, installs them in an empty folder beside `others`, and gives the folder. */
export async function install(packages, others = []) {
  const cwd = await scratchDir();
  await writeFile(join(cwd, "package.json"), "{}");
  const folders = packages.map((name) => join(ROOT, "packages", name));
  // They are built already, and `prepack` would build them under other tests.
  const packed = JSON.parse(await run("npm", ["pack", "--json", "--ignore-scripts", ...folders], { cwd }));
  const tarballs = packed.map(({ filename }) => `./${filename}`);
  await run("npm", ["install", "--ignore-scripts", "--prefer-offline", "--no-audit", ...tarballs, ...others], { cwd });
  return cwd;
}

const IMPORT = /^import (\{.*\}) from (".*");\n/gm;

/** An example as it stands, and as CommonJS in JavaScript and in TypeScript. */
function forms(code) {
  const body = `(async () => {\n${code.replaceAll(IMPORT, "")}})();\n`;
  const imports = code.match(IMPORT).join("");
  return { mjs: code, mts: code, cts: imports + body, cjs: imports.replaceAll(IMPORT, "const $1 = require($2);\n") + body };
}

/** Runs an example in `cwd`, by `import` and then by `require`, and gives both outputs. */
export async function runBothWays(cwd, code, env) {
  const outputs = [];
  for (const ending of ["mjs", "cjs"]) {
    await writeFile(join(cwd, `example.${ending}`), forms(code)[ending]);
    // Early releases of Node 20 cannot require an ES module.
    const flags = process.features.require_module ? ["--no-experimental-require-module"] : [];
    outputs.push(await run(process.execPath, [...flags, `example.${ending}`], { cwd, env }));
  }
  return outputs;
}

/** Type-checks examples in `cwd` as both kinds of module, with the compiler and Node's types of package `name`. */
export async function typeCheck(cwd, name, codes, flags) {
  const files = codes.flatMap((code, n) => ["mts", "cts"].map((ending) => [`check-${n}.${ending}`, forms(code)[ending]]));
  await Promise.all(files.map(([file, code]) => writeFile(join(cwd, file), code)));
  const tools = join(ROOT, "packages", name, "node_modules");
  const options = ["--noEmit", "--strict", "--types", "node", "--typeRoots", join(tools, "@types")];
  await run(join(tools, ".bin/tsc"), [...options, ...flags, ...files.map(([file]) => file)], { cwd });
}
