// The purchase log and the reports, against what the sellers were sent, the books and the chain.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { parseUnits, toEventSelector } from "viem";
import { decode, eventually, folder, listen, newPostgres, offerOn, startChain, startTeam, tab } from "./support.mjs";

const chain = await startChain();
const STORES = { SQLite: () => "gateway.db", PostgreSQL: newPostgres };
const FUNDS = 100_000_000n;
const DAY = 86_400_000;

const micro = (amount) => parseUnits(amount, 6);
const sum = (amounts) => amounts.reduce((all, one) => all + one, 0n);
const dayOf = (ms) => new Date(ms).toISOString().slice(0, 10);
const base64 = (value) => Buffer.from(JSON.stringify(value)).toString("base64");
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).toSorted();
/** Given to each report, so that a run may cross the end of a month. */
const FIRST_DAY = dayOf(Date.now());

/** The rows of a CSV file, as objects. */
function readCsv(text) {
  const [heading, ...rows] = [...text.matchAll(/("(?:[^"]|"")*"|[^",\n]*)([,\n])/gy)].reduce(
    (lines, [, cell, end]) => (lines.at(-1).push(cell.replace(/^"(.*)"$/s, "$1").replaceAll('""', '"')), end === "\n" ? [...lines, []] : lines),
    [[]],
  );
  assert.deepEqual([rows.pop(), rows.filter((row) => row.length !== heading.length)], [[], []], text);
  return rows.map((row) => Object.fromEntries(heading.map((name, n) => [name, row[n]])));
}

/** A seller of `/PRICE/BEHAVIOUR`, which keeps each payment. The price is in millionths. */
async function openShop(more = {}) {
  const deliver = (response, transaction, status = 200) =>
    response.writeHead(status, { "payment-response": base64({ success: true, transaction, network: chain.network }) });
  const behaviours = {
    delivers: async (response, settle) => deliver(response, await settle()).end("goods"),
    fails: async (response, settle) => deliver(response, await settle(), 500).end(),
    "breaks-off": async (response, settle) => deliver(response, await settle()).write("half", () => response.destroy()),
    misquotes: async (response, settle) => (await settle(), deliver(response, `0x${"ab".repeat(32)}`).end("goods")),
    /** These two leave settling to the test. */
    waits: (response) => response.writeHead(503).end(),
    trusts: (response) => response.end("goods"),
    ...more,
  };
  const payments = [];
  const url = await listen(async (request, response) => {
    response.setHeader("connection", "close");
    const { pathname, searchParams } = new URL(request.url, url);
    const [, amount, behaviour] = pathname.split("/");
    const header = request.headers["payment-signature"];
    if (amount === "0") return response.end("free");
    if (!header) {
      const accepts = [{ ...offerOn(chain), amount, maxTimeoutSeconds: Number(searchParams.get("life") ?? 300) }];
      return response.writeHead(402, { "payment-required": base64({ x402Version: 2, accepts }) }).end();
    }
    const { payload } = decode(header);
    const settle = () => chain.settle(payload);
    payments.push({ ...payload.authorization, settle });
    return behaviours[behaviour](response, settle);
  });
  return { url, host: new URL(url).host, payments };
}

async function openTeam(database) {
  const team = await startTeam(chain, { settings: { database, discovery_url: "", "limits.outcome_wait": "1s" } });
  /** Calls the pay URL, and gives the status or "broken". */
  async function buy(url, { tab: handle = "research", model, note, headers, body } = {}) {
    const init = {
      headers: { authorization: `Bearer ${team.tokens[handle]}`, ...(note && { "tab-note": encodeURIComponent(note) }), ...headers },
      ...(model && { method: "POST", body: JSON.stringify({ model, ...body }) }),
    };
    return fetch(`${team.url}/v1/pay/${url}`, init)
      .then(async (reply) => (await reply.text(), reply.status))
      .catch(() => "broken");
  }
  const report = (...flags) => team.json("report", "--since", FIRST_DAY, ...flags);
  const exported = async (...flags) => readCsv(await team.ok("export", "purchases", ...flags));
  /** Runs a command away from the operator's folder, with only these variables. */
  const away = (env, ...args) => tab(args, { cwd: folder(), env: { TAB_GATEWAY_URL: team.url, ...env } });
  return Object.assign(team, { buy, report, exported, away });
}

