import { dollars, micro } from "./checks.js";
import { toJson } from "./job.js";
import { native } from "./native.js";
import type { PaymentIntent, TabRecord, ToolCall } from "./types.js";

/** The `prev` of a log's first record: 64 zeros. */
export const GENESIS: string = native.genesis();

/** A value as canonical JSON (RFC 8785). A bigint becomes a string of digits, as amounts are in the log. */
export function canonical(value: unknown): string {
  return native.canonical(toJson(value));
}

/** A record's hash: the SHA-256, in hex, of its canonical JSON without `hash`. */
export function hashRecord(record: Partial<TabRecord>): string {
  return native.hashRecord(toJson(record));
}

/** Dollars in micro-USDC, to the nearest one: `0.25` and `"$0.25"` are `250000n`. A negative amount throws. */
export function usdToMicro(usd: number | string): bigint {
  return BigInt(native.usdToMicro(dollars("usd", usd)));
}

/** Micro-USDC as dollars, with two places or as many as it needs: `1500n` is `"$0.0015"`. */
export function formatUsd(amount: bigint): string {
  return native.formatUsd(micro("amount", amount));
}

/** What a tool call would pay and to whom, or `null` if it is no payment. */
export function extractIntent(call: ToolCall): PaymentIntent | null {
  const intent: WireIntent | null = JSON.parse(native.extractIntent(toJson(call)));
  return intent && toIntent(intent);
}

/** An intent as the addon writes it. */
export type WireIntent = { tool: string } & Record<keyof PaymentIntent, string | null>;

/** An intent as users get it: a bigint for the amount, and no nulls. */
export function toIntent({ tool, amount, ...rest }: WireIntent): PaymentIntent {
  const known = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== null));
  return { tool, ...known, ...(amount !== null && { amount: BigInt(amount) }) };
}
