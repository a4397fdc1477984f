// Who pays a tab, and how much of their money counts towards its ceiling.

import { MOST_ROWS, readRows } from "../api.js";
import { accountLink } from "../links.js";
import { href } from "../routes.js";
import { h } from "../shared/dom.js";
import { dollars } from "../shared/format.js";
import { card, empty, meter, small, table } from "../shared/parts.js";
import { micro, percent, usd } from "../values.js";
import { REASONS } from "../words.js";
import { fundingGraph, weightTone } from "./funding.js";
import { ROWS_A_PAGE, pager } from "./paging.js";

/** @import { Counterparty } from "../api.js" */

/** @param {Counterparty} payer */
const reasonsOf = ({ reasons }) =>
  h("ul.reasons", null, reasons.map((reason) => {
    const [factor, meaning] = REASONS[reason];
    return h("li", { title: reason }, h("span", { class: factor ? "soft" : "bad toned" }, `× ${factor / 10_000}`), meaning);
  }));

/** @type {import("./tab.js").View} */
export async function counterpartiesView({ tab }, health, route) {
  const [{ rows, more }, funding] = await Promise.all([
    readRows(tab, "counterparties", { limit: ROWS_A_PAGE, after: route.after }),
    readRows(tab, "funding", { limit: MOST_ROWS, order: "asc" }),
  ]);
  const payers = rows.toSorted((a, b) => Number(micro(b.revenue) - micro(a.revenue)));
  const weights = table(payers, ({ i }) => ({ "data-key": i }), [
    { title: "Payer", cell: ({ counterparty, attested }) => [accountLink(health, counterparty), !attested && small("unattested")] },
    { title: "Revenue", kind: "number", cell: ({ revenue }) => usd(revenue) },
    { title: "Weight", cell: ({ bp }) => h("span.weight", null, h("b", null, percent(bp)), meter([weightTone(bp), bp / 10_000])) },
    { title: "Counts as", kind: "number", cell: ({ revenue, bp }) => h("b", null, dollars((micro(revenue) * BigInt(bp)) / 10_000n)) },
    { title: "Why", kind: "wide", cell: reasonsOf },
  ]);
  const nobody = empty("No payer has been weighed yet",
    "Payers are weighed when the window in which they paid closes. To let the agent earn, give it a priced route.",
    h("a", { href: href({ section: "quickstart" }) }, "How an agent earns"));
  return [
    card("Payers", "Revenue counts for less when it could be the agent's own money", rows.length ? weights : nobody, pager(route, more && rows.at(-1)?.i)),
    card("Who funded whom", "Left to right: a funder, and the accounts that it created", fundingGraph(tab, payers, funding.rows)),
  ];
}
