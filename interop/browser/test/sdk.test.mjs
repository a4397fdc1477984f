// The SDK in a page on another origin, with no bundler. `npm run build` in packages/sdk comes first.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { cleanUp } from "../../hedera/test/support/cleanup.mjs";
import { gateway, site } from "../../support/site.mjs";
import { launch, visit } from "./support/browser.mjs";

const BUILT = new URL("../../../packages/sdk/dist/esm/", import.meta.url);

after(cleanUp);

test("a page buys, is refused, and reads on from a page of receipts", async (t) => {
  const local = await gateway();
  const origin = await site(async ({ url }, response) => {
    if (!/^\/\w+\.js$/.test(url)) return response.setHeader("content-type", "text/html").end("<title>A page</title>");
    response.setHeader("content-type", "text/javascript").end(await readFile(new URL(`.${url}`, BUILT)));
  });
  const page = await visit(t, await launch(), origin, { hosts: [local.gatewayUrl] });
  const seen = await page.evaluate(async ({ gatewayUrl, sellerUrl, tab, tabToken }) => {
    const { createTab } = await import("/index.js");
    const client = createTab({ baseUrl: gatewayUrl, token: tabToken, fetch });
    const paid = await client.spend({ tab, url: `${sellerUrl}/echo`, body: new Uint8Array([0, 255]) });
    if (paid.outcome !== "paid") return paid;
    const newest = await client.receipts(tab, { order: "desc", limit: 1 });
    const [older] = await client.receipts(tab, newest.next);
    const refused = await client.spend({ tab, url: `${sellerUrl}/feed/100` });
    return [paid.amount, paid.bodyBase64, newest[0].kind, older.kind, refused.rule];
  }, local);
  assert.deepEqual(seen, ["0.001000", "AP8=", "debit", "hold", "PER_CALL_CAP"]);
});
