// A gateway's topics, read as docs/reference/books.md describes them. This shares no code with the gateway,
// so it tests those pages.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";

/** @typedef {Record<string, any>} Message */
/** @typedef {{ topic: string, seq: number, at: string }} Place */
/** @typedef {{ message: Message, place: Place, before?: string, back?: number }} Item `before` is the seal that its run states. */

const SECOND = 1_000_000_000n;
const VOUCHED = [undefined, "host", "approval"];

/** @type {(units: bigint, places: number) => string} */
function decimal(units, places) {
  const digits = String(units < 0n ? -units : units).padStart(places + 1, "0");
  return `${units < 0n ? "-" : ""}${digits.slice(0, -places)}.${digits.slice(-places)}`;
}
const time = (/** @type {bigint} */ nanos) => decimal(nanos, 9);
const amount = (/** @type {bigint} */ millionths) => decimal(millionths, 6);
const present = (/** @type {Message} */ keys) => Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== undefined));

class Bytes {
  #at = 0;

  /** @param {Buffer} all */
  constructor(all) {
    this.all = all;
  }

  get isRead() {
    return this.#at === this.all.length;
  }

  /** @param {number} count */
  take(count) {
    assert.ok(this.#at + count <= this.all.length, "the frame ends inside an item");
    return this.all.subarray(this.#at, (this.#at += count));
  }

  byte = () => this.take(1)[0];
  flag = () => this.byte() === 1;
  hex = (/** @type {number} */ count) => this.take(count).toString("hex");
  number = () => Number(this.uint());
  text = () => this.take(this.number()).toString();
  entity = () => `${this.uint()}.${this.uint()}.${this.uint()}`;
  transaction = (/** @type {bigint} */ ts) => `${this.entity()}@${time(ts + this.int())}`;

  /** @returns {bigint} */
  uint() {
    const byte = this.byte();
    return BigInt(byte & 0x7f) + (byte & 0x80 ? this.uint() << 7n : 0n);
  }

  int() {
    const folded = this.uint();
    return folded % 2n ? -(folded + 1n) / 2n : folded / 2n;
  }
}

/** @typedef {{ cp: string, net?: string }} Party */
/** Each kind of receipt's own keys. @type {Record<number, (bytes: Bytes, ts: bigint, parties: Party[]) => Message>} */
const RECEIPTS = {
  2: (bytes, ts, parties) => ({
    t: "hold",
    ...parties[bytes.number()],
    amt: amount(bytes.int()),
    exp: time((ts / SECOND + bytes.uint()) * SECOND + bytes.uint()),
    req: bytes.hex(16),
    vouched: VOUCHED[bytes.byte()],
    pay: bytes.flag() ? bytes.transaction(ts) : undefined,
  }),
  3: (bytes) => ({ t: "debit", back: bytes.number() }),
  4: (bytes, ts, parties) => ({
    t: "credit",
    cp: parties[bytes.number()].cp,
    amt: amount(bytes.int()),
    short: bytes.flag() ? amount(bytes.int()) : undefined,
    att: bytes.flag(),
    req: bytes.hex(16),
    tx: bytes.transaction(ts),
  }),
  5: (bytes) => JSON.parse(bytes.text()),
  7: (bytes) => ({ t: "debit", back: bytes.number(), amt: amount(-bytes.int()) }),
};

/** A frame's receipts, without what comes from other messages. @param {Buffer} frame @param {Place} place @returns {Generator<Item>} */
function* unpack(frame, place) {
  const bytes = new Bytes(frame);
  assert.ok([1, 2].includes(bytes.byte()));
  const [tok, window] = [bytes.text(), bytes.uint()];
  /** @type {Party[]} */
  const parties = [];
  /** @type {string | undefined} */
  let before;
  /** @type {true | undefined} */
  let upto;
  let [tab, i, ts] = ["", 0, 0n];
  while (!bytes.isRead) {
    const kind = bytes.number();
    if (kind === 0) {
      [tab, i, before] = [bytes.text(), bytes.number(), bytes.hex(32)];
    } else if (kind === 1) {
      parties.push({ cp: bytes.number() === 0 ? bytes.entity() : `0x${bytes.hex(20)}`, net: bytes.text() || undefined });
    } else if (kind === 6) {
      upto = true;
    } else {
      ts += bytes.int();
      const { back, ...keys } = RECEIPTS[kind](bytes, ts, parties);
      const v = upto ? 3 : keys.vouched || !/^\d+\.\d+\.\d+$/.test(tab) ? 2 : 1;
      yield { message: present({ v, ...keys, upto, tab, i: i++, tok, ts: time(ts), w: Number(ts / SECOND / window) }), place, before, back };
      before = upto = undefined;
    }
  }
}

/** @param {any} value @returns {string} */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  return `{${Object.keys(value).toSorted().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`).join(",")}}`;
}

/** @param {Message} register */
function firstSeal({ floats, tab }) {
  const named = Object.entries(floats);
  const [network, float] = named.find(([name]) => name.startsWith("hedera:")) ?? named[0];
  return createHash("sha256").update(`${network} ${float} ${tab}`).digest("hex");
}

/** @param {string} before @param {Message} message */
function nextSeal(before, message) {
  const hashed = message.t === "hold" ? present({ ...message, hold: undefined, pay: message.net ? undefined : message.pay }) : message;
  return createHash("sha256").update(before, "hex").update(canonical(hashed)).digest("hex");
}

/** One tab's whole messages, each with its seal once the book has them. @param {Item[]} items */
function bookOf(items) {
  /** @type {Map<number, { message: Message, place: Place, seal?: string }>} */
  const book = new Map();
  /** @type {string | undefined} */
  let seal;
  let last = 0;
  for (const { message, place, before, back } of items.toSorted((a, b) => a.message.i - b.message.i)) {
    if (message.i !== last + 1) continue;
    if (back !== undefined) {
      const { cp, hold, req, pay, amt } = book.get(message.i - back)?.message ?? assert.fail(`debit ${message.i} has no hold`);
      Object.assign(message, { cp, hold, req, tx: pay, amt: message.amt ?? `-${amt}` });
    }
    if (seal && before) assert.equal(before, seal, `the run at ${message.i} of ${message.tab} states another seal`);
    seal ??= message.publish && firstSeal(message);
    seal &&= nextSeal(seal, message);
    if (seal && message.t === "hold") Object.assign(message, { hold: seal.slice(0, 32), pay: message.pay ?? `0x${seal}` });
    book.set(message.i, { message, place, seal });
    last = message.lost ?? message.i;
  }
  return [...book.values()];
}

/** Every row of one of the mirror's lists. @param {string} mirrorUrl @param {string} path @param {string} key @returns {Promise<any[]>} */
export async function mirrorRows(mirrorUrl, path, key) {
  /** @type {any} */
  const page = await (await fetch(new URL(path, mirrorUrl))).json();
  return [...page[key], ...(page.links.next ? await mirrorRows(mirrorUrl, page.links.next, key) : [])];
}

/**
 * What the topics have: `frames` as they were posted, `messages` as `tab decode` prints them, and `holds` with their seals.
 * @param {{ mirrorUrl: string, topics: Record<string, string> }} net
 */
export async function readTopics({ mirrorUrl, topics }) {
  /** @type {Item[]} */
  const items = [];
  /** @type {Buffer[]} */
  const frames = [];
  for (const [topic, id] of Object.entries(topics)) {
    for (const row of await mirrorRows(mirrorUrl, `/api/v1/topics/${id}/messages?limit=100`, "messages")) {
      const [bytes, place] = [Buffer.from(row.message, "base64"), { topic, seq: row.sequence_number, at: row.consensus_timestamp }];
      const isFrame = bytes[0] >= 1 && bytes[0] <= 8;
      if (isFrame) frames.push(bytes);
      items.push(...(isFrame ? unpack(bytes, place) : [{ message: JSON.parse(bytes.toString()), place }]));
    }
  }
  const tabs = new Set(items.map(({ message }) => message.tab).filter(Boolean));
  const rows = [...tabs].flatMap((tab) => bookOf(items.filter(({ message }) => message.tab === tab)));
  return {
    frames,
    /** @type {Message[]} */
    messages: [...rows, ...items.filter(({ message }) => !message.tab)].map(({ message, place }) => ({ ...message, ...place })),
    /** @type {Message[]} */
    holds: rows.filter(({ message }) => message.t === "hold").map(({ message, seal }) => ({ ...message, seal })),
  };
}

/** The memo of a payment on Hedera. @param {string} seal */
export const memoOf = (seal) => `tab:${Buffer.from(seal, "hex").toString("base64url")}`;

/** Messages in an order that does not depend on their reader. @param {Message[]} messages */
export const inOrder = (messages) => messages.toSorted((a, b) => (a.tab ?? "").localeCompare(b.tab ?? "") || (a.i ?? a.seq) - (b.i ?? b.seq));
