// The pay URL from the official OpenAI and Anthropic SDKs, curl and fetch. However a call goes, it costs one payment.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, test } from "node:test";
import { ANSWER, atEnd, curl, eventually, gate, modelSeller, newAddress, startCallers, startChain, startTeam } from "./support.mjs";

const callers = startCallers();
const chain = await startChain();
const team = await startTeam(chain);
const AT_ONCE = { concurrency: true, timeout: 180_000 };
let tabs = 0;

/** A seller with a payee of its own, and a tab that buys from its host alone. */
async function deal(behave, buyer = team) {
  const [payee, tab] = [newAddress(), `tab-${++tabs}`];
  const shop = await modelSeller(chain, { behave, payee: () => payee });
  const { token } = await buyer.json("tabs", "open", tab, "--allowance", "1", "--every", "month", "--allow-host", shop.host);
  return {
    shop,
    call: (ask, { via = buyer.url, heard } = {}) => ask(`${via}/v1/pay/${shop.url}`, token, heard),
    /** One payment was signed, the chain has it, and the tab is charged for it. */
    async assertPaidOnce() {
      assert.deepEqual([new Set(shop.payments).size, await shop.takings()], [1, 3000n]);
      assert.equal((await buyer.read(`/v1/tabs/${tab}`)).available, "0.997000");
    },
  };
}

const codeOf = ({ body }) => JSON.parse(body).error.code;

function eachCaller(name, check, among = callers) {
  describe(name, AT_ONCE, () => {
    for (const caller of among) test(caller.name, () => check(caller));
  });
}

eachCaller("a call is answered", async ({ ask }) => {
  const { shop, call, assertPaidOnce } = await deal();
  const { text, error } = await call(ask);
  assert.deepEqual([text, error, shop.requests.length], [ANSWER, undefined, 2]);
  assert.doesNotMatch(JSON.stringify(shop.requests), /tab_/);
  await assertPaidOnce();
});

eachCaller("the seller sends its second event only once the caller has the first", async ({ ask }) => {
  const first = gate();
  const { call, assertPaidOnce } = await deal(async ({ settle, begin, deliver }) => (await settle(), begin(), await first.opened, deliver()));
  const { text, error } = await call(ask, { heard: first.open });
  assert.deepEqual([await first.opened, text, error], ["Paid ", ANSWER, undefined]);
  await assertPaidOnce();
}, callers.filter(({ stream }) => stream));

test("a pause is what each caller hears of, though it has bought the same before", async () => {
  const buyer = await startTeam(chain);
  const deals = await Promise.all(callers.map(async ({ ask }) => ({ ask, ...(await deal(undefined, buyer)) })));
  for (const { ask, call } of deals) assert.equal((await call(ask)).text, ANSWER);
  await buyer.ok("pause");
  await Promise.all(deals.map(async ({ ask, call, assertPaidOnce }) => {
    assert.equal(codeOf(await call(ask)), "GATEWAY_PAUSED");
    await assertPaidOnce();
  }));
});

for (const status of [500, 429]) {
  eachCaller(`a seller is paid, answers ${status} and asks for a retry`, async ({ ask }) => {
    const { shop, call, assertPaidOnce } = await deal(async ({ settle, response }) => {
      await settle();
      response.writeHead(status, { "x-should-retry": "true" }).end("overloaded");
    });
    const outcome = await call(ask);
    assert.deepEqual([outcome.status, outcome.body, shop.requests.length], [status, "overloaded", 2]);
    await assertPaidOnce();
  });
}

eachCaller("a seller takes the payment, and answers 500 without saying so", async ({ ask }) => {
  const taken = new Set();
  const { call, assertPaidOnce } = await deal(async ({ request, take, response }) => {
    const payment = request.headers["payment-signature"];
    if (!taken.has(payment)) await take();
    taken.add(payment);
    response.writeHead(500).end();
  });
  assert.ok((await call(ask)).error);
  await assertPaidOnce();
}, callers.filter(({ retries }) => retries));

for (const [name, behave, code] of [
  ["answers 402", async ({ settle, challenge }) => (await settle(), challenge()), /^REPLY_LOST$/],
  // The gateway may or may not have seen the chain by then.
  ["drops the connection before its reply", async ({ take, response }) => (await take(), response.destroy()), /^(OUTCOME_UNKNOWN|REPLY_LOST)$/],
]) {
  eachCaller(`a seller is paid, and ${name}`, async ({ ask }) => {
    const { shop, call, assertPaidOnce } = await deal(behave);
    const outcome = await call(ask);
    assert.deepEqual([outcome.status, shop.requests.length], [502, 2]);
    assert.match(codeOf(outcome), code);
    await assertPaidOnce();
  });
}