/** The statement has these lines, and no others, as JSON and as text. Its closing balance is the chain's. */
async function assertStatement(team, lines) {
  const closing = await chain.balance(team.float);
  const expected = { opening: FUNDS, topUps: 0n, earned: 0n, spent: 0n, unresolved: 0n, paidOut: 0n, lost: 0n, withdrawn: 0n, closing, ...lines };
  const { floats, total, problems } = await team.report();
  assert.deepEqual([floats.length, problems], [1, undefined]);
  const { network, float, ...amounts } = floats[0];
  assert.deepEqual(Object.fromEntries(Object.entries(amounts).map(([line, amount]) => [line, micro(amount)])), expected);
  assert.deepEqual([network, float, micro(total.spent)], [chain.network, team.float.toLowerCase(), expected.spent]);

  const text = (await team.ok("report", "--since", FIRST_DAY)).split(`The float ${float}`)[1];
  const printed = [...text.matchAll(/^(\S.*?) +(-?\d+\.\d{6})$/gm)].map(([, label, amount]) => [label, micro(amount)]);
  const { opening, topUps, spent, unresolved, lost, withdrawn } = expected;
  const steps = { "Opening balance": opening, "Top-ups": topUps, Spent: -spent, Unresolved: -unresolved, Lost: -lost, Withdrawn: -withdrawn };
  assert.deepEqual(printed, [...Object.entries(steps), ["Closing balance", sum(Object.values(steps))]]);
}

/** What the books charge the tabs. */
async function charged(team) {
  const rows = (await team.books()).filter(({ t }) => t === "debit" || t === "repair");
  return -sum(rows.map(({ amt }) => micro(amt)));
}

/** The hash of each payment that the float has made, by its nonce. */
async function hashesOnChain(team) {
  const topics = [toEventSelector("AuthorizationUsed(address,bytes32)"), `0x${team.float.slice(2).padStart(64, "0")}`];
  const logs = await chain.rpc("eth_getLogs", { address: chain.token, fromBlock: "0x0", topics });
  return Object.fromEntries(logs.map((log) => [log.topics[2], log.transactionHash]));
}

/** What a report should say of some purchases. */
function figures(purchases) {
  const count = (isCounted) => purchases.filter(isCounted).length;
  const spent = sum(purchases.map((purchase) => purchase.spent));
  return {
    calls: count(({ outcome }) => outcome === "paid"),
    spent: `${spent / 1_000_000n}.${String(spent % 1_000_000n).padStart(6, "0")}`,
    failed: count(({ failed }) => failed),
    refused: count(({ outcome }) => outcome === "refused"),
  };
}

function rowsBy(purchases, by) {
  const counted = purchases.filter(({ outcome }) => outcome === "paid" || outcome === "refused");
  const keyOf = (purchase) => JSON.stringify(by.map((name) => [name, purchase[name]]));
  return [...new Set(counted.map(keyOf))].map((key) => ({ ...Object.fromEntries(JSON.parse(key)), ...figures(counted.filter((one) => keyOf(one) === key)) }));
}

