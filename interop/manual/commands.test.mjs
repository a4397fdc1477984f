// The commands of the README, start/ and guides/. CONTRIBUTING.md says how to write and mark them.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ANSWER, start } from "../evm/support.mjs";
import { blocks, PAGES, read } from "./markdown.mjs";
import { run, runnable } from "./run.mjs";
import { newStage } from "./stage.mjs";

const team = runnable(blocks(read("docs/start/team.md")));
const toFirstTab = team.slice(0, team.findIndex(({ code }) => code.includes("tab tabs open")) + 1);
const setsUp = ({ code }) => /\btab (init|dev|bootstrap)\b/.test(code);

describe("the manual's commands run", { concurrency: 3 }, () => {
  for (const page of PAGES.filter((path) => /^(README|docs\/(start|guides)\/)/.test(path))) {
    test(page, async (t) => {
      const own = runnable(blocks(read(page)));
      if (own.length === 0) return t.skip("it has none to run");
      await run(own.some(setsUp) ? own : [...toFirstTab, ...own], await newStage());
    });
  }

  test("the team guide, with what its rehearsal prints", async () => {
    const rehearsal = start(process.execPath, [new URL("rehearsal.mjs", import.meta.url).pathname], {});
    await rehearsal.logged(/Ctrl-C/);
    const printed = rehearsal.log();
    const [variables, host] = [/^ *export .*/m.exec(printed)[0], /http:\/\/(\S+) in place of/.exec(printed)[1]];
    const stage = await newStage();
    stage.placeholders = { "https://api.seller.example": () => `http://${host}`, ...stage.placeholders, "api.seller.example": () => host };
    // The stage's faucet is on another chain, so only the rehearsal funds this float.
    assert.match((await run([{ language: "sh", code: variables }, ...team], stage)).join(""), new RegExp(ANSWER));
  });
});

describe("the runner fails", { concurrency: true }, () => {
  const runText = async (text) => run(runnable(blocks(text)), await newStage());
  for (const [what, text, error] of [
    ["a command that fails, in a list too", "1. Run:\n\n   ```sh\n   tab nonsense | cat\n   true\n   ```", /This failed/],
    ["Python that fails", "```python\nraise SystemExit(3)\n```", /This failed/],
    ["output that is not as stated", "```sh\necho Refused  # → Paid\n```", /does not print "Paid"/],
    ["a block that it cannot run", "```console\n$ tab\n```", /not run: REASON/],
    ["a mark with no reason", "<!-- not run: -->\n```console\n$ tab\n```", /not run: REASON/],
    ["a request to another machine", "```sh\ncurl -s https://elsewhere.example || true\n```", /dialled another machine: CONNECT elsewhere/],
  ]) {
    test(what, () => assert.rejects(runText(text), error));
  }
});
