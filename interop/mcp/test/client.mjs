// `tab mcp`, started from the manual's configuration by the official client, which checks each result against its schema.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { defer } from "../../hedera/test/support/cleanup.mjs";
import { examples, PATH, variables } from "../../support/manual.mjs";

const PATIENT = { timeout: 120_000 };

/** Starts a server for the tab of `net`, with any other variables. */
export async function connectTo(net, overrides = {}) {
  const server = JSON.parse((await examples("docs/guides/agents.md", "json"))[0]).mcpServers.tab;
  const env = Object.fromEntries(Object.keys(server.env).map((name) => [name, variables(net)[name]]));
  const client = new Client({ name: "tab-interop", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ ...server, env: { PATH, ...env, ...overrides } }), PATIENT);
  defer(() => client.close());
  const { tools } = await client.listTools(undefined, PATIENT);
  const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, { ...PATIENT, ...options });
  async function answer(name, args) {
    const { isError, content, structuredContent } = await call(name, args);
    assert.ok(!isError, content[0].text);
    assert.deepEqual(JSON.parse(content[0].text), structuredContent);
    return structuredContent;
  }
  return { tools, call, answer };
}
