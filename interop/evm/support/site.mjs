// A site that keeps every request. It can ask a price, and then settles through the official facilitator when a test says so.

import assert from "node:assert/strict";
import { buffer } from "node:stream/consumers";
import { decodePaymentSignatureHeader, encodePaymentRequiredHeader, encodePaymentResponseHeader } from "@x402/core/http";
import { HTTPFacilitatorClient } from "@x402/core/server";
import { listen } from "./processes.mjs";
import { offerOn } from "./sellers.mjs";

/** @typedef {import("./chain.mjs").Chain} Chain */
/** @typedef {{ method: string, url: string, headers: import("node:http").IncomingHttpHeaders, raw: string[], body: Buffer }} Seen */
/**
 * @typedef {object} Sale A request that came with a payment.
 * @property {Seen} request
 * @property {import("node:http").ServerResponse} response
 * @property {any} payload What was signed.
 * @property {number} count How many have come, with this one.
 * @property {() => Promise<void>} take Settles, and does not say so.
 * @property {() => Promise<void>} settle Settles, and says so in the reply's headers.
 * @property {() => void} challenge Answers 402.
 */
/**
 * @typedef {object} Options
 * @property {number | (() => number)} [price] In micro-USDC, or that of each quote.
 * @property {number} [life] The offer's `maxTimeoutSeconds`.
 * @property {() => string} [payee] The address for each quote.
 * @property {{ takes?: number, says?: number, facilitator?: string }} [upto] Makes the price the most. Its amounts are in micro-USDC.
 * @property {{ key: Buffer, cert: Buffer }} [tls]
 * @property {(request: Seen, response: import("node:http").ServerResponse) => unknown} [free] Sees each request first, and may answer it.
 */

/**
 * What this gives has the site's `url` and `host`, all its `requests`, and the nonce of each of those `payments` that came with one.
 * Its `takings` are what its payees hold on the chain.
 * @param {Chain} chain @param {(sale: Sale) => unknown} sell @param {Options} options
 */
export async function site(chain, sell, { price = 3000, life = 120, payee = () => chain.payTo, tls, free, upto } = {}) {
  const facilitator = new HTTPFacilitatorClient({ url: chain.facilitatorUrl });
  /** @type {{ url: string, host: string, requests: Seen[], payments: string[] }} */
  const kept = { url: "", host: "", requests: [], payments: [] };
  /** What each payee was quoted. @type {Map<string, any>} */
  const offers = new Map();

  kept.url = await listen(async (incoming, response) => {
    // Node closes an idle connection after 5 s, which on a busy machine can meet the gateway's next request.
    response.setHeader("connection", "close");
    const { method = "", url = "", headers, rawHeaders: raw } = incoming;
    const request = { method, url, headers, raw, body: await buffer(incoming) };
    kept.requests.push(request);
    await free?.(request, response);
    if (response.headersSent) return;

    function challenge() {
      const metered = upto && { scheme: "upto", extra: { facilitatorAddress: upto.facilitator ?? chain.facilitator } };
      const offer = { ...offerOn(chain), ...metered, amount: String(typeof price === "number" ? price : price()), payTo: payee(), maxTimeoutSeconds: life };
      offers.set(offer.payTo, offer);
      const required = encodePaymentRequiredHeader({ x402Version: 2, resource: { url: kept.url + url }, accepts: [offers.get(offer.payTo)] });
      response.writeHead(402, { "content-type": "application/json", "payment-required": required }).end("{}");
    }
    if (!headers["payment-signature"]) return challenge();

    const payment = decodePaymentSignatureHeader(String(headers["payment-signature"]));
    const payload = /** @type {any} */ (payment.payload);
    const count = kept.payments.push((payload.authorization ?? payload.permit2Authorization).nonce);
    async function settled() {
      const offer = offers.get(payment.accepted.payTo);
      const receipt = await facilitator.settle(payment, { ...offer, amount: String(upto?.takes ?? offer.amount) });
      assert.ok(receipt.success, JSON.stringify(receipt));
      return encodePaymentResponseHeader({ ...receipt, ...(upto?.says !== undefined && { amount: String(upto.says) }) });
    }
    const take = async () => void (await settled());
    const settle = async () => void response.setHeader("payment-response", await settled());
    await sell({ request, response, payload, count, take, settle, challenge });
  }, tls);
  kept.host = new URL(kept.url).host;
  const balances = () => Promise.all([...offers.values()].map(({ payTo }) => chain.balance(payTo)));
  return Object.assign(kept, { takings: async () => (await balances()).reduce((sum, units) => sum + units, 0n) });
}
