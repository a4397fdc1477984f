// Types do not bind a JavaScript caller, and a misspelt option must not mean a check left out.
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";

/** A value, briefly, for an error's message. */
export function show(value: unknown): string {
  return inspect(value, { depth: 0, maxArrayLength: 3, maxStringLength: 90, breakLength: Infinity });
}

export function check(holds: unknown, name: string, expected: string, value: unknown): asserts holds {
  if (!holds) throw new TypeError(`${name} must be ${expected}, not ${show(value)}`);
}

export function checkOptions<T extends object>(name: string, options: T, known: readonly (keyof T & string)[]): void {
  check(typeof options === "object" && options !== null && !Array.isArray(options), name, "an object", options);
  const unknown = Object.keys(options).find((key) => !known.some((name) => name === key));
  if (unknown !== undefined) throw new TypeError(`${name} has no ${show(unknown)}; it takes ${known.join(", ")}`);
}

export function checkMethods<T>(name: string, value: T, methods: readonly (keyof T & string)[]): void {
  const hasAll = methods.every((method) => typeof value?.[method] === "function");
  check(hasAll, name, `an object with ${methods.map((method) => `${method}()`).join(", ")}`, value);
}

export function checkFunction(name: string, value: unknown): void {
  check(typeof value === "function", name, "a function", value);
}

export function checkCount(name: string, value: number): void {
  check(Number.isSafeInteger(value) && value > 0, name, "a whole number above 0", value);
}

/** The digits of an amount. A number is refused, since it could be dollars. */
export function micro(name: string, amount: bigint): string {
  check(typeof amount === "bigint" && amount >= 0n, name, "a bigint of micro-USDC, 0n or more", amount);
  return String(amount);
}

/** The text of an amount of dollars. A bigint is refused, since it could be micro-USDC. */
export function dollars(name: string, amount: number | string): string {
  check(typeof amount === "number" || typeof amount === "string", name, "dollars, as a number or a string", amount);
  return String(amount);
}

/** An absolute path, so that a later `chdir` does not start a fresh budget. `~/` is the home directory. */
export function absolute(name: string, path: string | URL): string {
  if (path instanceof URL) return fileURLToPath(path);
  check(typeof path === "string" && path !== "", name, "a file's path", path);
  return resolve(path.startsWith("~/") ? homedir() + path.slice(1) : path);
}
