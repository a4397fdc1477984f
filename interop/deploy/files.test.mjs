// The systemd unit and the image, as far as they can be checked with no systemd running and no Docker engine.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { BINARY, folder, freePort, startChain } from "../evm/support.mjs";
import { as, DEPLOY, edit, openFolder, startAs, succeed, TAB } from "./support.mjs";

const ROOT = join(DEPLOY, "..");
const read = (path) => readFileSync(join(ROOT, path), "utf8");
const USER = "10001:10001";

test("systemd finds nothing wrong with the unit, and little exposed", async () => {
  const cwd = folder();
  copyFileSync(join(DEPLOY, "tab.service"), join(cwd, "tab.service"));
  edit(join(cwd, "tab.service"), { "/usr/local/bin/tab": TAB });
  assert.equal(await succeed("systemd-analyze verify ./tab.service 2>&1", { cwd }), "");
  await succeed("systemd-analyze security --offline=true --threshold=20 ./tab.service", { cwd });
});

test("the unit's command and the image's each serve a folder from `tab init`, and stop cleanly", async () => {
  const [chain, cwd, listen] = [await startChain(), openFolder(), `127.0.0.1:${await freePort()}`];
  const tab = (words) => succeed(`setpriv ${as(USER, TAB).join(" ")} ${words}`, { cwd });
  if (process.getuid() === 0) await succeed(`chown ${USER} .`, { cwd });
  await tab(`init --evm-rpc ${chain.rpcUrl}`);
  edit(join(cwd, "gateway.toml"), { "127.0.0.1:8402": listen });

  const dockerfile = read("deploy/Dockerfile").replace("0.0.0.0:8402", listen);
  const [, ...probe] = JSON.parse(/^HEALTHCHECK CMD (.*)/m.exec(dockerfile)[1]);
  for (const words of [/^ExecStart=\S+ (.*)/m.exec(read("deploy/tab.service"))[1].split(" "), JSON.parse(/^CMD (.*)/m.exec(dockerfile)[1])]) {
    const gateway = startAs(USER, [TAB, ...words], { cwd });
    await gateway.logged(/serving/);
    await tab(probe.join(" "));
    assert.deepEqual(await gateway.stop("SIGTERM"), [0, null]);
  }
});

test("the image's context has each file that the binaries are built from, and its Rust is new enough", async () => {
  const sent = [...read(".dockerignore").matchAll(/^!(.*)/gm)].map(([, name]) => name);
  const sources = [BINARY, join(BINARY, "../keeperhub-tab")].flatMap((binary) => readFileSync(`${binary}.d`, "utf8").trim().split(/(?<!\\) /).slice(1));
  assert.deepEqual(sources.filter((path) => !sent.includes(relative(ROOT, path.replaceAll("\\ ", " ")).split("/")[0])), []);

  const context = folder();
  await succeed(`cp -R ${sent.join(" ")} "$CONTEXT"`, { cwd: ROOT, env: { CONTEXT: context } });
  const { packages } = JSON.parse(await succeed("cargo metadata --format-version 1 --no-deps --locked --offline", { cwd: context, env: process.env }));
  assert.match(read("deploy/Dockerfile"), new RegExp(`^FROM rust:${packages[0].rust_version}-`, "m"));
});
