import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 60_000;

/** Repeats `attempt` until it stops throwing, and gives its result. At the deadline its last error stands. */
export async function eventually(attempt) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}
