// Commands for the reader to paste into a shell.

import { GATEWAY_URL } from "./api.js";

/** One word of a shell command, whatever it holds. @param {string} text */
export const word = (text) => (/^[\w:/.-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`);

/** @type {(health: import("./api.js").Health, scope?: string) => string} */
export const verifyCommand = ({ mirrorUrl }, scope) =>
  `tab verify${scope ? ` ${scope}` : ""} --gateway ${word(GATEWAY_URL)} \\\n  --mirror ${word(mirrorUrl)}`;

/** @param {string} tab */
export const spendCommand = (tab) => `export TAB_GATEWAY_URL=${word(GATEWAY_URL)} TAB_ACCOUNT_ID=${word(tab)}\ntab spend "$SELLER_URL"`;
