// The page's state, and what changes it.

import { readAnchors } from "./anchors.js";
import { readLog } from "./chain.js";
import { forge, likelyTarget } from "./forge.js";
import { anchorsRead, anchorsView, tamperView, welcomeView } from "./panels.js";
import { browseTo, recordsView } from "./records.js";
import { sampleLog } from "./sample.js";
import { byId, h, messageOf, patch } from "./shared/dom.js";
import { meter, note, prose } from "./shared/parts.js";
import { spendingView } from "./spending.js";
import { judge, verdictView } from "./verdict.js";

/** @import { Anchor } from "./anchors.js" */
/** @import { Line, Log } from "./chain.js" */
/** @import { Source, Trial } from "./panels.js" */
/** @typedef {{ name: string, log: Log, served: boolean, source?: Source, anchors?: Anchor[], failure?: string }} Opened */

const picker = /** @type {HTMLInputElement} */ (byId("file"));
/** Counts tasks, so that a slow one cannot paint over a later one. */
let tasks = 0;

/** @type {(label: string, done: number) => void} */
const showProgress = (label, done) => patch(byId("notice"), h("div.card", null, label, meter(["good", done])));

/** @type {(label: string, work: (progress: (done: number) => void) => Promise<() => void>) => Promise<void>} */
async function task(label, work) {
  const mine = ++tasks;
  showProgress(label, 0);
  const finish = await work((done) => mine === tasks && showProgress(label, done)).catch((error) => () => {
    patch(byId("notice"), note("bad", "Could not check.", prose(messageOf(error))));
  });
  if (mine !== tasks) return;
  patch(byId("notice"), null);
  finish();
}

/** @type {(file: File, progress: (done: number) => void) => Promise<{ name: string, log: Log }>} */
async function read(file, progress) {
  if (!isSecureContext) throw new Error("Browsers hash only for pages on HTTPS, on localhost or on disk. Save this page and open the file.");
  const log = await readLog(file, progress);
  if (!log.lines.length) throw new Error(`${file.name} holds no records.`);
  return { name: file.name, log };
}

/** What `tab guard ui` serves beside this page. @param {string} name */
async function fetchServed(name) {
  const reply = await fetch(name).catch(() => {
    throw new Error("`tab guard ui` has stopped. Run it again, or open a file.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

/** @type {(progress: (done: number) => void) => ReturnType<typeof read>} */
const readServed = async (progress) =>
  read(new File([await (await fetchServed("decisions.ndjson")).blob()], "decisions.ndjson"), progress);

/** @type {(source: Source) => Promise<Pick<Opened, "source" | "anchors" | "failure">>} */
const consult = (source) =>
  readAnchors(source.place, source.url).then(
    (anchors) => ({ source, anchors, failure: undefined }),
    (error) => ({ source, anchors: undefined, failure: messageOf(error) }),
  );

/** @type {(opened: Opened, source: Source) => Promise<void>} */
const compare = (opened, source) =>
  task("Reading the anchors…", async (progress) => {
    const consulted = await consult(source);
    // A log that is being written is read after its anchors, so that it is at least as long as they say.
    const fresh = opened.served && consulted.anchors ? await readServed(progress) : {};
    return () => present({ ...opened, ...consulted, ...fresh });
  });

/** @type {(opened: Opened, line: number, rehashed: boolean) => Promise<void>} */
const tamper = (opened, line, rehashed) =>
  task("Forging a copy…", async () => {
    const { log: { lines }, anchors } = opened;
    const [forged, pretend] = [await forge(lines, line, rehashed), !anchors?.length];
    const findings = judge(forged, pretend ? [{ head: lines.at(-1)?.record?.hash ?? "", count: lines.length }] : anchors);
    return () => present(opened, { line, rehashed, findings, pretend, lines: forged });
  });

/** @type {(opened: Opened, trial?: Trial & { lines: Line[] }) => void} */
function present(opened, trial) {
  const { name, log, source, anchors, failure } = opened;
  const original = judge(log.lines, anchors);
  const { lines, findings } = trial ?? { lines: log.lines, findings: original };
  const { records, fault } = findings;
  /** @param {import("./records.js").Browsing} browsing */
  const browse = (browsing) => patch(byId("records"), recordsView(lines, fault, browsing, browse));
  const rewind = () => {
    document.forms.namedItem("filters")?.reset();
    browse(browseTo(lines, fault?.line));
  };
  const showFault = () => {
    rewind();
    const row = document.querySelector("tr.broken") ?? byId("records");
    row.scrollIntoView({ block: "center" });
    /** @type {HTMLElement} */ (row).focus();
  };
  const outcome = failure ? note("bad", "Could not read them.", prose(failure)) : anchors && anchorsRead(anchors.length);
  const claimed = records.findLast((record) => record.sink)?.sink;

  patch(byId("report"), [
    trial && note("warn", "This is a forged copy.", "Your file is untouched."),
    verdictView(name, findings, log.torn, showFault),
    spendingView(records),
    h("div.split.even", { "data-key": "controls" },
      anchorsView(source, claimed, outcome, (typed) => compare(opened, typed)),
      !original.fault && tamperView(likelyTarget(log.lines), trial, (line, rehash) => tamper(opened, line, rehash), () => present(opened))),
  ]);
  rewind();
}

function welcome() {
  patch(byId("report"), welcomeView(() => picker.click(), async () => openFile(await sampleLog())));
  patch(byId("records"), null);
}

/** @param {File | undefined} file */
function openFile(file) {
  if (!file) return;
  // The last file's verdict must not stand beside this one's name or error.
  welcome();
  task(`Checking ${file.name}…`, async (progress) => {
    const opened = { ...(await read(file, progress)), served: false };
    return () => {
      present(opened);
      document.querySelector("h1")?.focus();
    };
  });
}

byId("open").onclick = () => picker.click();
picker.onchange = () => {
  openFile(picker.files?.[0]);
  picker.value = "";
};
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  openFile(event.dataTransfer.files[0]);
});

welcome();
if ("served" in document.body.dataset) {
  task("Checking your log…", async (progress) => {
    /** @type {Source | null} */
    const source = await (await fetchServed("anchors.json")).json();
    const opened = { ...(source && (await consult(source))), ...(await readServed(progress)), served: true };
    return () => present(opened);
  });
}
