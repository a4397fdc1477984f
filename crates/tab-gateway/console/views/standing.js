// Where a tab stands, at a glance.

import { fraction } from "../shared/format.js";
import { badge, meter } from "../shared/parts.js";
import { micro } from "../values.js";

/** @import { Tab } from "../api.js" */

/** @param {string} tier */
export const tierName = (tier) => (tier === "Unrated" ? tier : `Tier ${tier}`);

/** @param {Tab} tab */
export function badges({ tier, allowance, frozen, defaulted, starter }) {
  const standing = starter ? badge("plain", "Starter") : badge("good", "Graduated");
  return [
    allowance ? badge("info", "Allowance") : badge(tier === "Unrated" ? "plain" : "info", tierName(tier)),
    frozen && badge("bad", "Frozen"),
    defaulted && badge("bad", "In default"),
    !allowance && !frozen && !defaulted && standing,
  ];
}

/** What is owed, what is held and what is left. @param {Tab} tab */
export function position({ outstanding, holds, available }) {
  const [owed, held, left] = [micro(outstanding), micro(holds), micro(available)];
  const whole = owed + held + left;
  return meter(["warn", fraction(owed, whole)], ["info", fraction(held, whole)], ["good", fraction(left, whole)]);
}
