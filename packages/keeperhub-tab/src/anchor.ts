import { setTimeout as sleep } from "node:timers/promises";

import { check, checkCount, checkFunction, checkMethods, checkOptions } from "./checks.js";
import { checkTimeout, TIMEOUT_MS, within } from "./deadline.js";
import { type Callbacks, run } from "./job.js";
import { native } from "./native.js";
import { recorderCallbacks } from "./recorders.js";
import type { AnchorSink, Recorder, TabRecord } from "./types.js";

/** When to anchor: at whichever of the two comes first, and only if there is a new decision. */
export interface AutoAnchorOptions {
  /** Once this many decisions are waiting. The default is 50. */
  everyDecisions?: number;
  /** This long after the last anchor. The default is five minutes. */
  everyMs?: number;
  /** How long the sink may take before that is a failure. The default is two minutes. */
  timeoutMs?: number;
  /** Is told of each failure. The default is a process warning. */
  onError?: (error: Error) => void;
}

const SINK_TIMEOUT_MS = 120_000;

function warn(error: unknown): void {
  process.emitWarning(error instanceof Error ? error : String(error));
}

/** Commits a log's head to a sink on a schedule. A slow or failing sink holds up no payment, and is tried again. */
export class AutoAnchor {
  readonly #recorder: Recorder;
  readonly #sink: AnchorSink;
  readonly #options: AutoAnchorOptions;
  #running: { stop: AbortController; ended: Promise<void> } | undefined;

  constructor(recorder: Required<Recorder>, sink: AnchorSink, options: AutoAnchorOptions = {}) {
    checkMethods("recorder", recorder, ["record", "head"]);
    checkMethods("sink", sink, ["anchor"]);
    checkOptions("AutoAnchor's options", options, ["everyDecisions", "everyMs", "timeoutMs", "onError"]);
    if (options.everyDecisions !== undefined) checkCount("everyDecisions", options.everyDecisions);
    if (options.everyMs !== undefined) checkCount("everyMs", options.everyMs);
    if (options.timeoutMs !== undefined) checkTimeout(options.timeoutMs);
    if (options.onError !== undefined) checkFunction("onError", options.onError);
    this.#options = { ...options };
    this.#recorder = recorder;
    this.#sink = sink;
  }

  /** Starts looking at the head, at least once a second. Its timers do not keep the process alive. */
  start(): this {
    if (this.#running) return this;
    const { everyDecisions, everyMs, onError = warn } = this.#options;
    const stop = new AbortController();
    const left = new AbortController();
    const report = async (why: string) => onError(new Error(`Tab could not anchor its log: ${why}`));
    const pause = async (ms: number, failure: string | null) => {
      if (failure !== null) report(failure).catch(warn);
      // A job is left only here, so an anchor that was sent is also recorded.
      await sleep(ms, undefined, { ref: false, signal: stop.signal }).catch((reason) => left.abort(reason));
    };
    const callbacks = { ...this.#callbacks({ background: true }), pause };
    const job = run(native.anchorAlways(everyDecisions, everyMs), callbacks, left.signal);
    this.#running = { stop, ended: job.catch((error) => (left.signal.aborted ? undefined : warn(error))) };
    return this;
  }

  /** Stops the schedule, and resolves once an anchor that is under way has ended. */
  async stop(): Promise<void> {
    const running = this.#running;
    this.#running = undefined;
    running?.stop.abort();
    // The schedule's own timers would let the process end while its caller waits here.
    const alive = setInterval(() => {}, SINK_TIMEOUT_MS);
    await running?.ended;
    clearInterval(alive);
  }

  /** Commits the head now, and resolves to the log's note of that, or to `null` if the log is empty. */
  async anchorNow(): Promise<TabRecord | null> {
    return run(native.anchorNow(), this.#callbacks({ background: false }));
  }

  #callbacks({ background }: { background: boolean }): Callbacks {
    const { timeoutMs = SINK_TIMEOUT_MS } = this.#options;
    return {
      ...recorderCallbacks(this.#recorder, TIMEOUT_MS),
      anchor: async (head: string, count: number) => {
        const receipt = await within(timeoutMs, this.#sink.anchor(head, count), background);
        check(typeof receipt?.txHash === "string" && receipt.txHash, "the sink's answer", "{ txHash }", receipt);
        return receipt.txHash;
      },
    };
  }
}