/** A run in which all goes wrong that can. It gives what the test itself knows of each purchase, oldest first. */
async function eventfulRun(database) {
  const team = await openTeam(database);
  const kill = () => team.gateway.stop("SIGKILL");
  const [models, feeds] = [await openShop({ kills: async (response, settle) => (await settle(), await kill(), response.destroy()) }), await openShop()];
  team.tokens.writer = (await team.json("tabs", "open", "writer", "--allowance", "2", "--every", "month", "--allow-host", models.host)).token;

  const purchases = [];
  async function buy(shop, route, status, { outcome = "paid", failed = false, tab: handle = "research", model = "", note = "", rule = "", headers } = {}) {
    const day = dayOf(Date.now());
    assert.equal(await team.buy(shop.url + route, { tab: handle, model, note, headers }), status, route);
    const path = route.split("?")[0];
    const spent = outcome === "paid" ? BigInt(path.split("/")[1]) : 0n;
    const nonce = outcome === "refused" ? "" : shop.payments.at(-1).nonce;
    purchases.push({ tab: handle, seller: shop.host, model, note, day, path, outcome, spent, failed, rule, nonce });
  }
  const [writer, refused] = [{ tab: "writer", model: "large" }, (rule) => ({ outcome: "refused", rule })];

  await buy(models, "/70001/waits?life=15", 503, { ...writer, outcome: "unpaid" });
  const lapses = Number(models.payments[0].validBefore) + 10;
  await buy(models, "/1/delivers", 200, { model: "small", note: "triage" });
  await buy(models, "/333333/delivers", 200, { ...writer, note: "draft" });
  await buy(models, "/20011/delivers", 200, { ...writer, note: "triage" });
  await buy(feeds, "/3007/delivers", 200, { note: "triage" });
  await buy(feeds, "/4099/misquotes", 200);
  assert.equal(await team.buy(`${feeds.url}/0/delivers`), 200);
  await chain.mint(team.float, 7_000_003n);
  await buy(models, "/50021/fails", 500, { ...writer, note: "draft", failed: true });
  await buy(feeds, "/601/breaks-off", "broken", { failed: true });
  await buy(models, "/1000001/delivers", 402, { model: "large", ...refused("PER_CALL_CAP") });
  await buy(feeds, "/5/delivers", 402, { ...writer, note: "draft", ...refused("SELLER_NOT_ALLOWLISTED") });
  await buy(feeds, "/900/delivers", 402, { headers: { "tab-max": "0.0001" }, ...refused("PER_CALL_CAP") });
  await chain.giveGas(team.float);
  await team.ok("withdraw", "5.000011", chain.buyer);

  await buy(models, "/80021/kills", "broken", { ...writer, note: "draft", failed: true });
  await chain.mint(team.float, 13n);
  await team.serve();
  await chain.transfer(team.key, chain.buyer, 2_000_029n);
  await buy(models, "/97/delivers", 200, { model: "small" });

  await eventually(async () => assert.ok((await chain.time()) > lapses));
  await chain.finalise();
  await eventually(async () => assert.deepEqual(await team.exported("--outcome", "pending"), []));
  return { team, purchases, models, feeds };
}

