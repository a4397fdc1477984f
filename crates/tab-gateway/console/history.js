// A tab's balance and ceiling over time. The balance is traced back from the present, so old rows are never read.

import { MOST_ROWS, readCeiling, readRows } from "./api.js";
import { micro, millis } from "./values.js";

/** @import { Point } from "./shared/chart.js" */

/** @type {(tab: import("./api.js").Tab) => Promise<{ balance: Point[], ceiling: Point[], whole: boolean }>} */
export async function readHistory(tab) {
  // Rows that were booked after the balance was read are not in it.
  const query = { after: tab.i + 1, limit: MOST_ROWS };
  const [entries, settlements, { history }] = await Promise.all([
    readRows(tab.tab, "entries", query),
    readRows(tab.tab, "settlements", query),
    readCeiling(tab.tab),
  ]);
  const cuts = [entries, settlements].flatMap(({ rows, more }) => (more && rows.at(-1)) || []);
  const [oldest] = cuts.toSorted((a, b) => b.i - a.i);
  const moves = [
    ...entries.rows.filter(({ kind }) => kind !== "hold").map(({ i, ts, amount }) => ({ i, ts, by: micro(amount) })),
    ...settlements.rows.map(({ i, ts, interest, absorbed, paid }) => ({ i, ts, by: micro(interest) + micro(absorbed) - micro(paid) })),
  ].filter(({ i, by }) => by && i >= (oldest?.i ?? 0));

  let value = micro(tab.balance);
  const balance = moves.toSorted((a, b) => b.i - a.i).map(({ ts, by }) => {
    const point = { at: millis(ts), value };
    value -= by;
    return point;
  });
  const ceilings = history.map(({ ts, ceiling }) => ({ at: millis(ts), value: micro(ceiling) }));
  const start = oldest ? millis(oldest.ts) : Math.min(ceilings[0]?.at ?? Infinity, balance.at(-1)?.at ?? Infinity);
  const standing = ceilings.findLast(({ at }) => at <= start);
  return {
    balance: [{ at: start, value }, ...balance.toReversed()],
    ceiling: [...(standing ? [{ ...standing, at: start }] : []), ...ceilings.filter(({ at }) => at > start)],
    whole: !oldest,
  };
}
