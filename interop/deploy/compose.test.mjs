// The compose file's gateway on a real PostgreSQL, behind its proxy with real TLS, each as the user that it names.

import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { ANSWER, atEnd, authority, eventually, folder, freePort, listen, modelSeller, newPostgres, shell, site, start, startChain, Team } from "../evm/support.mjs";
import { as, DEPLOY, edit, mounted, openFolder, prepare, startAs, startProxy, succeed, TAB } from "./support.mjs";

const chain = await startChain();
const { cwd, services, secrets } = await prepare();
const home = mounted(services.gateway, "/var/lib/tab");

// The database is made as the image makes it, from the service's variables and its secret.
const { POSTGRES_USER, POSTGRES_DB } = services.postgres.environment;
const database = new URL(await newPostgres());
const role = `${POSTGRES_USER}_${process.pid}`;
const sql = `CREATE ROLE ${role} SUPERUSER LOGIN PASSWORD '${readFileSync(secrets["postgres.password"].file, "utf8").trim()}'`;
await succeed(`psql -X -v ON_ERROR_STOP=1 ${database}`, { input: sql });

const port = await freePort();
const sellers = await authority();
const trusted = join(openFolder(), "ca.crt");
copyFileSync(sellers.file, trusted);
edit(join(home, "gateway.toml"), {
  [`//${POSTGRES_USER}@postgres:5432/${POSTGRES_DB}?`]: `//${role}@${database.host}${database.pathname}?`,
  "https://sepolia.base.org": chain.rpcUrl,
  "version = 1\n": `version = 1\nlisten = "127.0.0.1:${port}"\nallow_hosts = ["127.0.0.1"]\n`,
});
const { float } = Object.assign(new Team(chain), { dir: home });
await chain.mint(float, 100_000_000n);
// It is mounted read-only.
chmodSync(home, 0o500);
atEnd(() => chmodSync(home, 0o700));
const command = services.gateway.command.map((word) => word.replace("0.0.0.0:8402", `127.0.0.1:${port}`));
const serve = () => startAs(services.gateway.user, [TAB, ...command], { cwd: home, env: { ...services.gateway.environment, SSL_CERT_FILE: trusted } });
const gateway = serve();
await gateway.logged(/"message":"serving"/);
const proxy = await startProxy(services.proxy, `127.0.0.1:${port}`);

/** What `docker compose exec gateway tab …` does. */
const exec = (words) => succeed(`setpriv ${as(services.gateway.user, TAB).join(" ")} ${words}`, { cwd: home });
const { token } = JSON.parse(await exec("tabs open research --allowance 50 --every month --json --allow " + chain.payTo));
const headers = { authorization: `Bearer ${token}` };