eachCaller("a seller is paid, and drops the connection in the middle of its reply", async ({ ask, stream }) => {
  const first = gate();
  const { call, assertPaidOnce } = await deal(async ({ settle, begin, response }) => {
    await settle();
    begin();
    if (stream) await first.opened;
    response.socket.end();
  });
  const outcome = await call(ask, { heard: first.open });
  assert.ok(outcome.error, "half a reply looked whole");
  if (stream) assert.equal(outcome.text, "Paid ");
  await assertPaidOnce();
});

eachCaller("a seller answers 429 twice without settling, and then delivers", async ({ ask, retries }) => {
  const { shop, call, assertPaidOnce } = await deal(async ({ count, settle, deliver, response }) =>
    count < 3 ? response.writeHead(429).end() : (await settle(), deliver()));
  if (!retries) assert.deepEqual([(await call(ask)).status, (await call(ask)).status], [429, 429]);
  const { text, error } = await call(ask);
  assert.deepEqual([text, error, shop.payments.length], [ANSWER, undefined, 3]);
  await assertPaidOnce();
});

test("curl --retry, which does not say that it retries, pays once with an Idempotency-Key", async () => {
  const { call, assertPaidOnce } = await deal(async ({ settle, response }) => (await settle(), response.writeHead(500).end("overloaded.")));
  const { status, body } = await call(curl(false, "--retry", "1", "--header", "Idempotency-Key: one"));
  assert.deepEqual([status, body], [500, "overloaded.overloaded."]);
  await assertPaidOnce();
});

/** Holds each new connection until `isUp` resolves, so that no retry is used up while a gateway starts. */
async function waitingRoom(url, isUp) {
  const server = createServer(async (caller) => {
    caller.on("error", () => {});
    await isUp();
    const gateway = connect(new URL(url).port, "127.0.0.1").on("error", () => {}).on("close", () => caller.end());
    caller.on("close", () => gateway.destroy()).pipe(gateway).pipe(caller);
  }).listen(0, "127.0.0.1");
  atEnd(() => server.close());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

test("a gateway is killed while its sellers have their payments, and is restarted", AT_ONCE, async () => {
  const doomed = await startTeam(chain);
  const killed = gate();
  let restart;
  const via = await waitingRoom(doomed.url, () => restart);
  const calls = callers.flatMap((caller) => ["before", "after"].map((settles) => ({ ...caller, settles, arrived: gate(), settled: gate() })));
  const ended = Promise.all(calls.map(async ({ name, ask, retries, settles, arrived, settled }) => {
    const { call, assertPaidOnce } = await deal(async ({ count, settle, deliver }) => {
      if (count > 1) return (await settle(), deliver());
      if (settles === "after") await (arrived.open(), killed.opened);
      await settle();
      arrived.open();
      settled.open();
    }, doomed);
    const outcome = await call(ask, { via });
    assert.ok(outcome.error, name);
    if (retries) assert.deepEqual([name, outcome.status, codeOf(outcome)], [name, 409, "ALREADY_SIGNED"]);
    await Promise.all([restart, settled.opened]);
    await assertPaidOnce();
  }));
  await Promise.race([ended, Promise.all(calls.map(({ arrived }) => arrived.opened))]);
  restart = doomed.gateway.stop("SIGKILL").then(() => (killed.open(), doomed.serve()));
  await ended;
  await assertBooksMatchChain(doomed, calls.length);
});

/** The tabs' charges are the float's payments, and the verifier agrees. */
async function assertBooksMatchChain(buyer, count) {
  const nonces = await chain.nonces(buyer.float);
  assert.deepEqual([nonces.length, await chain.balance(buyer.float)], [count, 100_000_000n - 3000n * BigInt(count)]);
  await chain.finalise();
  await eventually(async () => {
    const charges = (await buyer.books()).filter(({ t }) => t === "debit" || t === "repair");
    assert.deepEqual(charges.map(({ tx }) => tx).toSorted(), nonces.toSorted());
  });
  const { code, violations, counts } = await buyer.verify(undefined, "--float", buyer.float);
  assert.deepEqual([code, violations, counts.transfers], [0, [], count]);
}

test("after all that, the chain has one payment for each call, and so have the books", async () => {
  await assertBooksMatchChain(team, (await team.books()).filter(({ t }) => t === "register").length - 1);
});
