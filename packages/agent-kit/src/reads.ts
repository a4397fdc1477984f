// The six tools that only read.

import { type Tool, TOOL_TYPE } from "@hashgraph/hedera-agent-kit";
import type { Page } from "tab-sdk";
import { z } from "zod";
import { amount, type Arguments, max, type Output, type OwnTab, TabTool, url } from "./tool.js";

const DEFAULT_ROWS = 20;
const MOST_ROWS = 100;
const CEILINGS_KEPT = 5;

const rows = {
  limit: z.number().int().min(1).max(MOST_ROWS).optional().describe(`How many rows. The default is ${DEFAULT_ROWS}.`),
  after: z.string().optional().describe("The `next` of the page before."),
};
const kind = z.enum(["hold", "debit", "credit", "refusal", "repair"]).optional().describe("Only this kind.");

class ReadTool<Shape extends z.ZodRawShape> extends TabTool<Shape> {
  override toolType = TOOL_TYPE.QUERY;

  constructor(
    method: string,
    name: string,
    description: string,
    shape: Shape,
    readonly coreAction: (args: Arguments<Shape>) => Promise<Output>,
  ) {
    super(method, name, description, shape);
  }
}

export function readTools({ client, tab }: OwnTab): Tool[] {
  return [
    new ReadTool(
      "tab_balance",
      "Tab: balance",
      "What your tab can spend now (`available`), what it owes, and its caps. Amounts are USDC.",
      {},
      async () => {
        const raw = await client.state(tab);
        const frozen = raw.frozen ? " It is frozen." : "";
        return { raw, humanMessage: `The tab has ${raw.available} USDC available, and owes ${raw.outstanding}.${frozen}` };
      },
    ),
    // Only a GET, since a seller that asks no payment would act on anything else, and this tool is read-only.
    new ReadTool(
      "tab_quote",
      "Tab: quote a price",
      "The price of a GET of a URL, and whether tab_spend would be allowed to pay it. It pays nothing.",
      { url, max },
      async (args) => {
        const raw = await client.quote({ tab, url: args.url, max: amount(args.max) });
        const humanMessage = raw.wouldRefuse
          ? `A spend would be refused: ${raw.wouldRefuse.rule}. ${raw.wouldRefuse.guidance}`
          : `The price is ${raw.price} USDC, and a spend would pass.`;
        return { raw, humanMessage };
      },
    ),
    new ReadTool(
      "tab_ceiling",
      "Tab: credit ceiling",
      "The most that your tab may owe, what that follows from, and what the next tier needs.",
      {},
      async () => {
        const ceiling = await client.ceiling(tab);
        const raw = { ...ceiling, history: ceiling.history.slice(-CEILINGS_KEPT) };
        return { raw, humanMessage: `The ceiling is ${raw.ceiling} USDC, in tier ${raw.inputs.tier}.` };
      },
    ),
    new ReadTool(
      "tab_counterparties",
      "Tab: payers",
      "Who has paid your tab, and how much of each one's revenue counts (`bp`, out of 10000).",
      rows,
      async (args) => listed("Payers", await client.counterparties(tab, { limit: DEFAULT_ROWS, order: "desc", ...args })),
    ),
    new ReadTool(
      "tab_receipts",
      "Tab: receipts",
      "Your tab's receipts, newest first. A debit is a payment to a seller; a credit is income.",
      { kind, ...rows },
      async (args) => listed("Receipts", await client.receipts(tab, { limit: DEFAULT_ROWS, order: "desc", ...args })),
    ),
    new ReadTool("tab_health", "Tab: gateway health", "Whether the gateway can pay now (`ok`, and not `paused`), and on which network.", {}, async () => {
      const raw = await client.health();
      const problem = raw.problem ?? (raw.paused && "its operator has paused it");
      return { raw, humanMessage: problem ? `The gateway cannot pay: ${problem}.` : `The gateway can pay on ${raw.network}.` };
    }),
  ];
}

function listed(what: string, page: Page<object[]>): Output {
  const more = page.next ? " There are more." : "";
  return { raw: { rows: [...page], next: page.next?.after }, humanMessage: `${what} on this page: ${page.length}.${more}` };
}
