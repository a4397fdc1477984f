import { proto } from "@hiero-ledger/proto";
import { AccountId, Hbar, TokenId, Transaction, TransactionId } from "@hiero-ledger/sdk";

/** @import { PaymentRequirements } from "@x402/core/types" */

const HIGHEST_FEE = BigInt(new Hbar(2).toTinybars().toString());

/** A payment that must not be settled. Its message is the reason that x402 replies carry. */
export class InvalidPayment extends Error {}

/**
 * @param {unknown} condition
 * @param {string} reason
 * @returns {asserts condition}
 */
export function demand(condition, reason) {
  if (!condition) throw new InvalidPayment(reason);
}

/**
 * Decodes a payment and checks each of its bodies against the offer. It asks the ledger nothing.
 *
 * @param {unknown} encoded The payload's `transaction`.
 * @param {PaymentRequirements} offer
 * @param {string} feePayer
 * @returns {{ transaction: Transaction, id: TransactionId, payer: string }}
 */
export function inspect(encoded, offer, feePayer) {
  const { transaction, bodies } = decode(encoded);
  const [payer, ...others] = bodies.map((body) => payerOf(body, offer, feePayer));
  const id = transaction.transactionId;
  demand(id && payer && others.every((other) => other === payer), "bodies_differ");
  return { transaction, id, payer };
}

/**
 * The SDK's getters show only the first body, with its transfers merged, yet the fee payer signs them all.
 *
 * @param {unknown} encoded
 */
function decode(encoded) {
  demand(typeof encoded === "string", "invalid_payload");
  const bytes = Buffer.from(encoded, "base64");
  try {
    const bodies = proto.TransactionList.decode(bytes).transactionList.map((entry) => {
      demand(entry.signedTransactionBytes?.length && !entry.bodyBytes?.length && !entry.sigMap, "invalid_payload");
      return proto.TransactionBody.decode(proto.SignedTransaction.decode(entry.signedTransactionBytes).bodyBytes);
    });
    return { transaction: Transaction.fromBytes(bytes), bodies };
  } catch (cause) {
    throw new InvalidPayment("invalid_payload", { cause });
  }
}

/**
 * @param {proto.TransactionBody} body
 * @param {PaymentRequirements} offer
 * @param {string} feePayer
 * @returns {string}
 */
function payerOf(body, offer, feePayer) {
  const id = body.transactionID && TransactionId._fromProtobuf(body.transactionID);
  demand(id?.accountId?.toString() === feePayer, "fee_payer_mismatch");
  demand(BigInt(String(body.transactionFee)) <= HIGHEST_FEE, "fee_too_high");

  const [list, ...moreTokens] = body.cryptoTransfer?.tokenTransfers ?? [];
  const movesMore = moreTokens.length || list?.nftTransfers?.length || body.cryptoTransfer?.transfers?.accountAmounts?.length;
  demand(list?.token && !movesMore && !body.batchKey, "not_a_plain_transfer");
  demand(TokenId._fromProtobuf(list.token).toString() === offer.asset, "invalid_asset");

  const moves = (list.transfers ?? []).map(({ accountID, amount, isApproval }) => {
    demand(accountID && !accountID.alias?.length && !isApproval, "not_a_plain_transfer");
    return { account: AccountId._fromProtobuf(accountID).toString(), amount: BigInt(String(amount)) };
  });
  const debit = moves.find(({ amount }) => amount < 0n);
  const credit = moves.find(({ amount }) => amount > 0n);
  demand(debit && credit && moves.length === 2, "not_a_plain_transfer");
  demand(debit.account !== feePayer, "fee_payer_debited");
  demand(credit.account === offer.payTo && debit.account !== offer.payTo, "payee_mismatch");
  demand(credit.amount === BigInt(offer.amount) && debit.amount === -credit.amount, "amount_mismatch");
  return debit.account;
}
