// The package as a user gets it: packed, and installed in an empty folder.
import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  installWallet, newFolder, newHome, offer, PACKAGE, payment, registeredHook, run, script, SELLER, sellFor, succeed,
} from "./support.mjs";

const VALUES = `createTab guardClient createGovernedSigner PaymentRefused CounterpartyPolicy BudgetPolicy ChainedRecorder ConsoleRecorder
  FileRecorder rewriteLog verifyLog MemorySpendStore FileSpendStore SharedSpendStore AutoAnchor hashRecord canonical
  GENESIS extractIntent usdToMicro formatUsd registerHook loadConfig saveConfig configPath DEFAULT_CONFIG runCli`.split(/\s+/);
const TYPES = "Decision Policy Recorder SpendStore TabRecord PaymentIntent AnchorSink".split(" ");

const npm = (cwd, ...args) => succeed("npm", ["--offline", "--no-update-notifier", ...args], { cwd, env: { PATH: process.env.PATH } });
const installed = (folder) => join(folder, "node_modules/keeperhub-tab");

const [tarballs, project] = [newFolder(), newFolder()];
const packed = await npm(PACKAGE, "pack", "--ignore-scripts", "--silent", "--pack-destination", tarballs);
const tarball = join(tarballs, packed.trim());
writeFileSync(join(project, "package.json"), "{}");
await npm(project, "install", "--no-audit", "--no-fund", tarball);

function copyOfProject() {
  const folder = newFolder();
  cpSync(project, folder, { recursive: true, verbatimSymlinks: true });
  return folder;
}

/** Each example of the README, as a module and in CommonJS, with what its `// →` comments say that it prints. */
function examples() {
  const sources = [...readFileSync(join(PACKAGE, "README.md"), "utf8").matchAll(/^```js\n(.*?)^```/gms)].map(([, source]) => source);
  assert.ok(sources.length > 1);
  return sources.map((source) => {
    const [, names, rest] = /^import (\{.*?\}) from "keeperhub-tab";(.*)/s.exec(source);
    const prints = [...source.matchAll(/\/\/ → (.*\n)/g)].map(([, line]) => line).join("");
    return { mjs: source, cjs: `const ${names} = require("keeperhub-tab");\n(async () => {${rest}})();`, prints };
  });
}

async function runExamples(some, folder, env) {
  const files = [];
  for (const [index, example] of some.entries()) {
    for (const kind of ["mjs", "cjs"]) {
      const file = `example${index}.${kind}`;
      writeFileSync(join(folder, file), example[kind]);
      files.push(file);
      if (example.mjs.includes("STORE_URL") && !env.STORE_URL) continue;
      assert.equal(await succeed(process.execPath, [file], { cwd: folder, env: { ...env, HOME: newFolder() } }), example.prints);
    }
  }
  await typeCheck(folder, files);
}

function typeCheck(cwd, files) {
  const options = "--noEmit --strict --allowJs --checkJs --module nodenext --target es2022 --lib es2022 --types node".split(" ");
  const roots = ["--typeRoots", join(PACKAGE, "node_modules/@types")];
  return succeed(join(PACKAGE, "node_modules/.bin/tsc"), [...options, ...roots, ...files], { cwd });
}

test("it installs alone", () => {
  assert.deepEqual(readdirSync(join(project, "node_modules")).filter((name) => name[0] !== "."), ["keeperhub-tab"]);
});

test("the README's first example runs and type-checks, by import and by require", () => runExamples(examples().slice(0, 1), project));

test("so do the others, with the wallet installed", async (t) => {
  const folder = copyOfProject();
  installWallet(folder);
  const env = { SELLER_URL: (await sellFor(t, offer(10_000))).url, STORE_URL: process.env.TAB_TEST_REDIS };
  if (!env.STORE_URL) t.diagnostic("without TAB_TEST_REDIS, the shared store's example is only type-checked");
  await runExamples(examples().slice(1), folder, env);
});

