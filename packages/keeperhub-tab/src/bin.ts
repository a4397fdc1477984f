#!/usr/bin/env node
import { exitCode, start } from "./command.js";

const args = process.argv.slice(2);

async function main(): Promise<number> {
  const command = start(args);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => command.kill(signal));
  return exitCode(command);
}

function report(error: Error): number {
  console.error(error.message);
  return 1;
}

void main()
  .catch(report)
  .then((code) => {
    // Claude Code lets a call through when its hook fails with any code but 2.
    process.exitCode = code !== 0 && args.includes("hook") ? 2 : code;
  });
