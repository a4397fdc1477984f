// Telling what a file is, when it is not a log as the guard writes it.

const CONVERT = "Use the original, or save this copy as UTF-8.";
const ORIGINAL = "Use the guard's own `decisions.ndjson`.";
/** So many bytes hold a log's first lines. */
const SAMPLE = 65_536;

/** How a file starts, with each byte read as one character, and what that makes it. @type {[RegExp, string][]} */
const SIGNATURES = [
  [/^(ÿþ\0\0|\0\0þÿ)/, `is saved as UTF-32, and a log is UTF-8. ${CONVERT}`],
  [/^(ÿþ|þÿ|\{\0"\0|\0\{\0")/, `is saved as UTF-16, as Windows PowerShell saves a copy, and a log is UTF-8. ${CONVERT}`],
  [/^(.\x8b|PK[^ -~]{2}|\(µ\/ý|ý7zXZ|BZh)/, "is compressed, or an archive. Unpack it, and open the log inside."],
  [/^(ï»¿)?"?seq"?[,;\t]"?time/, `is an export from \`log --csv\`, which leaves out part of what is hashed. ${ORIGINAL}`],
  [/^(ï»¿)?\s*(\[\s*\{|\{\s*\n)/, `is JSON, but not a log, which has one record on each line. ${ORIGINAL}`],
];

/** Throws if a file's first bytes show that it is no log. @type {(name: string, bytes: Uint8Array) => void} */
export function checkFormat(name, bytes) {
  const start = String.fromCharCode(...bytes.subarray(0, 64));
  const [, what] = SIGNATURES.find(([signature]) => signature.test(start)) ?? [];
  if (what) throw new Error(`${name} ${what}`);
}

/** The error for a file in which no line is a record. @type {(name: string, bytes: Uint8Array) => Error} */
export function noRecords(name, bytes) {
  if (!bytes.some((byte) => byte > 32)) return new Error(`${name} holds no records: it is empty.`);
  // Any binary file can have a carriage return, so one counts only where it ends an object.
  if (/^\s*\{[^\r\n]*\} *\r[^\n]*$/.test(new TextDecoder().decode(bytes.subarray(0, SAMPLE)))) {
    return new Error(`${name} holds no records: its lines end in a carriage return alone, and a log's end in a line feed. ${ORIGINAL}`);
  }
  return new Error(`${name} holds no records, so it is not a guard's log. ${ORIGINAL}`);
}
