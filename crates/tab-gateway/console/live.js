// Staying current: the gateway's events, and reading again without crowding it.

const RECONNECT_MS = 2000;
const LEAST_REST_MS = 400;
/** After a read, the gateway is left alone for this many times as long as it took. */
const REST_FACTOR = 3;
const LONGEST_REST_MS = 5000;

/**
 * Follows `/v1/events` while the page is visible. A browser has few connections for each host, and a stream takes one.
 * @type {(on: { connection: (open: boolean) => void, message: (tab: string) => void }) => void}
 */
export function listen(on) {
  /** @type {EventSource | undefined} */
  let source;
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    const mine = (source = new EventSource("v1/events"));
    mine.addEventListener("open", () => on.connection(true));
    mine.addEventListener("message", ({ data }) => on.message(JSON.parse(data).tab));
    // Left alone, a browser gives up for good after an error status, such as a proxy's 502.
    mine.addEventListener("error", () => {
      mine.close();
      on.connection(false);
      setTimeout(() => source === mine && connect(), RECONNECT_MS);
    });
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

/**
 * Runs `work` when asked, one run at a time. All that is asked during a run or its rest makes one more run.
 * @type {(work: () => Promise<void>) => () => Promise<void>}
 */
export function paced(work) {
  let [running, wanted] = [false, false];
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      const start = performance.now();
      await work();
      const rest = Math.min(Math.max((performance.now() - start) * REST_FACTOR, LEAST_REST_MS), LONGEST_REST_MS);
      await new Promise((resume) => setTimeout(resume, rest));
    }
    running = false;
  };
}