test("prepare.sh names the domain, runs nothing as root, and overwrites nothing", async () => {
  assert.equal(services.proxy.environment.TAB_DOMAIN, "tab.example.com");
  assert.match(readFileSync(join(home, "gateway.toml"), "utf8"), /^public_url = "https:\/\/tab.example.com"$/m);
  for (const { user } of Object.values(services)) assert.doesNotMatch(user, /^(0|root)\b/);

  const key = readFileSync(join(home, "evm.key"));
  assert.match((await shell("./prepare.sh other.example", { cwd })).err, /already/);
  assert.match((await shell("./prepare.sh https://other.example/", { cwd })).err, /name the gateway's host/);
  assert.deepEqual(readFileSync(join(home, "evm.key")), key);
});

test("a seller gets its URL as the caller wrote it, and nothing of the proxy's", async () => {
  const seller = await site(chain, async ({ settle, response }) => (await settle(), response.end("sold")), { tls: await sellers.issue() });
  const path = "/a//b%2Fc?next=https://x.example//y%20z";
  const reply = await proxy.send(`/v1/pay/${seller.url}${path}`, { headers });
  assert.deepEqual([reply.statusCode, await text(reply)], [200, "sold"]);
  assert.deepEqual(seller.requests.map(({ url }) => url), [path, path]);
  assert.deepEqual(Object.keys(seller.requests[1].headers).filter((name) => /^(x-forwarded|via|authorization)/.test(name)), []);
});

test("a request whose connection breaks is not sent again, and its secrets are not logged", async () => {
  let arrivals = 0;
  const upstream = await listen((request, response) => (request.url.startsWith("/breaks") ? (arrivals++, request.socket.destroy()) : response.end()));
  const other = await startProxy(services.proxy, new URL(upstream).host);
  const reply = await other.send("/breaks?key=hunter2", { headers: { "x-api-key": "hunter2" } });
  assert.deepEqual([reply.resume().statusCode, arrivals], [502, 1]);
  await other.logged(/"status":502/);
  assert.doesNotMatch(other.log(), /hunter2/);
});

test("`tab doctor` finds no fault, and `tab health` names the float", async () => {
  await exec("doctor");
  assert.match(await exec("health"), new RegExp(float, "i"));
});

test("a backup through the image's command has the books", async () => {
  const file = join(mounted(services.gateway, "/backups"), "today.sql");
  await exec(`backup ${file}`);
  assert.match(readFileSync(file, "utf8"), /research/);
});

test("Prometheus scrapes it through the proxy, and finds each series that a rule names", async () => {
  const [dir, address] = [folder(), `127.0.0.1:${await freePort()}`];
  for (const name of ["prometheus.yml", "alerts.yml"]) copyFileSync(join(DEPLOY, name), join(dir, name));
  writeFileSync(join(dir, "tab.token"), JSON.parse(await exec("operators add prometheus --role read --json")).token);
  edit(join(dir, "prometheus.yml"), { "tab.example.com": proxy.host, "30s": "2s", "scheme: https": `scheme: https\n    tls_config: { ca_file: ${proxy.ca} }` });
  await start("prometheus", ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`], { cwd: dir, env: { PATH: process.env.PATH } }).logged(/ready to receive/);
  const query = async (expression) => (await (await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(expression)}`)).json()).data.result;

  await eventually(async () => assert.equal((await query('up{job="tab"} == 1')).length, 1));
  const named = new Set(readFileSync(join(DEPLOY, "alerts.yml"), "utf8").match(/\btab_\w+(\{.*?\})?/g));
  const missing = [];
  for (const series of named) if ((await query(series)).length === 0) missing.push(series);
  // These two need Hedera and `limits.exposure`, which the gateway of hedera.test.mjs has.
  assert.deepEqual(missing, ["tab_fee_balance_hbar", "tab_exposure_limit_usdc"]);
});

test("a stream is not held back, and ends whole although both services are told to stop", async () => {
  let finish;
  const behave = async ({ settle, begin, deliver }) => (await settle(), begin(), (finish = deliver));
  const seller = await modelSeller(chain, { behave, tls: await sellers.issue() });
  const admin = { authorization: `Bearer ${readFileSync(join(home, "admin.token"), "utf8").trim()}` };
  const events = (await proxy.send("/v1/events", { headers: admin })).resume();
  const reply = await proxy.send(`/v1/pay/${seller.url}/v1/chat/completions`, { method: "POST", headers, body: '{"model":"m","stream":true}' });
  await once(reply, "readable");

  const stopped = Promise.all([gateway.stop("SIGTERM"), proxy.stop("SIGTERM")]);
  await Promise.all([once(events, "end"), proxy.logged(/shutting down/)]);
  finish();
  const words = [...(await text(reply)).matchAll(/"content":"(.*?)"/g)].map(([, word]) => word);
  assert.deepEqual([events.statusCode, words.join(""), await stopped], [200, ANSWER, [[0, null], [0, null]]]);
});

test("the manual's line restores that backup over the database, and the payment since is listed", async () => {
  const [line] = /^psql .*/m.exec(readFileSync(join(DEPLOY, "../docs/guides/recover.md"), "utf8"));
  const input = readFileSync(join(mounted(services.gateway, "/backups"), "today.sql"), "utf8");
  await succeed(line.replace("DATABASE_URL", `'${database}'`).replace("backup.sql", "-"), { input });
  await serve().logged(/"message":"serving"/);
  const { paused, transfers } = JSON.parse(await exec("lost --json"));
  assert.deepEqual([paused, transfers.length], [true, 1]);
});