async function testRun(t, database) {
  const { team, purchases, models, feeds } = await eventfulRun(database);
  const spent = micro(figures(purchases).spent);
  const moved = { topUps: 7_000_016n, spent, lost: 2_000_029n, withdrawn: 5_000_011n };
  const of = (handle) => purchases.filter((purchase) => purchase.tab === handle);

  await t.test("the statement equals the books and the chain", async () => {
    await assertStatement(team, moved);
    assert.equal(await charged(team), spent);
  });

  await t.test("the export has each purchase, and the chain's hash for it", () =>
    eventually(async () => {
      const hashes = await hashesOnChain(team);
      const rows = await team.exported();
      const read = (row) => [row.tab, row.host, row.path, row.model, row.note, row.outcome, micro(row.spent), row.failed, row.rule, row.transactionId, row.transactionHash];
      const known = (one) => [one.tab, one.seller, one.path, one.model, one.note, one.outcome, one.spent, `${one.failed}`, one.rule, one.nonce, hashes[one.nonce] ?? ""];
      assert.deepEqual(rows.map(read), [...of("research"), ...of("writer")].map(known));
      assert.deepEqual(rows.filter(({ outcome }) => outcome === "paid").map(({ transactionId }) => transactionId).toSorted(), Object.keys(hashes).toSorted());
    }),
  );

  await t.test("each way to sum has the same rows as JSON, CSV and text", async () => {
    for (const words of ["tab", "seller", "model", "note", "day", "seller,model", "day,note,tab", "tab,seller,model,note,day"]) {
      const [by, flags] = [words.split(","), ["report", "--since", FIRST_DAY, "--by", words]];
      const [{ rows, total }, csv, text] = [await team.json(...flags), await team.ok(...flags, "--csv"), await team.ok(...flags)];
      const columns = [...by, "calls", "spent", "failed", "refused"];
      const cells = (row) => columns.map((name) => String(row[name]));
      assert.deepEqual([sorted(rows.map(cells)), total], [sorted(rowsBy(purchases, by).map(cells)), figures(purchases)], words);
      assert.deepEqual(readCsv(csv).map(cells), rows.map(cells), words);
      const table = text.split("\n\n")[1].split("\n").map((line) => line.split(/ +/));
      const body = rows.map((row) => cells(row).map((cell) => cell || "-"));
      assert.deepEqual(table, [columns.map((name) => name.toUpperCase()), ...body, ["Total", ...Object.values(total).map(String)]], words);
    }
    const amounts = (await team.report("--by", "model", "--by", "note")).rows.map((row) => Number(row.spent));
    assert.deepEqual([amounts.length, amounts], [rowsBy(purchases, ["model", "note"]).length, amounts.toSorted((a, b) => b - a)]);
  });

  await t.test("other days have no purchases, and their balances join up", async () => {
    const [before, after] = [dayOf(Date.parse(FIRST_DAY) - DAY), dayOf(Date.now() + 2 * DAY)];
    for (const [flags, balance] of [[["--until", before], FUNDS], [["--since", after], await chain.balance(team.float)]]) {
      const { rows, total, floats } = await team.json("report", ...flags);
      const lines = Object.entries(floats[0]).filter(([, amount]) => /^-?\d+\.\d+$/.test(amount) && Number(amount) !== 0);
      assert.deepEqual([rows, total], [[], figures([])]);
      assert.deepEqual(lines.map(([line, amount]) => [line, micro(amount)]), [["opening", balance], ["closing", balance]]);
      assert.deepEqual(await team.exported(...flags), []);
    }
    const months = await team.json("report", "--since", before.slice(0, 7), "--until", after.slice(0, 7));
    assert.deepEqual([months.total, months.floats], [figures(purchases), (await team.report()).floats]);
    const { since, until, total } = await team.json("report");
    assert.deepEqual([since, total], [`${until.slice(0, 7)}-01`, figures(purchases.filter(({ day }) => day >= since))]);
  });

  await t.test("filters and pages", async () => {
    const paths = (rows) => rows.map(({ path }) => path);
    for (const filter of [
      { seller: feeds.host }, { model: "small" }, { note: "triage" }, { note: "tri" }, { note: "%" }, { outcome: "refused" }, { outcome: "unpaid" },
      { seller: models.host, note: "draft", outcome: "paid" },
    ]) {
      const flags = Object.entries(filter).flatMap(([name, value]) => [`--${name}`, value]);
      const matching = (handle) => of(handle).filter((purchase) => Object.entries(filter).every(([name, value]) => purchase[name] === value));
      assert.deepEqual(paths(await team.exported(...flags)), paths([...matching("research"), ...matching("writer")]), flags.join(" "));
      assert.deepEqual(paths(await team.json("purchases", "writer", ...flags)), paths(matching("writer")).toReversed(), flags.join(" "));
    }
    for (const [flags, expected] of [[[], of("research").toReversed()], [["--order", "asc", "--outcome", "paid"], of("research").filter((one) => one.spent)]]) {
      const pages = [];
      for (let after = []; after; ) {
        const { out, err } = await team.run("purchases", "research", "-n", "2", "--json", ...flags, ...after);
        pages.push(JSON.parse(out));
        after = /--after \d+/.exec(err)?.[0].split(" ");
      }
      assert.deepEqual([pages[0].length, paths(pages.flat())], [2, paths(expected)]);
    }
  });

  await t.test("an operator is told why they see less than all", async () => {
    const token = team.file("admin.token").trim();
    const narrowed = { TAB_ADMIN_TOKEN: `\uFEFF${token}\r`, TAB_ACCOUNT_ID: "writer" };
    for (const command of [["purchases"], ["export", "purchases"]]) {
      assert.match((await team.away(narrowed, ...command)).err, /only the tab that TAB_ACCOUNT_ID names.*--all/);
      assert.deepEqual(await team.away(narrowed, ...command, "--all"), await team.run(...command));
    }
    for (const command of ["tabs", "pause"]) {
      assert.match((await team.away({ TAB_ADMIN_TOKEN: "another-gateways-token" }, command)).err, /TAB_ADMIN_TOKEN.*token that was sent is not that/);
      assert.doesNotMatch((await team.away({}, command)).err, /that was sent/);
    }
    const { code, err } = await team.shell(`chmod 644 admin.token; TAB_TOKEN=${team.tokens.writer} tab report && chmod 600 admin.token`);
    assert.equal(code, 0, err);
    assert.match(err, /without the admin token.*chmod 600 admin\.token/);
  });

  await t.test("a tab's token reads that tab, and nothing else", async () => {
    const own = { TAB_TOKEN: team.tokens.writer, TAB_ACCOUNT_ID: "writer" };
    const report = await team.report("--tab", "writer");
    assert.deepEqual([report.rows, report.total, report.floats], [rowsBy(of("writer"), ["tab"]), figures(of("writer")), []]);
    for (const env of [own, { TAB_TOKEN: own.TAB_TOKEN }]) {
      assert.deepEqual(JSON.parse((await team.away(env, "report", "--since", FIRST_DAY, "--json")).out), report);
    }
    assert.equal((await team.away(own, "export", "purchases")).out, await team.ok("export", "purchases", "--tab", "writer"));
    assert.equal((await team.away(own, "purchases")).out, await team.ok("purchases", "writer"));
    for (const command of ["purchases", "report"]) {
      assert.match((await team.away({ TAB_TOKEN: own.TAB_TOKEN }, command)).err, /only what TAB_TOKEN can see/);
      assert.equal((await team.run(command)).err, "");
    }
    const whose = (await team.json("purchases")).map(({ tab }) => tab).toSorted();
    assert.deepEqual(whose, ["research", "writer"].flatMap((tab) => of(tab).map(() => tab)));

    for (const args of [["report", "--tab", "research"], ["purchases", "research"], ["export", "purchases", "--tab", "research"], ["export", "purchases", "--all"]]) {
      const { code, out, err } = await team.away(own, ...args);
      assert.deepEqual([code, out], [1, ""], args.join(" "));
      assert.match(err, /UNAUTHORIZED/);
    }
    for (const [route, ...others] of [["/v1/report"], ["/v1/report?tab=research", own.TAB_TOKEN], ["/v1/tabs/research/purchases", own.TAB_TOKEN]]) {
      for (const token of [undefined, `tab_${"0".repeat(64)}`, ...others]) {
        assert.equal((await fetch(team.url + route, { headers: token && { authorization: `Bearer ${token}` } })).status, 401, route);
      }
    }
  });

  await t.test("the books verify with vouched holds, and name no host, model or note", async () => {
    await team.ok("lost", "book", "--all");
    await assertStatement(team, moved);
    const { code, out, err } = await team.shell(`tab export books | tab verify --books - --evm-rpc ${chain.rpcUrl} --accept-lost`);
    assert.equal(code, 0, out + err);
    const vouched = (await team.books()).filter((line) => line.vouched).map((line) => `${line.t} ${line.vouched}`);
    assert.deepEqual(vouched, of("writer").filter(({ nonce }) => nonce).map(() => "hold host"));
    assert.doesNotMatch(await team.ok("export", "books"), /127\.0\.0\.1|delivers|large|small|triage|draft/);
  });
}

