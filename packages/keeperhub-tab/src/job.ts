import { show } from "./checks.js";
import type { Job } from "./native.js";

/** What a job may call, by name. The addon supplies the arguments. */
export type Callbacks = Record<string, (...args: never[]) => unknown>;

/** JSON in which a bigint is its digits. A number that JSON lacks stays visible, since a null would count as absent. */
export function toJson(value: unknown): string {
  const keep = (_: string, part: unknown) =>
    typeof part === "bigint" || (typeof part === "number" && !Number.isFinite(part)) ? String(part) : part;
  const json = JSON.stringify(value, keep);
  if (json === undefined) throw new TypeError(`${show(value)} has no JSON form`);
  return json;
}

/** What was thrown, in words. Anything can be thrown, even a value whose every property throws. */
export function describe(thrown: unknown): string {
  try {
    return thrown instanceof Error ? String(thrown.message) : show(thrown);
  } catch {
    return "an error that cannot be shown";
  }
}

/** Steps a job to its end. A callback that fails is the job's to deal with. It rejects early if `stop` aborts. */
export async function run<T>(job: Job<T>, callbacks: Callbacks = {}, stop?: AbortSignal): Promise<T> {
  let answer: string | undefined;
  let failure: string | undefined;
  for (;;) {
    stop?.throwIfAborted();
    const step = job.step(answer, failure);
    answer = failure = undefined;
    try {
      if (typeof step !== "string") {
        answer = await step;
        continue;
      }
      const need: { done: T } | { call: string; with: never[] } = JSON.parse(step);
      if ("done" in need) return need.done;
      const callback = callbacks[need.call];
      if (callback === undefined) throw new Error(`there is no callback ${need.call}`);
      answer = toJson((await callback(...need.with)) ?? null);
    } catch (error) {
      failure = describe(error);
    }
  }
}

/** A little under the 5 s that the addon waits for a lock or a server. */
const STUCK_MS = 4_000;

/**
 * Runs one store's or recorder's jobs in turn, so that they take one thread of Node's pool and do not fight over a lock.
 * When one fails after a long wait, those behind it fail with it rather than each waiting as long.
 */
export class Queue {
  #last: Promise<unknown> = Promise.resolve();
  #stuck: { error: unknown } | undefined;

  run<T>(job: Job<T>): Promise<T> {
    const known = this.#stuck;
    const turn = this.#last.then(async () => {
      if (this.#stuck && this.#stuck !== known) throw this.#stuck.error;
      const started = performance.now();
      return run(job).catch((error: unknown) => {
        if (performance.now() - started > STUCK_MS) this.#stuck = { error };
        throw error;
      });
    });
    this.#last = turn.catch(() => {});
    return turn;
  }
}
