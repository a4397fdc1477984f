import { check, checkCount, checkOptions, dollars, micro } from "./checks.js";
import { TIMEOUT_MS } from "./deadline.js";
import { run, toJson } from "./job.js";
import { native, type NativePolicy } from "./native.js";
import { storeCallbacks, toStore } from "./stores.js";
import type { Decision, PaymentIntent, Policy, SpendStore } from "./types.js";

/** Who may be paid. */
export interface CounterpartyOptions {
  /** EVM addresses, Hedera accounts or base58 addresses, up to 10,000. If it is empty, nobody may be paid. */
  allow: readonly string[];
  /** The answer for a payee that is missing or unreadable. The default is `"deny"`. */
  onUnknown?: "deny" | "ask";
}

/** How much may be spent. */
export interface BudgetOptions {
  /** The most that one window may hold, in dollars with up to six places. A cap of 0 allows nothing. */
  capUsd: number | string;
  /** The length of the rolling window. The default is 24 hours. */
  windowMs?: number;
  /** Where spending is counted. The default is a new `MemorySpendStore`. */
  store?: SpendStore;
}

function payment({ payTo, amount }: PaymentIntent): string {
  return toJson({ payTo, amount: amount === undefined ? undefined : micro("intent.amount", amount) });
}

/** The list of who may be paid. A malformed address, or a wrong EIP-55 checksum, throws. */
export class CounterpartyPolicy implements Policy {
  /** Its name in the log. */
  readonly name: string = "counterparty";
  /** Who may be paid. */
  readonly allow: readonly string[];
  /** The answer for a payee that is missing or unreadable. */
  readonly onUnknown: "deny" | "ask";
  readonly #policy: NativePolicy;

  constructor(options: CounterpartyOptions) {
    checkOptions("counterparty", options, ["allow", "onUnknown"]);
    const { allow, onUnknown = "deny" } = options;
    const isList = Array.isArray(allow) && allow.every((payee) => typeof payee === "string");
    check(isList, "counterparty.allow", "an array of addresses", allow);
    check(onUnknown === "deny" || onUnknown === "ask", "counterparty.onUnknown", '"deny" or "ask"', onUnknown);
    this.allow = Object.freeze([...allow]);
    this.onUnknown = onUnknown;
    this.#policy = native.Policy.counterparty(toJson({ allow, onUnknown }));
  }

  /** Allows a payment whose payee is on the list. */
  async evaluate(agent: string, intent: PaymentIntent): Promise<Decision> {
    return run(this.#policy.evaluate(agent, payment(intent)));
  }
}

/** A cap on what is spent in a rolling window. Among `policies` it is a second budget, and needs its own store. */
export class BudgetPolicy implements Policy {
  /** Its name in the log. */
  readonly name: string = "budget";
  /** The cap, in micro-USDC. It may be reached exactly. */
  readonly capMicro: bigint;
  /** The length of the window. */
  readonly windowMs: number;
  /** Where spending is counted. */
  readonly store: SpendStore;
  readonly #policy: NativePolicy;

  constructor(options: BudgetOptions) {
    checkOptions("budget", options, ["capUsd", "windowMs", "store"]);
    const { capUsd, windowMs = native.defaultWindowMs() } = options;
    checkCount("budget.windowMs", windowMs);
    this.capMicro = BigInt(native.capMicro(dollars("budget.capUsd", capUsd)));
    this.windowMs = windowMs;
    this.store = toStore(options.store);
    this.#policy = native.Policy.budget(toJson({ capMicro: this.capMicro, windowMs }));
  }

  /** Allows a payment that fits, and counts it. */
  async evaluate(agent: string, intent: PaymentIntent): Promise<Decision> {
    return run(this.#policy.evaluate(agent, payment(intent)), storeCallbacks(this.store, TIMEOUT_MS));
  }

  /** Takes back a payment that `evaluate` counted. */
  async undo(agent: string, intent: PaymentIntent): Promise<void> {
    await run(this.#policy.undo(agent, payment(intent)), storeCallbacks(this.store, TIMEOUT_MS));
  }

  /** What `agent` has spent in the window, in micro-USDC. */
  async spent(agent: string): Promise<bigint> {
    return this.store.spent(agent, this.windowMs);
  }
}