async function testDoubt(database) {
  const [team, shop] = [await openTeam(database), await openShop()];
  const log = async () => (await team.exported()).map(({ outcome, spent, failed }) => `${outcome} ${spent} ${failed}`);

  // Signed, and neither booked nor taken.
  assert.equal(await team.buy(`${shop.url}/1009/waits`), 503);
  assert.deepEqual(await log(), ["pending 0.000000 false"]);
  await assertStatement(team, {});

  // Booked, and not taken.
  assert.equal(await team.buy(`${shop.url}/20023/trusts`), 200);
  await assertStatement(team, { spent: 20_023n, unresolved: -20_023n });

  // Both are taken late.
  await Promise.all(shop.payments.map(({ settle }) => settle()));
  await eventually(() => assertStatement(team, { spent: 21_032n }));

  // Booked, and never taken, so the charge is reversed.
  assert.equal(await team.buy(`${shop.url}/300007/trusts?life=15`), 200);
  assert.equal(await charged(team), 321_039n);
  const forgotten = shop.payments.at(-1);
  await eventually(async () => assert.ok((await chain.time()) > Number(forgotten.validBefore) + 10));
  await chain.finalise();
  await eventually(() => assertStatement(team, { spent: 21_032n }));
  assert.deepEqual(await log(), ["paid 0.001009 true", "paid 0.020023 false", "unpaid 0.000000 false"]);
  assert.deepEqual([(await team.report()).total, await charged(team)], [{ calls: 2, spent: "0.021032", failed: 1, refused: 0 }, 21_032n]);
}

