// What a log's sound records add up to: decisions, spend over time, and spend by payee.

import { chart } from "./shared/chart.js";
import { h } from "./shared/dom.js";
import { abridged, dollars, figure, fraction, plural } from "./shared/format.js";
import { card, empty, meter, small, stats } from "./shared/parts.js";

/** @import { LogRecord } from "./chain.js" */

const PAYEES_SHOWN = 6;

/** What a record adds to the spend. @param {LogRecord} record */
function spendOf({ kind, decision, counted, amount }) {
  if (kind === "release") return -BigInt(amount ?? 0);
  return kind === "count" || (kind === "decision" && decision === "allow" && counted !== false) ? BigInt(amount ?? 0) : 0n;
}

/** @param {LogRecord[]} records */
function addUp(records) {
  const decisions = { allow: 0, ask: 0, deny: 0 };
  /** @type {Map<string, bigint>} */
  const payees = new Map();
  let latest = { at: records[0]?.at ?? 0, value: 0n };
  const points = [latest];
  for (const record of records) {
    if (record.kind === "decision" && record.decision) decisions[record.decision]++;
    const amount = spendOf(record);
    if (!amount) continue;
    const payee = record.payTo ?? "Unknown payee";
    payees.set(payee, (payees.get(payee) ?? 0n) + amount);
    // A clock that was set back must not fold the line over.
    points.push((latest = { at: Math.max(record.at, latest.at), value: latest.value + amount }));
  }
  return { decisions, points, total: latest.value, payees: [...payees].toSorted(([, a], [, b]) => Number(b - a)) };
}

/** @type {(payees: [string, bigint][], total: bigint) => import("./shared/dom.js").Child} */
function payeeBars(payees, total) {
  const rest = payees.slice(PAYEES_SHOWN);
  return [
    payees.slice(0, PAYEES_SHOWN).map(([payee, sum]) =>
      h("div.gauge", null,
        h("code", { title: payee }, abridged(payee)), h("b", null, dollars(sum)), meter(["good", fraction(sum, total)]))),
    rest.length > 0 && small(`${dollars(rest.reduce((sum, [, part]) => sum + part, 0n))} more to ${plural(rest.length, "other")}`),
  ];
}

/** @param {LogRecord[]} records */
export function spendingView(records) {
  const { decisions, points, total, payees } = addUp(records);
  const nothing = () => empty("Nothing spent", "No sound record allows a payment.");
  return [
    stats(
      ["Spent", dollars(total), `in ${plural(records.length, "sound record")}`],
      ["Allowed", figure(decisions.allow), "went ahead"],
      ["Asked", figure(decisions.ask), "left to a person"],
      ["Denied", figure(decisions.deny), "stopped before signing"],
    ),
    h("div.split", null,
      card("Spend over time", null, payees.length ? chart("Total spend", [{ name: "Total", tone: "good", points }]) : nothing()),
      card("By payee", null, payees.length ? payeeBars(payees, total) : nothing())),
  ];
}
