// A made-up log, for a visitor who has none.

import { canonical } from "./chain.js";
import { chained } from "./forge.js";

/** @import { LogRecord } from "./chain.js" */

/** A day and a half of one agent under a cap of $5, with a stranger refused now and then. */
export async function sampleLog() {
  const [agent, cap, windowMs] = ["sample-agent", 5_000_000, 86_400_000];
  const allow = ["11", "22", "33"].map((digits) => `0x${digits.repeat(20)}`);
  const start = Date.now() - 1.5 * windowMs;
  const policy = { allow, cap: String(cap), onUnknown: "deny", paused: false, policies: [], windowMs };
  /** @type {Omit<LogRecord, "prev" | "hash">[]} */
  const records = [{ v: 1, seq: 1, at: start, kind: "policy", agent, policy }];
  for (let turn = 1; turn <= 60; turn++) {
    const at = start + turn * 2_100_000 + ((turn * turn * 7919) % 1_800_000);
    const payTo = turn % 14 ? (allow[((turn * turn) % 7) % 3] ?? "") : `0x${"99".repeat(20)}`;
    const amount = (1 + ((turn * 13) % 9) ** 2) * 6000;
    const paid = records.filter((record) => record.decision === "allow" && at - record.at < windowMs);
    const spent = paid.reduce((sum, record) => sum + Number(record.amount), 0);
    const reason = allow.includes(payTo) ? spent + amount > cap && "BUDGET_EXCEEDED" : "COUNTERPARTY_NOT_ALLOWLISTED";
    const common = { v: 1, seq: turn + 1, at, agent, payTo, amount: String(amount), spent: String(spent), by: "tab" };
    records.push({ ...common, kind: "decision", ...(reason ? { decision: "deny", reason } : { decision: "allow" }) });
  }
  return new File((await chained(records)).map((record) => `${canonical(record)}\n`), "A made-up sample");
}
