// A gateway's database as SQL text, and back, through each store's own tools.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { run } from "./scene.mjs";

/** @typedef {{ setting: string, dump: () => Promise<string>, execute: (sql: string) => Promise<unknown> }} Database */

/** @type {Record<string, (dir: string) => Promise<Database>>} */
export const STORES = {
  async sqlite(dir) {
    /** @param {string} sql */
    const execute = (sql) => run("sqlite3", ["-bail", "-batch", "-init", "/dev/null", join(dir, "gateway.db")], {}, sql);
    // `.dump` leaves out what the file's header says.
    const header = ["application_id", "user_version", "journal_mode"].map(
      (name) => `SELECT 'PRAGMA ${name} = ' || ${name} || ';' FROM pragma_${name};`,
    );
    return { setting: "gateway.db", execute, dump: () => execute([".dump", ...header].join("\n")) };
  },

  async postgres() {
    const server = process.env.TAB_TEST_POSTGRES;
    assert.ok(server, "TAB_TEST_POSTGRES is not set: run `source .ci/servers.sh` first");
    const name = `release_${randomBytes(8).toString("hex")}`;
    await run("psql", ["-X", "-c", `CREATE DATABASE ${name}`, server]);
    const { href } = new URL(name, server);
    return {
      setting: href,
      execute: (sql) => run("psql", ["-X", "-v", "ON_ERROR_STOP=1", href], {}, sql),
      // Older servers and clients know neither `transaction_timeout` nor `\restrict`.
      dump: async () =>
        (await run("pg_dump", ["--no-owner", "--no-privileges", href]))
          .replaceAll(/^(--.*|\\(un)?restrict .*|SET transaction_timeout.*)\n/gm, "")
          .replaceAll(/\n{3,}/g, "\n\n"),
    };
  },
};
