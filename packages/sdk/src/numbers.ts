// Numbers that `JSON.parse` would round.

/** No double needs more digits than this to be written. */
const MOST_DIGITS = 17;

/** The same JSON, with each such number as a string. */
export function quoteLong(json: string): string {
  if (!/[\d.]{16}/.test(json)) return json;
  let inString = false;
  // A pattern for a whole string would overflow the stack on a long one.
  return json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    else if (!inString && isLong(token)) return `"${token}"`;
    return token;
  });
}

function isLong(number: string): boolean {
  if (/^-?\d+$/.test(number)) return !Number.isSafeInteger(Number(number));
  const digits = number.replace(/[eE].*|[-.]/g, "").replace(/^0+/, "");
  return /[1-9]/.test(digits.slice(MOST_DIGITS));
}
