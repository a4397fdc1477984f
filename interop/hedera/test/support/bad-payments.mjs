// Payments that a facilitator must refuse. Each differs from a good one in one respect.

import { proto } from "@hiero-ledger/proto";
import { AccountId, Hbar, PrivateKey, TransactionId, TransferTransaction } from "@hiero-ledger/sdk";

const OTHER_TOKEN = "0.0.456858";
const OTHER_NODE = "0.0.4";

/** Builds the payload for `offer`. With no `changes` it is a good one. */
export async function payload({ offer, buyer, node }, changes = {}) {
  const usual = { asset: offer.asset, from: buyer.account, to: offer.payTo, units: Number(offer.amount), key: buyer.key, node };
  const { asset, from, to, units, key, id, amend, node: target } = { ...usual, ...changes };
  const transfer = new TransferTransaction()
    .addTokenTransfer(asset, from, -units)
    .addTokenTransfer(asset, to, units)
    .setTransactionId(id ?? TransactionId.generate(offer.extra.feePayer))
    .setNodeAccountIds([AccountId.fromString(target)]);
  amend?.(transfer);
  transfer.freeze();
  if (key) await transfer.sign(key);
  return { transaction: Buffer.from(transfer.toBytes()).toString("base64") };
}

function drainHbar({ offer, buyer }) {
  return (transfer) => transfer.addHbarTransfer(offer.extra.feePayer, new Hbar(-1)).addHbarTransfer(buyer.account, new Hbar(1));
}

async function goodThenDraining(sale) {
  const id = TransactionId.generate(sale.offer.extra.feePayer);
  const parts = [await payload(sale, { id }), await payload(sale, { id, node: OTHER_NODE, amend: drainHbar(sale) })];
  const transactionList = parts.flatMap((part) => proto.TransactionList.decode(Buffer.from(part.transaction, "base64")).transactionList);
  return { transaction: Buffer.from(proto.TransactionList.encode({ transactionList }).finish()).toString("base64") };
}

/** Rows of what is wrong, the reason that a refusal gives, and how to build the payload. */
export const BAD_PAYMENTS = [
  ["is unsigned", /invalid_signature/, (sale) => payload(sale, { key: null })],
  ["is signed with a stranger's key", /invalid_signature/, (sale) => payload(sale, { key: PrivateKey.generateED25519() })],
  ["is short by a millionth", /amount_mismatch/, (sale) => payload(sale, { units: sale.offer.amount - 1 })],
  ["moves another token", /invalid_asset/, (sale) => payload(sale, { asset: OTHER_TOKEN })],
  ["pays somebody else", /payee_mismatch/, (sale) => payload(sale, { to: sale.node })],
  ["takes the price from the fee payer", /fee_payer_debited/, (sale) => payload(sale, { from: sale.offer.extra.feePayer })],
  ["also takes the fee payer's hbar", /not_a_plain_transfer/, (sale) => payload(sale, { amend: drainHbar(sale) })],
  ["takes the fee payer's hbar in its second body", /not_a_plain_transfer|invalid_payload/, goodThenDraining],
];
