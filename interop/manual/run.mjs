// Runs a page's blocks in one shell, as a reader would type them.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { folder, shell } from "../evm/support.mjs";

/** @typedef {import("./markdown.mjs").Block} Block */

const SESSION = fileURLToPath(new URL("session.sh", import.meta.url));
const NEXT = "---- the next block ----";

/** The shell that runs a block, by its language. @type {Record<string, (code: string) => string>} */
const RUNNERS = { sh: (code) => code, python: (code) => `python - <<'END_OF_BLOCK'\n${code}\nEND_OF_BLOCK` };
/** Languages whose blocks are files or output, and no commands. */
const DATA = new Set(["text", "json", "toml", "yaml", "ini", "nginx"]);

/** The blocks to run. Any other code must be marked, with a reason. @param {Block[]} blocks */
export function runnable(blocks) {
  const commands = blocks.filter(({ language, notRun }) => !DATA.has(language) && !notRun);
  for (const { language, code } of commands) {
    assert.ok(language in RUNNERS, `Make this block sh or python, or put <!-- not run: REASON --> on the line before it:\n${code}`);
  }
  return commands;
}

/**
 * Fails unless every command exits 0, each block prints what its `# →` comments say, and nothing dials another machine.
 * Gives what each block printed.
 * @param {Block[]} blocks @param {Awaited<ReturnType<typeof import("./stage.mjs").newStage>>} stage
 */
export async function run(blocks, { env, placeholders, dialled }) {
  let scripts = blocks.map(({ language, code, first = "" }) => `${first}\n${RUNNERS[language](code)}\n`);
  for (const [placeholder, value] of Object.entries(placeholders)) {
    if (!scripts.join("").includes(placeholder)) continue;
    const filled = await value();
    scripts = scripts.map((script) => script.replaceAll(placeholder, () => filled));
  }
  writeFileSync(join(env.HOME, "page.sh"), `source '${SESSION}'\n${scripts.join(`echo '${NEXT}'\n`)}`);
  const { code } = await shell('exec bash "$HOME/page.sh" </dev/null', { env, cwd: folder() });

  const [transcript, log] = ["transcript", "server.log"].map((name) => join(env.HOME, name)).map((file) => (existsSync(file) ? readFileSync(file, "utf8") : ""));
  assert.deepEqual(dialled, [], `It dialled another machine: ${dialled.join(", ")}`);
  assert.equal(code, 0, `${transcript}\nThe gateway's log:\n${log}`);
  const outputs = transcript.split(NEXT);
  assert.equal(outputs.length, scripts.length, `It ended early:\n${transcript}`);
  for (const [n, script] of scripts.entries()) {
    let rest = outputs[n];
    for (const [, text] of script.matchAll(/# → (.*)/g)) {
      assert.ok(rest.includes(text), `This block does not print "${text}":\n${script}\n${outputs[n]}`);
      rest = rest.slice(rest.indexOf(text) + text.length);
    }
  }
  return outputs;
}
