import { absolute, check, checkCount, checkMethods, checkOptions, micro } from "./checks.js";
import { within } from "./deadline.js";
import { type Callbacks, Queue } from "./job.js";
import { native, type NativeStore } from "./native.js";
import type { SpendStore } from "./types.js";

/** A store of the addon's. */
export abstract class OwnStore implements SpendStore {
  readonly #store: NativeStore;
  readonly #queue = new Queue();

  protected constructor(store: NativeStore) {
    this.#store = store;
  }

  /** Counts `amount` if the window's total then stays within `capMicro`, in one atomic step, and says whether it did. */
  async reserve(agent: string, amount: bigint, windowMs: number, capMicro: bigint): Promise<boolean> {
    checkCount("windowMs", windowMs);
    return this.#queue.run(this.#store.reserve(agent, micro("amount", amount), windowMs, micro("capMicro", capMicro)));
  }

  /** What was counted in the last `windowMs`, in micro-USDC. */
  async spent(agent: string, windowMs: number): Promise<bigint> {
    checkCount("windowMs", windowMs);
    return BigInt(await this.#queue.run(this.#store.spent(agent, windowMs)));
  }

  /** Takes back the newest reservation of exactly `amount`, if there is one. */
  async release(agent: string, amount: bigint): Promise<void> {
    await this.#queue.run(this.#store.release(agent, micro("amount", amount)));
  }
}

/** Counts spending in memory, from nothing each time that the process starts. It is the default. */
export class MemorySpendStore extends OwnStore {
  constructor() {
    super(native.Store.memory());
  }
}

/** Counts spending in a file that any number of processes on one machine can share, the native hook among them. */
export class FileSpendStore extends OwnStore {
  /** The ledger's absolute path. */
  readonly path: string;

  /**
   * @param path The ledger, which is created if it is missing.
   * @param options `log` is the path of the guard's `FileRecorder`. With it, a missing or damaged ledger is rebuilt
   * from that log. Without it, a missing one starts from nothing and a damaged one denies every payment.
   */
  constructor(path: string | URL, options: { log?: string | URL } = {}) {
    checkOptions("FileSpendStore's options", options, ["log"]);
    const ledger = absolute("path", path);
    super(native.Store.file(ledger, options.log === undefined ? undefined : absolute("log", options.log)));
    this.path = ledger;
  }
}

/** Counts spending in Redis or PostgreSQL, for guards on several machines. While it is unreachable, payments are denied. */
export class SharedSpendStore extends OwnStore {
  /**
   * @param url A `redis://`, `rediss://` or `postgres://` URL. It connects when first used, and keeps no process alive.
   * @param options With `mustExist`, an agent that the server does not know is denied rather than given a fresh budget.
   * Set it once the budget is started, so that a server that loses its data frees nothing.
   */
  constructor(url: string | URL, options: { mustExist?: boolean } = {}) {
    checkOptions("SharedSpendStore's options", options, ["mustExist"]);
    const { mustExist = false } = options;
    check(typeof mustExist === "boolean", "mustExist", "true or false", mustExist);
    super(native.Store.shared(String(url), mustExist));
  }
}

/** The store that `budget.store` stands for. */
export function toStore(store: SpendStore = new MemorySpendStore()): SpendStore {
  checkMethods("budget.store", store, ["reserve", "spent", "release"]);
  return store;
}

/** Lets a job reach `store`. */
export function storeCallbacks(store: SpendStore, timeoutMs: number): Callbacks {
  // Tab's own methods have limits of their own, and may only be waiting their turn.
  const wait = <T>(method: keyof SpendStore, answer: Promise<T>) =>
    store[method] === OwnStore.prototype[method] ? answer : within(timeoutMs, answer);
  return {
    async reserve(agent: string, amount: string, windowMs: number, cap: string) {
      const reserved = await wait("reserve", store.reserve(agent, BigInt(amount), windowMs, BigInt(cap)));
      check(typeof reserved === "boolean", "the store's answer to reserve", "true or false", reserved);
      return reserved;
    },
    async spent(agent: string, windowMs: number) {
      return micro("the store's answer to spent", await wait("spent", store.spent(agent, windowMs)));
    },
    async release(agent: string, amount: string) {
      await wait("release", store.release(agent, BigInt(amount)));
    },
  };
}
