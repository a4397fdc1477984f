// The log's lines, a page at a time.

import { h } from "./shared/dom.js";
import { abridged, dollars, duration, figure, plural } from "./shared/format.js";
import { badge, card, code, empty, small, table, when } from "./shared/parts.js";

/** @import { Fault, Line, LogRecord } from "./chain.js" */
/** @import { Child } from "./shared/dom.js" */
/** @typedef {{ decision: string, search: string, page: number }} Browsing Pages count back from the newest. */

const LINES_A_PAGE = 25;
/** @type {Record<string, [import("./shared/parts.js").Tone, string]>} */
const LABELS = {
  allow: ["good", "Allowed"],
  ask: ["warn", "Asked"],
  deny: ["bad", "Denied"],
  policy: ["info", "Policy"],
  release: ["plain", "Released"],
  count: ["good", "Went ahead"],
  anchor: ["info", "Anchor"],
};

/** Browsing that shows a line. @type {(lines: Line[], number?: number) => Browsing} */
export function browseTo(lines, number = Infinity) {
  const newer = lines.filter((line) => line.number > number).length;
  return { decision: "", search: "", page: Math.floor(newer / LINES_A_PAGE) };
}

/** @type {(record: LogRecord) => Child} */
function particulars({ kind, policy, count, of, reason, by, tool, host, counted }) {
  if (kind === "anchor") return `Notes an anchor of ${plural(count ?? 0, "record")}`;
  if (kind === "release" || kind === "count") return `The payment of record ${of}`;
  if (policy) {
    const budget = policy.cap ? `${dollars(BigInt(policy.cap))} in any ${duration(policy.windowMs ?? 0)}` : "No cap";
    return `${budget}, to ${policy.allow ? plural(policy.allow.length, "listed payee") : "anyone"}${policy.paused ? ". Paused" : ""}`;
  }
  const context = [host, tool, by === "keeperhub" && reason && "by the inner hook", counted === false && "counted by the proxy"];
  return [reason && code(reason), small(context.filter(Boolean).join(" · "))];
}

/** @type {(lines: Line[], browsing: Browsing) => Line[]} */
function filtered(lines, { decision, search }) {
  const sought = search.trim().toLowerCase();
  if (!decision && !sought) return lines;
  return lines.filter(({ record }) =>
    record && (!decision || record.decision === decision) &&
    [record.payTo, record.reason, record.host, record.tool, record.agent, record.hash].some((text) => text?.toLowerCase().includes(sought)));
}

/** @type {(lines: Line[], fault: Fault | undefined, browsing: Browsing, browse: (to: Browsing) => void) => Element} */
export function recordsView(lines, fault, browsing, browse) {
  const found = filtered(lines, browsing);
  const end = found.length - browsing.page * LINES_A_PAGE;
  const start = Math.max(end - LINES_A_PAGE, 0);
  /** @type {(key: string) => (event: { target: HTMLInputElement }) => void} */
  const set = (key) => ({ target }) => browse({ ...browsing, [key]: target.value, page: 0 });
  /** @type {(label: string, page: number, possible: boolean) => Element} */
  const turn = (label, page, possible) =>
    h("button", { "aria-disabled": String(!possible), onclick: () => possible && browse({ ...browsing, page }) }, label);
  /** @param {Line} line */
  const marks = ({ number }) => ({
    "data-key": number,
    id: `line-${number}`,
    tabindex: number === fault?.line && -1,
    class: fault && (number === fault.line ? "broken" : number > fault.line && "unproven"),
  });

  const filters = h("form.row", { id: "filters", role: "search", onsubmit: (event) => event.preventDefault() },
    h("input", { type: "search", placeholder: "Payee, reason or host", "aria-label": "Search the records", oninput: set("search") }),
    h("select", { "aria-label": "Decision", onchange: set("decision") },
      h("option", { value: "" }, "All records"),
      ["allow", "ask", "deny"].map((value) => h("option", { value }, LABELS[value]?.[1]))));
  if (!found.length) return card("Records", filters, empty("No record matches", "Try fewer letters, or all records."));
  return card("Records", filters,
    table(found.slice(start, end).toReversed(), marks, [
      { title: "Line", kind: "number", cell: ({ number }) => figure(number) },
      { title: "Time", cell: ({ record }) => record && when(record.at) },
      { title: "Record", cell: ({ record }) => badge(...(LABELS[record?.decision ?? record?.kind ?? ""] ?? ["plain", "Unreadable"])) },
      { title: "Amount", kind: "number", cell: ({ record }) => record?.amount && h("span.clipped", null, dollars(BigInt(record.amount))) },
      { title: "Payee", cell: ({ record }) => record?.payTo && h("code", { title: record.payTo }, abridged(record.payTo)) },
      {
        title: "Details",
        kind: "wide",
        cell: ({ number, record }) => [
          number === fault?.line && h("p.bad.toned", null, h("strong", null, "First broken record: "), fault.why),
          record && particulars(record),
        ],
      },
      { title: "Hash", cell: ({ record }) => record && h("code.soft", { title: record.hash }, record.hash.slice(0, 8)) },
    ]),
    h("div.row.pager", null,
      h("span.aside", null, `${figure(end)} to ${figure(start + 1)} of ${figure(found.length)}`),
      turn("Newer", browsing.page - 1, browsing.page > 0),
      turn("Older", browsing.page + 1, start > 0)));
}
