// x402's official packages, put together as their manuals do it, on loopback.

import { once } from "node:events";
import { x402Facilitator } from "@x402/core/facilitator";
import { HTTPFacilitatorClient } from "@x402/core/server";
import { paymentMiddleware, x402ResourceServer } from "@x402/express";
import { wrapFetchWithPayment, x402Client } from "@x402/fetch";
import express from "express";
import { ExactHederaClient } from "../../src/client.mjs";
import { ExactHederaFacilitator } from "../../src/facilitator.mjs";
import { ExactHederaServer } from "../../src/server.mjs";
import { defer } from "./cleanup.mjs";

/** Serves an Express app on a free port, and gives its URL. */
export async function listen(app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A facilitator with a fee payer of its own. `settled` collects each payment that it submits with success. */
export async function startFacilitator(net, ledger, feePayer) {
  const settled = [];
  const facilitator = new x402Facilitator().register(net.network, new ExactHederaFacilitator(ledger.client(feePayer), net.mirrorUrl));
  const app = express()
    .use(express.json())
    .get("/supported", (_, reply) => reply.json(facilitator.getSupported()))
    .post("/verify", async ({ body }, reply) => reply.json(await facilitator.verify(body.paymentPayload, body.paymentRequirements)))
    .post("/settle", async ({ body }, reply) => {
      const result = await facilitator.settle(body.paymentPayload, body.paymentRequirements);
      if (result.success) settled.push({ id: result.transaction, payload: body.paymentPayload.payload });
      reply.json(result);
    });
  return { url: await listen(app), settled };
}

/** A seller of `GET /weather` at 0.01 and `POST /echo` at 0.02. */
export function startSeller(net, facilitatorUrl, payTo) {
  // Without a URL, the facilitator's client would call a public host.
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url: facilitatorUrl })).register(net.network, new ExactHederaServer());
  const costs = (price) => ({ accepts: { scheme: "exact", network: net.network, payTo, price } });
  const app = express()
    .use(paymentMiddleware({ "GET /weather": costs("$0.01"), "POST /echo": costs("$0.02") }, server))
    .get("/weather", ({ query }, reply) => reply.json({ city: query.city, sky: "clear" }))
    .post("/echo", express.json(), (request, reply) => reply.json({ body: request.body, language: request.get("accept-language") }));
  return listen(app);
}

/** The official client, paying from `buyer`. */
export function payingClient(net, buyer) {
  return new x402Client().register(net.network, new ExactHederaClient(buyer, Object.values(net.nodes)));
}

export function payingFetch(net, buyer) {
  return wrapFetchWithPayment(fetch, payingClient(net, buyer));
}
