// What the checks conclude, and how that is shown.

import { compareAnchors } from "./anchors.js";
import { followChain } from "./chain.js";
import { h } from "./shared/dom.js";
import { figure, plural } from "./shared/format.js";
import { code } from "./shared/parts.js";

/** @import { Anchor } from "./anchors.js" */
/** @import { Fault, Line, LogRecord } from "./chain.js" */
/** @import { Tone } from "./shared/parts.js" */
/**
 * @typedef {object} Findings
 * @property {LogRecord[]} records Those before any fault.
 * @property {Fault} [fault]
 * @property {"chain" | "anchors"} [caughtBy]
 * @property {number} [covered] How many records the anchors vouch for, if they were compared.
 * @property {LogRecord} [unmatched] The log's last note of an anchor, if no anchor that was read bears it out.
 */

/** @type {(lines: Line[], anchors?: Anchor[]) => Findings} */
export function judge(lines, anchors) {
  const { records, fault } = followChain(lines);
  // An anchor that fails before the chain does is the first fault. One past the break can say nothing more.
  const { covered, fault: forged } = compareAnchors(lines, anchors?.filter(({ count }) => !fault || count <= records.length) ?? []);
  if (forged) return { records: records.slice(0, covered), fault: forged, caughtBy: "anchors" };
  if (fault) return { records, fault, caughtBy: "chain" };
  const noted = records.findLast(({ kind }) => kind === "anchor");
  return { records, covered: anchors && covered, unmatched: (noted?.count ?? 0) > covered ? noted : undefined };
}

/** @type {(findings: Findings) => [Tone, string]} */
function anchorCheck({ records, caughtBy, covered, unmatched }) {
  if (caughtBy === "anchors") return ["bad", "This is not the log that was anchored."];
  if (caughtBy) return ["plain", "Not needed: the chain already fails."];
  if (covered === undefined) return ["warn", "Not compared, so a log rewritten with fresh hashes would pass too."];
  if (unmatched) return ["warn", `Record ${figure(unmatched.seq)} notes an anchor that is not at this place. If it is new, compare again.`];
  if (!covered) return ["warn", "This place holds no anchor yet."];
  const rest = covered < records.length ? " The later ones have only their hashes." : "";
  return ["good", `They match, up to record ${figure(covered)}.${rest}`];
}

/** @type {(name: string, findings: Findings, torn: boolean, show: () => void) => Element} */
export function verdictView(name, findings, torn, show) {
  const { records, fault, caughtBy, covered, unmatched } = findings;
  const sound = covered && !unmatched ? "The log is sound, and matches its anchors" : "The chain is sound";
  const mended = torn ? " A torn last line, as a crash leaves it, was skipped." : "";
  /** @type {[string, [Tone, string]][]} */
  const checks = [
    ["Hash chain", caughtBy === "chain" ? ["bad", "A record was edited, added or removed."] : ["good", `Each hash and link holds.${mended}`]],
    ["Anchors", anchorCheck(findings)],
  ];
  return h(`section.card.verdict.${fault ? "bad" : "good"}`, { id: "verdict", "data-key": "verdict" },
    h("div.finding", { role: "status" },
      h("span.seal", { "aria-hidden": "true" }, fault ? "✕" : "✓"),
      h("div", null,
        h("h1", { tabindex: -1 }, fault ? `Broken at line ${figure(fault.line)}` : sound),
        fault
          ? h("p", null, `${fault.why[0]?.toUpperCase()}${fault.why.slice(1)}. `, h("a", { href: "#", onclick: (event) => (event.preventDefault(), show()) }, "Show the line"))
          : h("p.soft", null, `${name} · ${plural(records.length, "record")} · head `, code(records.at(-1)?.hash.slice(0, 16))))),
    h("dl.checks", null, checks.map(([title, [tone, text]]) => h(`div.${tone}`, null, h("dt", null, title), h("dd", null, text)))));
}