async function testRestore(database) {
  const [team, shop] = [await openTeam(database), await openShop()];
  assert.equal(await team.buy(`${shop.url}/1013/delivers`, { note: "kept" }), 200);
  assert.equal(await team.buy(`${shop.url}/211/waits`, { note: "in doubt" }), 503);
  await chain.mint(team.float, 3_000_017n);
  await chain.giveGas(team.float);
  const restore = (await team.ok("backup", "copy")).trimEnd().split("\n").at(-1);

  await shop.payments[1].settle();
  assert.equal(await team.buy(`${shop.url}/40009/delivers`, { note: "forgotten" }), 200);
  await chain.mint(team.float, 500_009n);
  await team.ok("withdraw", "1.000003", chain.buyer);
  await team.gateway.stop("SIGKILL");
  const empty = database === "gateway.db" ? database : await newPostgres();
  const { code, err } = await team.shell(restore.replace("URL_OF_AN_EMPTY_DATABASE", empty));
  assert.equal(code, 0, err);
  team.configure({ database: empty });
  await team.serve();

  const lines = { topUps: 3_500_026n, spent: 1224n, lost: 40_009n, withdrawn: 1_000_003n };
  await eventually(() => assertStatement(team, lines));
  await team.ok("lost", "book", "--all");
  assert.equal(await team.buy(`${shop.url}/7/delivers`, { note: "later" }), 200);
  await chain.finalise();
  await assertStatement(team, { ...lines, spent: 1231n });
  assert.deepEqual((await team.exported()).map(({ note, spent }) => `${note} ${spent}`), ["kept 0.001013", "in doubt 0.000211", "later 0.000007"]);
  assert.equal(await charged(team), 1231n);
}

/** What a caller sends, and its cell in a CSV file. */
const LABELS = [
  ["=cmd()", "'=cmd()"],
  ["+1+1", "'+1+1"],
  ["-2+3", "'-2+3"],
  ["@SUM(A1)", "'@SUM(A1)"],
  ['x",=cmd(),"', 'x",=cmd(),"'],
  ["\x1b[2J\x1b]0;title\x07red", String.raw`\u{1b}[2J\u{1b}]0;title\u{7}red`],
  ["a\x9b31m\x7f\u202eb", String.raw`a\u{9b}31m\u{7f}\u{202e}b`],
  ["a\0b", "a\ufffdb"],
  ["a\r\nTotal\t9", "a\\r\nTotal\t9"],
  ["'); DROP TABLE purchases; --", "'); DROP TABLE purchases; --"],
  ["café 調査 🧾 100%", "café 調査 🧾 100%"],
];

