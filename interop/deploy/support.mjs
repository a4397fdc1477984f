// The files of deploy/, run without Docker or systemd. Only hosts, ports and folders are changed, to ones on this machine.

import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, copyFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BINARY, eventually, folder, freePort, shell, start } from "../evm/support.mjs";

export const DEPLOY = fileURLToPath(new URL("../../deploy", import.meta.url));
const PATH = String(process.env.PATH);

/** The output of a line that must exit 0. @param {string} line @param {import("../evm/support/processes.mjs").Options} [options] */
export async function succeed(line, options) {
  const { code, out, err } = await shell(line, options);
  assert.equal(code, 0, `${line}\n${out}${err}`);
  return out;
}

/** A folder that any user can enter. */
export function openFolder() {
  const path = folder();
  chmodSync(path, 0o755);
  return path;
}

/** `tab`, where any user can run it. */
export const TAB = join(openFolder(), "tab");
copyFileSync(BINARY, TAB);

/** The words that run a command as `uid:gid`. Whoever is not root runs it as themselves. @param {string} user @param {string[]} command */
export function as(user, ...command) {
  const [uid, gid] = user.split(":");
  const drop = process.getuid?.() === 0 ? [`--reuid=${uid}`, `--regid=${gid}`, "--clear-groups"] : [];
  return ["--no-new-privs", ...drop, ...command];
}

/** Starts a command as a user. @param {string} user @param {string[]} command @param {{ cwd?: string, env?: Record<string, string> }} options */
export const startAs = (user, command, { cwd, env }) => start("setpriv", as(user, ...command), { cwd, env: { PATH, ...env } });

/** Replaces text that must be in a file. @param {string} path @param {Record<string, string>} changes */
export function edit(path, changes) {
  let text = readFileSync(path, "utf8");
  for (const [old, now] of Object.entries(changes)) {
    assert.ok(text.includes(old), `${path} has no ${old}`);
    text = text.replaceAll(old, () => now);
  }
  writeFileSync(path, text);
}

/** A copy of deploy/ after `prepare.sh`, and its `services` as Compose reads them. */
export async function prepare() {
  const cwd = openFolder();
  cpSync(DEPLOY, cwd, { recursive: true, filter: (path) => !/^\/(state|\.env)$/.test(path.slice(DEPLOY.length)) });
  await succeed("./prepare.sh Tab.Example.com", { cwd });
  return { cwd, ...JSON.parse(await succeed("docker-compose config --format json", { cwd })) };
}

/** The folder that a service has at `target`. @param {any} service @param {string} target @returns {string} */
export const mounted = (service, target) => service.volumes.find((/** @type {any} */ volume) => volume.target === target).source;

/**
 * Starts the compose file's proxy. For an address, Caddy is its own authority, whose certificate is the file `ca`.
 * @param {any} service @param {string} upstream
 */
export async function startProxy(service, upstream) {
  const [host, cwd, data] = [`127.0.0.1:${await freePort()}`, openFolder(), mounted(service, "/data")];
  const onlyHere = ["admin off", "default_bind 127.0.0.1", "auto_https disable_redirects", "local_certs", "skip_install_trust", "persist_config off"];
  copyFileSync(mounted(service, "/etc/caddy/Caddyfile"), join(cwd, "Caddyfile"));
  edit(join(cwd, "Caddyfile"), { "\n{\n": `\n{\n${onlyHere.join("\n")}\n` });
  copyFileSync((await succeed("command -v caddy")).trim(), join(cwd, "caddy"));
  const env = { ...service.environment, TAB_DOMAIN: host, TAB_UPSTREAM: upstream, XDG_DATA_HOME: data, XDG_CONFIG_HOME: data };
  const proxy = startAs(service.user, ["./caddy", "run"], { cwd, env });
  await proxy.logged(/certificate obtained successfully|serving initial configuration/);
  const ca = join(data, "caddy/pki/authorities/local/root.crt");

  /** Sends a path as it is written, and gives the reply once it has begun. @param {string} path @param {import("node:https").RequestOptions & { body?: string }} options */
  async function send(path, { body, ...options } = {}) {
    const sent = request(`https://${host}`, { path, ca: readFileSync(ca), agent: false, ...options }).end(body);
    return /** @type {import("node:http").IncomingMessage} */ ((await once(sent, "response"))[0]);
  }
  await eventually(async () => (await send("/health")).resume());
  return { ...proxy, host, ca, send };
}
