import { access, writeFile } from "node:fs/promises";

import { absolute, check } from "./checks.js";
import { run, toJson } from "./job.js";
import { native } from "./native.js";
import { FileRecorder } from "./recorders.js";
import type { Head, TabRecord } from "./types.js";

/** What `verifyLog` found. The counts are of the records before any fault. */
export interface LogReport {
  /** The first thing that is wrong, or `null` for a sound log. Lines count from 1. */
  fault: { line: number; why: string } | null;
  /** The end of the sound part of the chain. */
  head: Head;
  /** How many decisions were allows. */
  allowed: number;
  /** How many were asks. */
  asked: number;
  /** How many were denies. */
  denied: number;
  /** How many of the given anchors matched. */
  anchors: number;
  /** How many records the last of them covers. */
  anchored: number;
  /** Whether the last line is part of a record, as a crash leaves it. */
  torn: boolean;
}

/**
 * Checks a log's chain, replays each decision against the recorded policy, and compares the log with `anchors`.
 * Read those from where the sink put them, never from the log. It rejects only if the log cannot be checked.
 */
export async function verifyLog(
  path: string | URL,
  anchors: readonly { head: string; count: number }[] = [],
): Promise<LogReport> {
  return (await run(native.verifyLog(absolute("path", path), toJson(anchors)))) as LogReport;
}

/**
 * Forges a log, to show what only an anchor catches: it **overwrites** the file with other records, whose `seq`, `prev`
 * and `hash` are made sound again.
 *
 * @param records The new records, or a function that is given the present ones, and returns or edits them.
 */
export async function rewriteLog(
  path: string | URL,
  records: readonly TabRecord[] | ((records: TabRecord[]) => readonly TabRecord[] | void),
): Promise<void> {
  const log = absolute("path", path);
  await access(log);
  let forged = records;
  if (typeof records === "function") {
    const present = await new FileRecorder(log).records();
    forged = records(present) ?? present;
  }
  check(Array.isArray(forged), "records", "an array", forged);
  await writeFile(log, await run(native.rewriteLog(toJson(forged))));
}
