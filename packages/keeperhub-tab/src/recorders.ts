import { absolute, check } from "./checks.js";
import { within } from "./deadline.js";
import { type Callbacks, Queue, toJson } from "./job.js";
import { native, type NativeRecorder } from "./native.js";
import type { Entry, Head, Recorder, TabRecord, Terms } from "./types.js";

/** The addon's copy of each guard's terms. Reading a long allowlist for every payment would be slow. */
const shared = new WeakMap<Terms, object>();

/** Reads a guard's terms, which every entry of that guard then carries. */
export function shareTerms(json: string): Terms {
  const terms: Terms = JSON.parse(json, (_, part) => Object.freeze(part));
  shared.set(terms, new native.Terms(json));
  return terms;
}

/** A recorder of the addon's. */
export abstract class OwnRecorder implements Recorder {
  readonly #recorder: NativeRecorder;
  readonly #queue = new Queue();

  protected constructor(recorder: NativeRecorder) {
    this.#recorder = recorder;
  }

  /** Dates, chains and keeps an entry. A payment that would pass the cap by this log's own sum is stored as a deny. */
  async record({ terms, ...entry }: Entry): Promise<TabRecord> {
    const read = terms && (shared.get(terms) ?? new native.Terms(toJson(terms)));
    return this.#queue.run(this.#recorder.record(toJson(entry), read));
  }

  /** Where the chain has got to. */
  async head(): Promise<Head> {
    return this.#queue.run(this.#recorder.head());
  }

  protected async records(): Promise<TabRecord[]> {
    return this.#queue.run(this.#recorder.records());
  }
}

/** Keeps the whole chain in memory. It is the default. */
export class ChainedRecorder extends OwnRecorder {
  constructor() {
    super(native.Recorder.memory());
  }

  /** Every record, oldest first. */
  override records(): Promise<TabRecord[]> {
    return super.records();
  }
}

/** Writes the chain to standard error, in the format of the log file. */
export class ConsoleRecorder extends OwnRecorder {
  constructor() {
    super(native.Recorder.console());
  }
}

/** An append-only log, synced at each write, that any number of processes on one machine can share. */
export class FileRecorder extends OwnRecorder {
  /** The log's absolute path. */
  readonly path: string;

  /** @param path The log, which is created if it is missing. While it is damaged, every payment is denied. */
  constructor(path: string | URL) {
    const log = absolute("path", path);
    super(native.Recorder.file(log));
    this.path = log;
  }

  /** Every record, oldest first. It reads the whole log into memory. */
  override records(): Promise<TabRecord[]> {
    return super.records();
  }
}

/** Lets a job reach `recorder`. */
export function recorderCallbacks(recorder: Recorder, timeoutMs: number, terms?: Terms): Callbacks {
  // Tab's own methods have limits of their own, and may only be waiting their turn.
  const wait = <T>(method: keyof Recorder, answer: T | Promise<T>) =>
    recorder[method] === OwnRecorder.prototype[method] ? answer : within(timeoutMs, answer);
  return {
    async record(entry: Entry, hasTerms: boolean) {
      const stored = await wait("record", recorder.record(hasTerms ? { ...entry, terms } : entry));
      check(stored === undefined || typeof stored?.hash === "string", "its answer", "a record or nothing", stored);
      return stored;
    },
    head: () => wait("head", recorder.head?.()),
  };
}
