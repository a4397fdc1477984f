// `tab doctor`, with each fault really there. tests/gateway/doctor.rs has those of Hedera.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, test } from "node:test";
import { generatePrivateKey } from "viem/accounts";
import { STORES } from "./release/stores.mjs";
import { clockAhead, freePort, House, listen, nodeProxy, post, startChain, Team } from "./support.mjs";

const chain = await startChain();
await chain.mine(300);
const SECRET = "hunter2-hunter2";
/** Root is held to a file's mode only without these capabilities. */
const AS_A_USER = process.getuid() === 0 ? "setpriv --bounding-set=-dac_override,-dac_read_search --inh-caps=-all" : "";

async function newTeam(settings = {}, nodes = [chain.rpcUrl]) {
  const team = new Team(chain);
  await team.init(nodes);
  team.configure(settings);
  await chain.mint(team.float, 10_000_000n);
  return team;
}

const write = (team, name, text) => writeFileSync(join(team.dir, name), text, { mode: 0o600 });
const hash = (file) => createHash("sha256").update(readFileSync(file)).digest("hex");
const files = ({ dir }) => readdirSync(dir).map((name) => `${name} ${name.endsWith("-shm") ? "" : hash(join(dir, name))}`);

/** Asserts that the findings which are neither ok nor information are these, in this order. */
async function finds(team, ...expected) {
  const { code, out, err } = await team.shell(`${AS_A_USER} tab doctor --json`);
  assert.equal(err, "");
  const { ok, findings } = JSON.parse(out);
  const troubles = findings.filter(({ level }) => !["ok", "info"].includes(level));
  assert.equal(troubles.length, expected.length, out);
  for (const [index, { check, level, found, fix }] of troubles.entries()) {
    assert.match(`${check} ${level}: ${found} ${fix}`, expected[index]);
    assert.equal(fix === null, level === "skipped");
  }
  const isSound = troubles.every(({ level }) => level !== "fault");
  assert.deepEqual([code, ok], [isSound ? 0 : 1, isSound]);
  assert.doesNotMatch(out, /hunter|k3y|[0-9a-f]{64}/);
  return findings;
}

/** anvil, with some of its answers changed. `change` gets a call and its answer, and gives the answer to send. */
async function nodeThat(change, { dated = true } = {}) {
  const origin = await listen(async (request, response) => {
    const call = await json(request);
    const answer = await change(call, await (await post(chain.rpcUrl, call)).json());
    response.sendDate = dated;
    if (answer) response.end(JSON.stringify(answer));
  });
  return `${origin}/v2/${SECRET}`;
}

const refusing = (isRefused) => nodeThat((call, answer) => (isRefused(call) ? { error: { code: -32602, message: `not on the plan of ${SECRET}` } } : answer));
const backdating = (tag, seconds, options) =>
  nodeThat(({ params }, answer) => (params[0] === tag ? { result: { ...answer.result, timestamp: `0x${(answer.result.timestamp - seconds).toString(16)}` } } : answer), options);
const rest = (why) => ["keys", "port", "store", "nodes", "clock", "floats"].map((check) => new RegExp(`^${check} skipped: .*${why}`));
const NO_NODE = [/^clock skipped/, /^floats skipped/];

