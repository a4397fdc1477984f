// Servers on loopback that behave as a test needs.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { defer } from "../hedera/test/support/cleanup.mjs";
import { dev, serve } from "../hedera/test/support/tab.mjs";

/** What `tab dev` prints, with `tab serve` as its gateway, since only that asks for the tab's token. No window closes. */
export async function gateway() {
  const local = await dev("--window", "30d", "--no-gateway");
  await serve(local.config, local.gatewayUrl);
  return local;
}

/** Serves a handler, and gives its URL. */
export async function site(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  defer(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Stands before a gateway, and cuts the connection in place of its first `count` replies. The gateway gets every POST. */
export function losingReplies(gatewayUrl, count) {
  let lost = 0;
  return site(async (request, response) => {
    const headers = { authorization: request.headers.authorization };
    const reply = await fetch(gatewayUrl + request.url, { method: "POST", headers, body: await text(request) });
    const body = await reply.text();
    if (lost++ < count) response.destroy();
    else response.writeHead(reply.status).end(body);
  });
}
