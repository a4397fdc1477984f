// The addon, as crates/tab-node declares it. Values cross as JSON text, and amounts as digits.
import { nativeFile, noBinary } from "./platform.js";
import type { Decision, Head, TabRecord } from "./types.js";

/** An operation that resolves to a `T`: see `run`. */
export interface Job<T> {
  readonly result?: T;
  step(answer?: string, failure?: string): string | Promise<string>;
}

/** Holds a ruling, so that it can be released or counted. */
export type Kept = object;

export interface NativeGuard {
  terms(): string;
  check(): Job<null>;
  hook(call: string, kept: Kept): Job<Answer>;
  authorize(purchase: string, body: Uint8Array, kept: Kept): Job<{ challenge: string } | Refusal>;
  authorizeChosen(challenge: string, hasApprover: boolean, kept: Kept): Job<object | Refusal>;
  withhold(why: string): Job<Refusal>;
  release(kept: Kept): Job<null>;
  count(kept: Kept): Job<null>;
}

export interface Answer {
  decision: Decision;
  message: string;
}

export interface Refusal {
  reason: string;
  message: string;
}

export interface NativePolicy {
  evaluate(agent: string, intent: string): Job<Decision>;
  undo(agent: string, intent: string): Job<null>;
}

export interface NativeStore {
  reserve(agent: string, amount: string, windowMs: number, cap: string): Job<boolean>;
  spent(agent: string, windowMs: number): Job<string>;
  release(agent: string, amount: string): Job<null>;
}

export interface NativeRecorder {
  record(entry: string, terms?: object): Job<TabRecord>;
  head(): Job<Head>;
  records(): Job<TabRecord[]>;
}

interface Addon {
  Guard: { new (setup: string): NativeGuard; home(setup: string): NativeGuard };
  Kept: new () => Kept;
  Terms: new (terms: string) => object;
  Policy: Record<"counterparty" | "budget", (options: string) => NativePolicy>;
  Store: {
    memory(): NativeStore;
    file(path: string, log?: string): NativeStore;
    shared(url: string, mustExist: boolean): NativeStore;
  };
  Recorder: { memory(): NativeRecorder; console(): NativeRecorder; file(path: string): NativeRecorder };
  anchorAlways(everyDecisions?: number, everyMs?: number): Job<never>;
  anchorNow(): Job<TabRecord | null>;
  canonical(json: string): string;
  capMicro(dollars: string): string;
  checkNetwork(name: string): void;
  configPath(): string;
  defaultConfig(): string;
  defaultWindowMs(): number;
  extractIntent(call: string): string;
  faultInPayment(version: number, allowed: string, offer: string, payment: string): string | null;
  formatUsd(micro: string): string;
  genesis(): string;
  hashRecord(record: string): string;
  isPayable(challenge: string): boolean;
  loadConfig(path: string): Job<string | null>;
  rewriteLog(records: string): Job<string>;
  saveConfig(config: string, path: string): Job<null>;
  usdToMicro(dollars: string): string;
  verifyLog(path: string, anchors: string): Job<unknown>;
}

function load(): Addon {
  const path = nativeFile("guard.node");
  try {
    return require(path);
  } catch (error) {
    throw noBinary(`${path} does not load (${String(error)})`);
  }
}

export const native = load();
