// Forging a copy of a log, to show what each check catches. The copy is checked like any other file.

import { GENESIS, canonical, hashOf, inspect } from "./chain.js";

/** @import { Line, LogRecord } from "./chain.js" */

/**
 * Chains records after the hash `prev`, as the guard does, and as a forger would.
 * @type {(records: Omit<LogRecord, "prev" | "hash">[], prev?: string) => Promise<LogRecord[]>}
 */
export async function chained(records, prev = GENESIS) {
  /** @type {LogRecord[]} */
  const sealed = [];
  for (const record of records) {
    const linked = { ...record, prev: sealed.at(-1)?.hash ?? prev, hash: "" };
    sealed.push({ ...linked, hash: await hashOf(linked) });
  }
  return sealed;
}

/** The line that a forger would pick: a recent payment, with a few records after it. @param {Line[]} lines */
export function likelyTarget(lines) {
  const isPayment = (/** @type {Line} */ { record }) => record?.decision === "allow";
  return (lines.slice(0, -3).findLast(isPayment) ?? lines.findLast(isPayment) ?? lines.at(-1))?.number ?? 1;
}

/**
 * Makes one record of a sound log look cheaper or, if it has no amount, a day older.
 * @type {(lines: Line[], number: number, rehash: boolean) => Promise<Line[]>}
 */
export async function forge(lines, number, rehash) {
  const index = lines.findIndex((line) => line.number === number);
  const [target, ...later] = lines.slice(index).flatMap(({ record }) => record ?? []);
  if (index < 0 || !target) throw new Error(`Line ${number} holds no record.`);
  const amount = BigInt(target.amount ?? 0);
  const edited = { ...target, ...(amount ? { amount: String(amount / 100n) } : { at: Math.abs(target.at - 86_400_001) }) };
  const records = rehash ? await chained([edited, ...later], edited.prev) : [edited];
  const forged = await Promise.all(records.map((record, offset) => inspect(lines[index + offset]?.number ?? 0, canonical(record))));
  return [...lines.slice(0, index), ...forged, ...lines.slice(index + forged.length)];
}
