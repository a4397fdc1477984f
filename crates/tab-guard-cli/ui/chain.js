// The log's hash chain, checked from its description in docs/reference/guard.md. It shares no code with the guard.

import { checkFormat, noRecords } from "./formats.js";

/**
 * @typedef {object} LogRecord
 * @property {number} v
 * @property {number} seq
 * @property {number} at
 * @property {"policy" | "decision" | "release" | "count" | "anchor"} kind
 * @property {string} prev
 * @property {string} hash
 * @property {"allow" | "ask" | "deny"} [decision]
 * @property {string} [amount]
 * @property {string} [agent]
 * @property {string} [payTo]
 * @property {string} [reason]
 * @property {string} [by]
 * @property {string} [tool]
 * @property {string} [host]
 * @property {string} [call]
 * @property {string} [asset]
 * @property {string} [network]
 * @property {string} [txHash]
 * @property {string} [sink]
 * @property {boolean} [counted]
 * @property {number} [count]
 * @property {number} [of]
 * @property {{ allow?: string[], hosts?: string[], cap?: string, windowMs?: number, paused?: boolean }} [policy]
 */
/** @typedef {{ number: number, record?: LogRecord, flaw?: string }} Line A line, and what is wrong with it alone. */
/** @typedef {{ lines: Line[], torn: boolean }} Log */
/** @typedef {{ first: number, last: number, why: string }} Fault Something is wrong on one of these lines. */

export const GENESIS = "0".repeat(64);
const LARGEST_FILE = 256 * 2 ** 20;
const LONGEST_LINE = 2 ** 20;
/** Past this many unreadable lines the file is no log, and the rest is left unread. */
const MOST_UNREADABLE = 100;
const BATCH = 1000;
const LAST_DATE = 8.64e15;

const ENCODER = new TextEncoder();
const DECODER = new TextDecoder("utf-8", { fatal: true });
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/** @typedef {(value: any) => boolean} Test */
/** @type {(pattern: RegExp) => Test} */
const matches = (pattern) => (value) => typeof value === "string" && pattern.test(value);
/** @type {(test: Test) => Test} */
const optional = (test) => (value) => value === undefined || value === null || test(value);
/** @type {Test} */
const isCount = (value) => Number.isSafeInteger(value) && value >= 0;
const isHash = matches(/^[0-9a-f]{64}$/);
const isText = matches(/^/);
const isList = optional((list) => Array.isArray(list) && list.every(isText));
const isAmount = matches(/^\d{1,100}$/);

const TEXTS = ["agent", "payTo", "reason", "by", "tool", "host", "call", "asset", "network", "txHash", "sink"];
/** @type {Record<string, Test>} */
const SHAPE = {
  v: (value) => value === 1,
  seq: isCount,
  at: (value) => isCount(value) && value <= LAST_DATE,
  kind: matches(/^(policy|decision|release|count|anchor)$/),
  prev: isHash,
  hash: isHash,
  decision: optional(matches(/^(allow|ask|deny)$/)),
  amount: optional(isAmount),
  count: optional(isCount),
  of: optional(isCount),
  policy: optional(({ allow, hosts, cap, windowMs }) =>
    isList(allow) && isList(hosts) && optional(isAmount)(cap) && optional(Number.isFinite)(windowMs)),
  ...Object.fromEntries(TEXTS.map((key) => [key, optional(isText)])),
};
const FIELDS = Object.entries(SHAPE);

