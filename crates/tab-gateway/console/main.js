// Reads what the address names, shows it, and reads it again when the gateway books something.

import { Barred, Declined, Unanswered, readHealth } from "./api.js";
import { sentence } from "./forms/trouble.js";
import { MOST_COUNTED, showFrame } from "./frame.js";
import { IDLE_READ_MS, listen, paced } from "./live.js";
import { load, nothing } from "./pages.js";
import { parseRoute } from "./routes.js";
import { may, session } from "./session.js";
import { byId, patch } from "./shared/dom.js";
import { readApprovals, whoHas } from "./team.js";
import { tick } from "./values.js";
import { expire, signInPage } from "./views/signin.js";

/** @import { Route } from "./routes.js" */
/** @typedef {import("./pages.js").Page} Page */

/** Sections whose pages no message changes. */
const STILL = new Set(["quickstart", "api", "signin", "operators"]);

const main = byId("page");
/** @type {import("./frame.js").Contact} */
const contact = {};
let route = parseRoute(location.hash);
/** The route that the page shows, and the number of the latest read to have ended, well or not. */
const shown = { route: /** @type {Route | undefined} */ (undefined), read: 0 };
let reads = 0;

/** Takes the reader to a new page's start, or to its anchor. @type {(from: Route | undefined, to: Route) => void} */
function arrive(from, to) {
  // A filter shows what the address says, after Back too.
  for (const form of main.querySelectorAll("form")) form.reset();
  const anchored = to.anchor && document.getElementById(to.anchor.toUpperCase());
  if (anchored) {
    anchored.closest("details")?.setAttribute("open", "");
    anchored.focus({ preventScroll: true });
    (anchored.closest("details") ?? anchored).scrollIntoView();
  } else if (from) {
    const isFiltered = from.section === to.section && from.tab === to.tab && from.view === to.view && from.after === to.after;
    const hasFocus = main.contains(document.activeElement);
    if (!isFiltered || !hasFocus) scrollTo(0, 0);
    if (!hasFocus) main.focus({ preventScroll: true });
  }
}

/** How many approvals wait for an operator. It fails for any token that has stopped working, which a public page would not. */
async function readWaiting() {
  if (may("read")) return (await readApprovals({ state: "waiting", limit: MOST_COUNTED + 1 })).body.length;
  if (session) await whoHas();
  return 0;
}

/** The page for a route, if there is one to show, and what its reading says of the gateway. @type {(asked: Route) => Promise<{ page?: Page, news: typeof contact }>} */
async function read(asked) {
  const reader = session;
  /** @type {typeof contact} */
  const news = { failure: undefined };
  try {
    const health = (news.health = await readHealth());
    const [waiting, page] = await Promise.allSettled([readWaiting(), load(asked, health)]);
    if (waiting.status === "fulfilled") news.waiting = waiting.value;
    else if (waiting.reason instanceof Barred) return (reader === session && expire(), { news });
    if (page.status === "rejected") throw page.reason;
    return { page: page.value, news: { ...news, readAt: Date.now() } };
  } catch (error) {
    if (error instanceof Barred && news.health) return { page: signInPage(asked, news.health), news };
    if (error instanceof Declined) return { page: nothing("Nothing to show", sentence(error.message)), news };
    if (!(error instanceof Unanswered)) reportError(error);
    news.failure = error instanceof Unanswered ? error : new Unanswered();
    // Figures that were read stay up, under a warning.
    return { page: shown.route === asked ? undefined : nothing("No answer", "This page fills in as soon as the gateway answers."), news };
  }
}

async function refresh() {
  const [asked, number] = [route, ++reads];
  const { page, news } = await read(asked);
  if (asked !== route || number < shown.read) return;
  shown.read = number;
  Object.assign(contact, news, page && { signingIn: page.asksToken });
  showFrame(route, contact);
  main.removeAttribute("aria-busy");
  if (!page) return;
  document.title = `${page.title} · Tab`;
  const hadFocus = main.contains(document.activeElement);
  patch(main, page.content);
  if (shown.route !== asked) arrive(shown.route, asked);
  // A button that has done its work is gone, and the keyboard would start again from the top.
  else if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
  shown.route = asked;
}

const refreshSoon = paced(refresh);

addEventListener("hashchange", () => {
  route = parseRoute(location.hash);
  main.setAttribute("aria-busy", "true");
  refresh();
});
// Nothing that one token read stays up under another, even if the gateway does not answer.
addEventListener("session", () => {
  route = parseRoute(location.hash);
  Object.assign(contact, { readAt: undefined, waiting: undefined });
  document.title = "Tab";
  patch(main, []);
  showFrame(route, contact);
  refresh();
});
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", () => !document.hidden && refreshSoon());
byId("skip").addEventListener("click", () => main.focus());
listen({
  connection(stream) {
    if (stream === contact.stream) return;
    contact.stream = stream;
    showFrame(route, contact);
    // A read makes up for missed events, and tells a lost stream from a lost gateway.
    if (stream === "open" || stream === "lost") refreshSoon();
  },
  message: (tab) => !STILL.has(route.section) && (route.tab ?? tab) === tab && refreshSoon(),
});
setInterval(() => tick() && !document.hidden && refreshSoon(), 250);
setInterval(() => !document.hidden && refreshSoon(), IDLE_READ_MS);
showFrame(route, contact);
refreshSoon();
