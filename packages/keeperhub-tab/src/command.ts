// The commands are the compiled `keeperhub-tab`, in a process of its own: they read standard input, block, and exit.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";

import { nativeFile, noBinary } from "./platform.js";

/** Starts a command on this process's own streams. */
export function start(args: readonly string[]): ChildProcess {
  return spawn(nativeFile("keeperhub-tab"), args, { stdio: "inherit" });
}

/** A command's exit code. As in a shell, it is 128 plus the number of a signal that ended it. */
export async function exitCode(command: ChildProcess): Promise<number> {
  const ended = once(command, "exit").catch((error: unknown) => {
    throw noBinary(`it does not start (${String(error)})`);
  });
  const [code, signal] = (await ended) as [number | null, NodeJS.Signals];
  return code ?? 128 + constants.signals[signal];
}
