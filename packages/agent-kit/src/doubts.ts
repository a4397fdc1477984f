// The spends whose outcome the model has not learnt. It tends to try one again under a new key, which would pay twice.

import { createHash } from "node:crypto";
import type { QuoteRequest, SpendResult } from "tab-sdk";

/** After this the gateway has forgotten the key, so repeating it tells nothing. */
const KEY_LIFE_MS = 24 * 60 * 60 * 1000;

interface Doubt {
  key: string;
  /** The hash of the whole first request. */
  first: string;
  since: number;
  /** How many calls with the key are running. */
  calls: number;
  /** Whether a call has ended in a way that may have paid. */
  mayHavePaid: boolean;
}

/** A spend that was not sent, because the same purchase is in doubt under another key. */
export interface Duplicate {
  outcome: "duplicate";
  firstKey: string;
}

export class Doubts {
  /** By the hash of the method, URL and body. */
  readonly #open = new Map<string, Doubt>();

  /** Runs `spend` unless it is a duplicate. A failure's `mayHavePaid` covers the earlier calls with its key too. */
  async guard(request: QuoteRequest, key: string, spend: () => Promise<SpendResult>): Promise<SpendResult | Duplicate> {
    const [purchase, whole, now] = [hash(purchaseOf(request)), hash(request), performance.now()];
    for (const [old, { calls, since }] of this.#open) if (calls === 0 && now - since > KEY_LIFE_MS) this.#open.delete(old);
    const doubt = this.#open.get(purchase) ?? { key, first: whole, since: now, calls: 0, mayHavePaid: false };
    if (doubt.key !== key) return { outcome: "duplicate", firstKey: doubt.key };
    this.#open.set(purchase, doubt);
    doubt.calls += 1;
    try {
      const result = await spend();
      // If the key belongs to some other request, the first call was turned away too.
      const ending = whole === doubt.first ? ["NOT_PAID", "IDEMPOTENCY_CONFLICT"] : ["NOT_PAID"];
      const isOpen = result.outcome === "failed" && !ending.includes(result.code);
      doubt.mayHavePaid = isOpen && (doubt.mayHavePaid || result.mayHavePaid);
      return result.outcome === "failed" ? { ...result, mayHavePaid: doubt.mayHavePaid } : result;
    } finally {
      doubt.calls -= 1;
      if (doubt.calls === 0 && !doubt.mayHavePaid) this.#open.delete(purchase);
    }
  }
}

/** The method, URL and body, however the model spells them. */
function purchaseOf({ method, url, body }: QuoteRequest): unknown[] {
  const [address = ""] = String(url).split("#");
  const verb = (method ?? (body === undefined ? "GET" : "POST")).trim().toUpperCase();
  return [verb, URL.canParse(address) ? new URL(address).href : address, typeof body === "string" ? parsed(body) : (body ?? "")];
}

function parsed(text: string): unknown {
  // Rounding would make two long ids look like one.
  if (/\d{16}/.test(text)) return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The same for any order of an object's keys. */
function hash(value: unknown): string {
  const sorted = (_: string, part: unknown): unknown =>
    typeof part === "object" && part !== null && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex");
}
