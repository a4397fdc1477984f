// Seals and exports as docs/reference/books.md describes them. This shares no code with the gateway, so it tests that page.

import { createHash } from "node:crypto";
import { canonical } from "../../support/frames.mjs";

/** @typedef {Record<string, any>} Line */

/** @param {string} text @returns {Line[]} */
export const fromLines = (text) => text.trimEnd().split("\n").map((line) => JSON.parse(line));

/** @param {Line[]} lines */
export const toLines = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");

/** A function that takes each tab's messages in order, and gives each one's seal in hex. */
function sealer() {
  /** @type {Map<string, Buffer>} */
  const last = new Map();
  return (/** @type {Line} */ message) => {
    const before = last.get(message.tab) ?? createHash("sha256").update(`${Object.entries(message.floats)[0].join(" ")} ${message.tab}`).digest();
    const { hold: _hold, pay: _pay, ...underived } = message;
    const seal = createHash("sha256").update(before).update(canonical(message.t === "hold" ? underived : message)).digest();
    last.set(message.tab, seal);
    return seal.toString("hex");
  };
}

/** The seal of each message. @param {Line[]} messages */
export const sealsOf = (messages) => messages.map(sealer());

/** An export as a careful forger would leave it: numbered, sealed and counted anew. @param {Line[]} lines */
export function forge(lines) {
  const [forged, seal, counts, renamed] = [structuredClone(lines), sealer(), new Map(), new Map()];
  const messages = forged.filter((line) => line.tab);
  for (const message of messages) {
    message.i = (counts.get(message.tab) ?? 0) + 1;
    counts.set(message.tab, message.i);
    for (const key of ["hold", "tx"]) if (renamed.has(message[key])) message[key] = renamed.get(message[key]);
    const hex = seal(message);
    if (message.t !== "hold") continue;
    renamed.set(message.hold, hex.slice(0, 32)).set(message.pay, `0x${hex}`);
    Object.assign(message, { hold: hex.slice(0, 32), pay: `0x${hex}` });
  }
  return forged.with(-1, { t: "end", tabs: counts.size, messages: messages.length, lost: forged.filter(({ t }) => t === "lost").length });
}