test("import and require give the same exports, and the types refuse a misuse under both", async () => {
  const printed = await script(
    `import * as imported from "keeperhub-tab";
     import { createRequire } from "node:module";
     const required = createRequire(import.meta.url)("keeperhub-tab");
     console.log(Object.keys(required).filter((name) => imported[name] === required[name]).sort().join());`,
    { cwd: project },
  );
  assert.equal(printed.trim(), VALUES.toSorted().join());

  const typed = `import { ${VALUES}, ${TYPES.map((name) => `type ${name}`)} } from "keeperhub-tab";
    // @ts-expect-error
    formatUsd(5);
    // @ts-expect-error
    const denial: Decision = { decision: "deny" };`;
  for (const file of ["typed.mts", "typed.cts"]) writeFileSync(join(project, file), typed);
  await typeCheck(project, ["typed.mts", "typed.cts"]);
});

test("every export has a doc comment", () => {
  const dist = join(installed(project), "dist");
  const read = (file) => readFileSync(join(dist, file), "utf8");
  const exported = [...read("index.d.ts").matchAll(/\{(.*?)\} from "\.\/(\w+)\.js"/gs)].flatMap(([, names, file]) =>
    names.match(/\b(?!type\b)\w+/g).map((name) => ({ name, file })),
  );
  assert.ok(exported.length >= VALUES.length + TYPES.length);
  const isBare = ({ name, file }) => !new RegExp(`\\*/\\nexport (declare )?\\w+ ${name}\\b`).test(read(`${file}.d.ts`));
  assert.deepEqual(exported.filter(isBare), []);
});

test("the wallet's hook rules first if it is installed, an injected one replaces it, and a broken one is an error", async (t) => {
  const cwd = copyOfProject();
  const ruleOn = (amount, options = "") => `
    import { createTab } from "keeperhub-tab";
    const { hook } = await createTab({ agent: "a", ${options} });
    console.log((await hook(${JSON.stringify(payment(amount))})).reason);`;
  assert.equal(await script(ruleOn(4_500_000), { cwd }), "undefined\n");
  installWallet(cwd);
  assert.equal(await script(ruleOn(4_500_000), { cwd }), "MOCK_WALLET_LIMIT\n");
  assert.equal(await script(ruleOn(1, "budget: { capUsd: 0 }"), { cwd }), "BUDGET_EXCEEDED\n");
  assert.equal(await script(ruleOn("1.5"), { cwd }), "AMOUNT_MALFORMED\n");
  assert.equal(await script(ruleOn(4_500_000, 'hook: () => ({ decision: "allow" })'), { cwd }), "undefined\n");

  const seller = await sellFor(t, offer(1, { network: "eip155:84532", asset: "0x036CbD53842c5426634e7929541eC2318f3dCF7e" }), offer(9));
  const buy = `
    import { createGovernedSigner, createTab } from "keeperhub-tab";
    await createGovernedSigner({ hook: (await createTab({ agent: "a" })).hook }).fetch("${seller.url}");`;
  await script(buy, { cwd });
  assert.deepEqual(seller.requests.at(-1).paid, offer(9));

  writeFileSync(join(cwd, "node_modules/@keeperhub/wallet/index.js"), 'import "its-missing-dependency";');
  await assert.rejects(script(ruleOn(1), { cwd }), /is installed, but does not load/);
});

test("the hook that the installed bin registers outlives the package", async () => {
  newHome();
  const cwd = copyOfProject();
  await npm(cwd, "exec", "--no", "--", "keeperhub-tab", "init", SELLER, "--cap=1");
  rmSync(cwd, { recursive: true });
  assert.match((await registeredHook(payment(1_000_000))).out, /"allow"/);
  assert.equal((await registeredHook(payment(1))).code, 2);
});

test("without this platform's binaries, loading says what to do, and the bin's hook blocks", async () => {
  const cwd = copyOfProject();
  rmSync(join(installed(cwd), "native"), { recursive: true });
  await assert.rejects(script('import "keeperhub-tab";', { cwd }), new RegExp(`no working binary for ${process.platform}`));
  assert.equal((await run(join(cwd, "node_modules/.bin/keeperhub-tab"), ["hook"], { input: "{}" })).code, 2);
});