async function testText(database) {
  const [team, shop] = [await openTeam(database), await openShop()];
  for (const [n, [label]] of LABELS.entries()) {
    const url = `${shop.url}/${100 - n}/delivers`;
    if (n % 2) assert.equal(await team.buy(url, { model: label, note: label }), 200);
    else assert.equal((await team.spend(url, { body: { model: label }, note: label })).status, 200);
  }
  const pairs = (rows) => rows.map(({ model, note }) => [model, note]);
  const [kept, cells] = [LABELS.map(([label]) => label.replace("\0", "\ufffd")), LABELS.map(([, cell]) => [cell, cell])];
  const [report, list] = [["report", "--since", FIRST_DAY, "--by", "model,note"], ["purchases", "research", "--order", "asc"]];
  const commands = [report, list, [...report, "--json"], [...list, "--json"], [...report, "--csv"], ["export", "purchases"], ["export", "purchases", "--format", "ndjson"]];
  const outputs = await Promise.all(commands.map((args) => team.ok(...args)));
  const [reportText, listText, reportJson, listJson, reportCsv, listCsv, ndjson] = outputs;

  for (const output of outputs) assert.doesNotMatch(output, /(?![\n\t])[\p{Cc}\u202e]/u);
  for (const rows of [JSON.parse(reportJson).rows, JSON.parse(listJson), ndjson.trimEnd().split("\n").map((line) => JSON.parse(line))]) {
    assert.deepEqual(pairs(rows), kept.map((label) => [label, label]));
  }
  for (const csv of [reportCsv, listCsv]) assert.deepEqual(pairs(readCsv(csv)), cells);
  // A line break makes no line of its own.
  assert.deepEqual([reportText.split("\n\n")[1].split("\n").length, listText.trimEnd().split("\n").length], [LABELS.length + 2, LABELS.length + 1]);
  for (const text of [reportText, listText]) assert.ok(text.includes(kept.at(-1)) && text.includes(" =cmd()"), text);
  for (const label of kept) assert.deepEqual(pairs(await team.json(...list, `--note=${label}`, `--model=${label}`)), [[label, label]]);

  assert.equal(await team.buy(`${shop.url}/1/delivers`, { note: "é".repeat(201) }), 400);
  assert.equal(await team.buy(`${shop.url}/1/delivers`, { note: "é".repeat(200), model: "m".repeat(5000) }), 200);
  assert.deepEqual(pairs(await team.json("purchases", "research", "-n", "1")), [["m".repeat(200), "é".repeat(200)]]);

  // Neither a payment, a failure nor a refusal keeps the query, a header or the body.
  const secrets = { model: "looked-for", headers: { "x-extra": "s3cret-header" }, body: { prompt: "s3cret-body" } };
  for (const [route, status] of [["2/delivers", 200], ["3/fails", 500], ["4/waits", 503], ["2000000/delivers", 402]]) {
    assert.equal(await team.buy(`${shop.url}/${route}?key=s3cret-query`, secrets), status);
  }
  await team.ok("backup", "copy");
  assert.match(team.file("copy"), /looked-for/);
  for (const text of [team.file("copy"), team.gateway.log(), await team.ok("export", "purchases", "--format", "ndjson")]) {
    assert.deepEqual(text.match(new RegExp(`s3cret-\\w+|${Buffer.from("s3cret").toString("hex")}`, "g")), null);
  }
}

describe("purchases", { concurrency: true }, () => {
  for (const [store, database] of Object.entries(STORES)) {
    test(`a run with refusals, failures and a crash adds up on ${store}`, async (t) => testRun(t, await database()));
    test(`the statement is right while payments are in doubt on ${store}`, async () => testDoubt(await database()));
    test(`the statement is right after a restore on ${store}`, async () => testRestore(await database()));
    test(`notes and models stay text, and no more is kept, on ${store}`, async () => testText(await database()));
  }

  test("a wrong flag says what would be right", async () => {
    const team = await openTeam("gateway.db");
    for (const [line, advice] of [
      ["report --by price", /tab, key, seller, model, note or day/],
      ["report --since yesterday", /like 2027-01 or 2027-01-31/],
      ["report --since 2027-02 --until 2027-01", /since is after until/],
      ["report --tab nobody", /there is no tab nobody/],
      ["purchases research --until 2027-02-30", /until is a month or a day/],
      ["purchases research --outcome lost", /paid.*pending.*unpaid.*refused/],
      ["export entries --note triage", /only `tab export purchases` can be filtered/],
    ]) {
      const { code, out, err } = await team.run(...line.split(" "));
      assert.deepEqual([code !== 0, out], [true, ""], line);
      assert.match(err, advice);
    }
  });
});
