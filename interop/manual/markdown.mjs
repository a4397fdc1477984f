// What a reader finds in a page: its blocks of code, its links and its anchors.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import GithubSlugger from "github-slugger";
import { marked } from "marked";

/**
 * @typedef {object} Block
 * @property {string} language
 * @property {string} code
 * @property {string} [notRun] The reason in a `<!-- not run: … -->` just before it.
 * @property {string} [first] The command in a `<!-- first: … -->` just before it.
 */

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Every tracked file, by its path from the repository's root. */
export const FILES = execFileSync("git", ["ls-files", "-z"], { cwd: ROOT, encoding: "utf8" }).split("\0").filter(Boolean);
export const PAGES = FILES.filter((file) => file.endsWith(".md"));

/** @param {string} file */
export const read = (file) => readFileSync(join(ROOT, file), "utf8");

/** Every token in reading order, those in lists and tables too. @param {string | import("marked").Token[]} source */
function tokens(source) {
  /** @type {import("marked").Token[]} */
  const found = [];
  marked.walkTokens(typeof source === "string" ? marked.lexer(source) : source, (token) => void found.push(token));
  return found.filter(({ type }) => type !== "space");
}

/** @param {string} text @returns {Block[]} */
export const blocks = (text) =>
  tokens(text).flatMap((token, n, all) => {
    if (token.type !== "code") return [];
    const before = all[n - 1]?.type === "html" ? all[n - 1].raw : "";
    /** @param {string} name */
    const mark = (name) => new RegExp(`<!-- ${name}:(.*?)-->`, "s").exec(before)?.[1].trim();
    return [{ language: token.lang ?? "", code: token.text, notRun: mark("not run"), first: mark("first") }];
  });

/** The targets of its links and images that have no scheme. @param {string} text @returns {string[]} */
export const relativeLinks = (text) =>
  tokens(text).flatMap((token) => ((token.type === "link" || token.type === "image") && !URL.canParse(token.href) ? [token.href] : []));

/** The anchors that GitHub gives its headings. @param {string} text */
export function anchors(text) {
  const slugger = new GithubSlugger();
  /** @param {import("marked").Token[]} parts */
  const plain = (parts) => tokens(parts).map((part) => ("text" in part && !("tokens" in part) ? part.text : "")).join("");
  return tokens(text).flatMap((token) => (token.type === "heading" ? [slugger.slug(plain(token.tokens ?? []))] : []));
}
