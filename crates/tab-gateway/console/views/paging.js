// Stepping through a list that the gateway serves a page at a time.

import { href } from "../routes.js";
import { h } from "../shared/dom.js";

export const ROWS_A_PAGE = 25;

/**
 * Links to the first page and the next. The browser's Back goes to the one before.
 * @type {(route: import("../routes.js").Route, next: string | number | false | undefined, labels?: [string, string]) => Element | null}
 */
export function pager(route, next, [first, onward] = ["Newest", "Older"]) {
  if (!route.after && !next) return null;
  return h("nav.row.pager", { "aria-label": "Pages" },
    route.after && h("a.button", { "data-key": "first", href: href({ ...route, after: undefined }) }, first),
    next && h("a.button", { "data-key": "next", href: href({ ...route, after: String(next) }) }, onward));
}