/** RFC 8785: JavaScript's own strings and numbers, with keys in UTF-16 order. @type {(value: any) => string} */
export function canonical(value) {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  return `{${Object.keys(value).toSorted().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`).join(",")}}`;
}

/** @type {(record: { hash?: string }) => Promise<string>} */
export async function hashOf(record) {
  const content = Object.fromEntries(Object.entries(record).filter(([key]) => key !== "hash"));
  const digest = await crypto.subtle.digest("SHA-256", ENCODER.encode(canonical(content)));
  return Array.from(new Uint8Array(digest), (byte) => HEX[byte]).join("");
}

/** @param {string} json */
const countStrings = (json) => json.replaceAll(/\\.|[^"\\]+/g, "").length;

/** Reads one line, and recomputes its hash. @type {(number: number, text: string) => Promise<Line>} */
export async function inspect(number, text) {
  let record, hash;
  try {
    record = JSON.parse(text);
    hash = await hashOf(record);
  } catch {
    return { number, flaw: "it is not a JSON object" };
  }
  if (record.v > 1 && record.hash === hash) {
    throw new Error(`Line ${number} is of version ${Number(record.v)}. Use the page of a newer Tab.`);
  }
  const [wrong] = FIELDS.find(([key, test]) => !test(record[key])) ?? [];
  if (wrong) return { number, flaw: `it is no record: its "${wrong}" is missing or malformed` };
  // JSON.parse keeps the last of two equal keys, so the first would be outside the hash.
  const respelt = JSON.stringify(record);
  if (respelt !== text && countStrings(respelt) !== countStrings(text)) return { number, flaw: "it repeats a key" };
  return record.hash === hash ? { number, record } : { number, record, flaw: "its hash does not match its content" };
}

/** @type {(number: number, bytes: Uint8Array) => Promise<Line> | Line | undefined} */
function readLine(number, bytes) {
  if (bytes.length >= LONGEST_LINE) return { number, flaw: `it is over the limit of ${LONGEST_LINE} bytes` };
  try {
    const text = DECODER.decode(bytes).trim();
    return text ? inspect(number, text) : undefined;
  } catch {
    return { number, flaw: "it is not UTF-8, as when a copy is saved in another encoding" };
  }
}

/** A crash leaves part of a record, or one with zeros after it, and no line break. @param {Uint8Array} tail */
function isTorn(tail) {
  if (tail.length >= LONGEST_LINE) return false;
  const bare = new TextDecoder().decode(tail).replaceAll(/\\./g, "").replaceAll(/"[^"]*"?/g, "").trim();
  let depth = 0;
  const end = bare.split("").findIndex((sign) => (sign === "{" ? ++depth : sign === "}" ? --depth : 1) === 0);
  return end < 0 ? bare !== "" : new Set(bare.slice(end + 1)).size === 1 && bare.endsWith("\0");
}

/** @type {(file: File, progress: (done: number) => void) => Promise<Log>} */
export async function readLog(file, progress) {
  if (file.size > LARGEST_FILE) throw new Error("This page reads up to 256 MiB. `tab guard verify` has no limit.");
  const whole = new Uint8Array(await file.arrayBuffer());
  checkFormat(file.name, whole);
  const tail = whole.lastIndexOf(10) + 1;
  const torn = isTorn(whole.subarray(tail));
  const bytes = torn ? whole.subarray(0, tail) : whole;
  /** @type {Line[]} */
  const lines = [];
  let [start, number, unreadable] = [0, 0, 0];
  while (start < bytes.length && unreadable < MOST_UNREADABLE) {
    const batch = [];
    while (start < bytes.length && batch.length < BATCH) {
      const found = bytes.indexOf(10, start);
      const end = found < 0 ? bytes.length : found;
      const line = readLine(++number, bytes.subarray(start, end));
      if (line) batch.push(line);
      start = end + 1;
    }
    const read = await Promise.all(batch);
    unreadable += read.filter((line) => !line.record).length;
    lines.push(...read);
    progress(start / bytes.length);
  }
  if (!lines.some((line) => line.record)) throw noRecords(file.name, whole);
  return { lines, torn };
}

/**
 * The records that are soundly linked from the start, and the first line that is not.
 * @type {(lines: Line[]) => { records: LogRecord[], fault?: Fault }}
 */
export function followChain(lines) {
  /** @type {LogRecord[]} */
  const records = [];
  for (const { number, record, flaw } of lines) {
    const broken = (/** @type {string} */ why) => ({ records, fault: { first: number, last: number, why } });
    if (flaw || !record) return broken(flaw ?? "it is no record");
    if (record.seq !== records.length + 1) return broken(`it is record ${record.seq}, where ${records.length + 1} is due`);
    if (record.prev !== (records.at(-1)?.hash ?? GENESIS)) return broken("its prev is not the hash of the record before");
    records.push(record);
  }
  return { records };
}