describe("tab doctor", { concurrency: 3 }, () => {
  test("leads a new operator from an empty folder to a payment, and changes nothing on the way", async () => {
    const team = new Team(chain);
    await finds(team, /^config fault: .*gateway\.toml.*`tab init`/, ...rest("config"));
    await team.init();
    const made = files(team);
    await finds(team, new RegExp(`^floats fault: .*Send USDC on Base Sepolia to ${team.float}`));
    assert.match((await team.run("doctor")).out, /^floats +FAULT +the float 0x.*\n +Send USDC[^]*\nFound 1 fault and no warnings\.\n$/m);
    await chain.mint(team.float, 1_000_000n);
    await finds(team, /^floats warning: .*1\.0000 USDC.*low_float/);
    await chain.mint(team.float, 9_000_000n);
    await finds(team);
    assert.deepEqual(files(team), made);

    const permit2 = async () => (await finds(team)).find(({ found }) => found.includes("Permit2"));
    assert.match(Object.values(await permit2()).join(" "), /info .*not approved.*`tab approve-permit2`/);
    await chain.giveGas(team.float);
    await team.ok("approve-permit2");
    assert.equal((await permit2()).level, "ok");

    await team.serve();
    await team.open("research");
    assert.match((await finds(team)).find(({ check }) => check === "port").found, /is running/);
    assert.ok((await team.spend(`${chain.sellerUrl}/cheap`)).paid);
    await team.ok("pause");
    for (const signal of ["SIGKILL", "SIGTERM"]) {
      await finds(team, /^store fault: .*paused.*`tab resume`/);
      await team.gateway.stop(signal);
      const left = files(team);
      await finds(team, /^store fault: .*paused/);
      assert.deepEqual(files(team), left);
      await team.serve();
    }
  });

  test("names a typo's line, repeats no secret, and passes on a start's warnings", async () => {
    const team = await newTeam();
    const clean = team.file("gateway.toml");
    for (const [line, said] of [
      ['databse = "gateway.db"', "line 1: unknown field `databse`"],
      [`proxy = "http://tab:${SECRET}@localhost:1"`, "line 1: invalid type"],
      [`span = "${team.key}"`, "line 1: invalid type"],
    ]) {
      write(team, "gateway.toml", `${line}\n${clean}`);
      await finds(team, new RegExp(`^config fault: .*${said}`), ...rest("config"));
    }
    write(team, "gateway.toml", `limits.send_timeout = "2M"\n${clean}`);
    write(team, "admin.token", "a-long-enough-token # mine");
    await finds(team, /^config warning: .*M means months/, /^keys warning: .*has a space/);
    write(team, "admin.token", "a-long-enough-token");
    write(team, "gateway.toml", `proxy.url = "tab:${SECRET}@localhost:1"\n${clean}`);
    await finds(team, /^keys fault: the proxy's URL/, ...rest("proxy").slice(3));
    write(team, "gateway.toml", `alerts.webhook_url = "http://localhost:1/${SECRET}"\n${clean}`);
    await finds(team, /^keys fault: set TAB_WEBHOOK_SECRET/);
  });

  test("finds each secret that is missing, unreadable, open to others or no key, and goes on", async () => {
    const team = await newTeam();
    const [key, token] = ["evm.key", "admin.token"].map((name) => join(team.dir, name));
    const both = (said) => finds(team, new RegExp(`^keys fault: admin_token_file.*${said}`), new RegExp(`^keys fault: evm.key_file.*${said}`), /^floats skipped: .*key/);
    for (const [mode, said] of [[0o644, "chmod 600"], [0o000, "Permission denied"]]) {
      for (const file of [key, token]) chmodSync(file, mode);
      await both(said);
    }
    for (const file of [key, token]) rmSync(file);
    await both("No such file");
    write(team, "evm.key", SECRET);
    write(team, "admin.token", SECRET);
    await finds(team, /^keys fault: .*16 characters/, /^keys fault: .*64 hex digits/, /^floats skipped/);
  });

  test("tells another program on its port from another gateway", async () => {
    const [team, other] = [await newTeam(), await newTeam()];
    await other.serve();
    team.configure({ listen: new URL(other.url).host });
    await finds(team, /^port fault: a gateway with another float/);
    team.configure({ listen: new URL(await listen((_, response) => response.end("hello"))).host });
    await finds(team, /^port fault: a program that does not answer as a gateway/);
  });

  test("finds a SQLite file that is unwritable, newer, older, restored, spoiled or another's", async () => {
    const team = await newTeam();
    const [{ execute }, file] = [await STORES.sqlite(team.dir), join(team.dir, "gateway.db")];
    await team.serve();
    await team.ok("backup", "backup.db");
    await team.gateway.stop();

    chmodSync(file, 0o400);
    await finds(team, /^store fault: .*cannot write to .*gateway\.db: Permission denied/);
    chmodSync(file, 0o600);
    mkdirSync(join(team.dir, "locked"), { mode: 0o500 });
    write(team, "notes.txt", "These are no books.\n".repeat(20));
    for (const [database, found] of [
      ["locked/gateway.db", /^store fault: .*cannot write to .*locked/],
      ["nowhere/gateway.db", /^store fault: .*cannot write to .*nowhere.*not found/],
      ["notes.txt", /^store fault: .*not a database/],
      ["backup.db", /^store warning: .*is a backup.*start paused/],
    ]) {
      team.configure({ database });
      await finds(team, found);
    }
    team.configure({ database: "gateway.db" });
    await execute("PRAGMA user_version = 2");
    await finds(team, /^store warning: an earlier Tab.*`tab backup/);
    assert.equal((await execute("PRAGMA user_version")).trim(), "2");
    await execute("PRAGMA user_version = 99");
    await finds(team, /^store fault: .*version 99.*upgrade Tab/);

    const other = await newTeam();
    await (await other.serve()).stop();
    copyFileSync(join(other.dir, "gateway.db"), file);
    await finds(team, new RegExp(`^store warning: the database has paid from ${other.float}`, "i"));
  });

  test("serves a gateway on both networks, whose database is of no use to private books", async () => {
    const house = new House(chain);
    await house.startNetwork("--publish=after");
    const findings = await finds(house);
    assert.deepEqual(findings.flatMap(({ found }) => found.match(/USDC on (.*)/)?.[1] ?? []), ["Hedera's testnet", "Base Sepolia"]);
    await finds(await newTeam({ database: join(house.dir, "gateway.db") }), /^store fault: .*made for publish "after"/, /^store warning/);
    house.env = { ...house.env, ...(await clockAhead(15)) };
    await finds(house, /^clock fault: .* s ahead/);
  });

  test("checks PostgreSQL's login, rights and format, and creates no schema", async () => {
    const { setting, execute, dump } = await STORES.postgres("");
    const url = (change) => Object.assign(new URL(setting), change).href;
    const [team, empty] = [await newTeam({ database: setting }), await dump()];
    assert.ok(!JSON.stringify(await finds(team)).includes(new URL(setting).password));
    assert.equal(await dump(), empty);

    const username = `reader_${generatePrivateKey().slice(2, 10)}`;
    const reader = url({ username, password: SECRET });
    await execute(`CREATE ROLE ${username} LOGIN PASSWORD '${SECRET}'`);
    const having = (database, found) => (team.configure({ database }), finds(team, found));
    await having(reader, /^store fault: .*needs CREATE/);
    await having(url({ password: SECRET }), /^store fault: .*password authentication failed/);
    await having(url({ password: SECRET, port: await freePort() }), /^store fault: .*refused/);

    team.configure({ database: setting });
    await team.serve();
    await finds(team);
    await team.ok("pause");
    await team.gateway.stop();
    const stopped = await dump();
    await finds(team, /^store fault: .*paused/);
    assert.equal(await dump(), stopped);
    await execute(`GRANT USAGE ON SCHEMA tab_gateway TO ${username}; GRANT SELECT ON ALL TABLES IN SCHEMA tab_gateway TO ${username}`);
    await having(reader, /^store fault: .*may not write/);
    await execute(`ALTER ROLE ${username} SET default_transaction_read_only = on`);
    await having(reader, /^store fault: .*read-only/);
    await execute("UPDATE tab_gateway.format SET version = 99");
    await having(setting, /^store fault: .*version 99.*upgrade Tab/);
  });

  test("finds a node that is away, silent, behind, on another chain or short of what a gateway asks", async () => {
    const team = await newTeam();
    const having = (rpc_url, ...found) => (team.configure({ rpc_url }), finds(team, ...found));
    const [closed, wrong] = [`http://127.0.0.1:${await freePort()}/${SECRET}`, Object.assign(await nodeProxy(chain), { chainId: 8453 })];
    await having(closed, /^nodes fault: EVM node 1 \(127\.0\.0\.1\) does not answer/, ...NO_NODE);
    await having(`htps://localhost/${SECRET}`, /^nodes fault: .*starting with https/, ...NO_NODE);
    await having([chain.rpcUrl, wrong.url], /^nodes fault: EVM node 2 .*wrong chain.*never mix/);
    await having(await backdating("latest", 600), /^nodes fault: .* is [56]\d\d s behind/);
    await having(await backdating("latest", 600, { dated: false }), /^clock fault: .*ahead.*If it is right, the node is behind/);
    await having(await refusing(({ method }) => method === "eth_getLogs"), /^nodes fault: .*must search logs/, ...NO_NODE);
    await having(await refusing(({ params }) => params[0] === "finalized"), /^nodes fault: .*finalized/, ...NO_NODE);

    const narrow = await refusing(({ method, params: [range] }) => method === "eth_getLogs" && range.toBlock - range.fromBlock >= 10);
    const nodes = [closed, await nodeThat(() => undefined), await backdating("latest", 600), await backdating("finalized", 7200), narrow, chain.rpcUrl];
    const warnings = ["does not answer", "no answer in 9s", "behind", "no final block", "100 blocks"];
    await having(nodes, ...warnings.map((said, index) => new RegExp(`^nodes warning: EVM node ${index + 1} .*${said}`)));
  });

  test("finds a clock that is ahead or behind, and does not blame the node", async () => {
    const team = await newTeam();
    for (const [FAKETIME, found] of [["+300", /^clock fault: .*(29|30)\d s ahead.*NTP/], ["+12", /^clock warning: .*ahead/], ["-300", /^clock fault: .* s behind/]]) {
      team.env = { ...(await clockAhead(0)), FAKETIME };
      await finds(team, found);
    }
    team.configure({ rpc_url: await backdating("latest", 300) });
    await finds(team, /^clock fault: .* s behind/);
  });
});
