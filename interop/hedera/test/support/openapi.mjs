// The mirror node's published description of its API.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import Ajv from "ajv";
import { parse } from "yaml";

const BASE64 = /^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;
const signed = (bits) => ({ type: "number", validate: (value) => Math.abs(value) <= 2 ** (bits - 1) });
const FORMATS = { byte: BASE64, binary: true, float: true, int32: signed(32), int64: signed(64) };

export async function mirrorDescription() {
  const dir = process.env.TAB_PUBLIC_FILES;
  assert.ok(dir, "set TAB_PUBLIC_FILES to a directory that holds the mirror node's API description as mirror-openapi.yml");
  const { paths, components } = parse(await readFile(join(dir, "mirror-openapi.yml"), "utf8"));
  // Strict mode rejects OpenAPI's own keywords, such as `example`.
  const ajv = new Ajv({ strict: false, allErrors: true, unicodeRegExp: false, formats: FORMATS }).addSchema({ components }, "mirror");
  const follow = (node) => (node?.$ref ? follow(node.$ref.split("/").slice(2).reduce((parent, key) => parent[key], components)) : node);

  /** The description allows any extra key, so a misspelt optional one would pass unseen. */
  function unknownKeys(schema, value, place) {
    const flatten = (node) => [follow(node), ...(follow(node).allOf ?? follow(node).oneOf ?? []).flatMap(flatten)];
    const parts = flatten(schema);
    if (Array.isArray(value)) return value.flatMap((item) => unknownKeys(parts.find((part) => part.items)?.items ?? {}, item, place));
    if (typeof value !== "object" || value === null) return [];
    const known = Object.assign({}, ...parts.map((part) => part.properties));
    return Object.entries(value).flatMap(([key, inner]) =>
      known[key] ? unknownKeys(known[key], inner, `${place}/${key}`) : [`${place}/${key} is not described`],
    );
  }

  return {
    routes: Object.keys(paths).filter((route) => paths[route].get),

    /** Every way in which a reply departs from the description. */
    faults(route, status, body) {
      const schema = follow(paths[route].get.responses[status])?.content["application/json"].schema;
      if (!schema) return [`status ${status} is not described`];
      const validate = ajv.getSchema(`mirror${schema.$ref}`);
      const errors = validate(body) ? [] : validate.errors.map((error) => `${error.instancePath} ${error.message}`);
      return [...new Set([...errors, ...unknownKeys(schema, body, "")])];
    },
  };
}
