// The manual holds together, and stays short.

import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { anchors, FILES, PAGES, read, relativeLinks } from "./markdown.mjs";

/** Where each of a page's links leads. A folder stands for its README, if it has one. */
const linksOf = (page) =>
  relativeLinks(read(page)).map((href) => {
    const [path, anchor] = decodeURIComponent(href).split("#");
    const target = path ? join(dirname(page), path, ".") : page;
    return { page, href, anchor, target: PAGES.find((other) => other === join(target, "README.md")) ?? target };
  });
const links = PAGES.flatMap(linksOf);
const named = (some) => some.map(({ page, href }) => `${page}: ${href}`);

test("anchors are GitHub's", () => {
  assert.deepEqual(anchors("# KeeperHub's `[limits]`, [now](a.md)\n## Twice\n## Twice\n```sh\n# no heading\n```"), ["keeperhubs-limits-now", "twice", "twice-1"]);
});

test("every relative link leads to a tracked file or folder, and to its anchor", () => {
  const exists = (target) => FILES.some((file) => file === target || file.startsWith(`${target}/`));
  assert.ok(links.length > PAGES.length);
  assert.deepEqual(named(links.filter(({ target, anchor }) => !exists(target) || (anchor && !anchors(read(target)).includes(anchor)))), []);
});

test("the README leads to every page", () => {
  const reached = new Set(["README.md"]);
  for (const from of reached) for (const { page, target } of links) if (page === from) reached.add(target);
  assert.deepEqual(PAGES.filter((page) => !reached.has(page)), []);
});

test("a page that ships with a library links to nothing outside it", () => {
  const shipped = links.filter(({ page }) => /^(packages\/[^/]+|crates\/tab-(guard|client))\/README\.md$/.test(page));
  assert.deepEqual(named(shipped.filter(({ page, target }) => !target.startsWith(`${dirname(page)}/`))), []);
});

test("docs/ has at most 29 files and 26,000 words, in its four folders", () => {
  const files = FILES.filter((file) => file.startsWith("docs/"));
  const words = files.flatMap((file) => read(file).match(/\S+/g)).length;
  assert.deepEqual(files.filter((file) => !/^docs\/(start|guides|reference|how-it-works)\/[^/]+\.md$/.test(file)), []);
  assert.ok(files.length <= 29 && words <= 26_000, `it has ${files.length} files and ${words} words`);
});
