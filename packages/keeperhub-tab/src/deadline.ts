import { check } from "./checks.js";

/** How long a user's code has to answer, unless they say otherwise. */
export const TIMEOUT_MS = 10_000;
/** Node takes a longer delay for 1 ms. */
const LONGEST_MS = 2 ** 31 - 1;

export function checkTimeout(ms: number): void {
  check(Number.isInteger(ms) && ms > 0 && ms <= LONGEST_MS, "timeoutMs", `a whole number from 1 to ${LONGEST_MS}`, ms);
}

/**
 * Waits for `answer`, and rejects after `ms`. Unless it is in the `background`, the wait keeps the process alive, so
 * that a promise that nothing will settle ends in a refusal rather than a silent exit.
 */
export function within<T>(ms: number, answer: T | PromiseLike<T>, background = false): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`it gave no answer in ${ms} ms`)), ms);
    if (background) timer.unref();
    void Promise.resolve(answer)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

/** Waits for `answer`, and rejects if `signal` aborts first. */
export function unlessAborted<T>(signal: AbortSignal | null | undefined, answer: T | PromiseLike<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    void Promise.resolve(answer)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}
