import { PublicKey, StatusError } from "@hiero-ledger/sdk";
import { InvalidPayment, demand, inspect } from "./inspect.mjs";

/** @import { Client } from "@hiero-ledger/sdk" */
/** @import { PaymentPayload, PaymentRequirements, SchemeNetworkFacilitator } from "@x402/core/types" */

/**
 * The facilitator's side of `exact` on Hedera. It checks a payment, signs it as the fee payer, and submits it.
 *
 * @implements {SchemeNetworkFacilitator}
 */
export class ExactHederaFacilitator {
  scheme = "exact";
  caipFamily = "hedera:*";
  #client;
  #feePayer;
  #mirrorUrl;
  /** @type {Set<string>} */
  #submitted = new Set();

  /**
   * @param {Client} client Its operator pays the fees.
   * @param {string} mirrorUrl
   */
  constructor(client, mirrorUrl) {
    if (!client.operatorAccountId) throw new Error("the client has no operator to pay the fees: call setOperator");
    this.#client = client;
    this.#feePayer = client.operatorAccountId.toString();
    this.#mirrorUrl = mirrorUrl;
  }

  getExtra() {
    return { feePayer: this.#feePayer };
  }

  getSigners() {
    return [this.#feePayer];
  }

  /**
   * @param {PaymentPayload} payment
   * @param {PaymentRequirements} offer
   */
  async verify(payment, offer) {
    try {
      const { payer } = await this.#check(payment, offer);
      return { isValid: true, payer };
    } catch (error) {
      return { isValid: false, invalidReason: reasonOf(error) };
    }
  }

  /**
   * @param {PaymentPayload} payment
   * @param {PaymentRequirements} offer
   */
  async settle(payment, offer) {
    const { network } = offer;
    try {
      const { transaction, id, payer } = await this.#check(payment, offer);
      // Another request may have taken the id while this one waited for the mirror.
      demand(!this.#submitted.has(id.toString()), "duplicate_payment");
      this.#submitted.add(id.toString());

      await transaction.signWithOperator(this.#client);
      const response = await transaction.execute(this.#client);
      await response.getReceipt(this.#client);
      return { success: true, transaction: id.toString(), network, payer };
    } catch (error) {
      return { success: false, errorReason: reasonOf(error), transaction: "", network };
    }
  }

  /**
   * @param {PaymentPayload} payment
   * @param {PaymentRequirements} offer
   */
  async #check(payment, offer) {
    const inspected = inspect(payment.payload.transaction, offer, this.#feePayer);
    const { transaction, id, payer } = inspected;
    demand(!this.#submitted.has(id.toString()), "duplicate_payment");
    const age = (Date.now() - Number(id.validStart?.toDate())) / 1000;
    demand(age >= 0 && age < transaction.transactionValidDuration, "payment_expired");

    const key = await this.#keyOf(payer);
    demand(key?.verifyTransaction(transaction), "invalid_signature");
    const held = await this.#mirror(`accounts/${payer}/tokens?token.id=${encodeURIComponent(offer.asset)}`);
    demand(BigInt(held?.tokens[0]?.balance ?? 0) >= BigInt(offer.amount), "insufficient_funds");
    return inspected;
  }

  /** @param {string} account */
  async #keyOf(account) {
    const { _type: type, key } = (await this.#mirror(`accounts/${account}?transactions=false`))?.key ?? {};
    if (type === "ED25519") return PublicKey.fromStringED25519(key);
    return type === "ECDSA_SECP256K1" ? PublicKey.fromStringECDSA(key) : undefined;
  }

  /**
   * @param {string} path
   * @returns {Promise<any>} The reply's JSON, or nothing if the mirror does not know the entity.
   */
  async #mirror(path) {
    const reply = await fetch(new URL(`/api/v1/${path}`, this.#mirrorUrl));
    if (reply.status === 404) return undefined;
    if (!reply.ok) throw new Error(`the mirror answered ${reply.status} for ${path}`);
    return reply.json();
  }
}

/**
 * Any other error is the facilitator's own, and says nothing about the payment.
 *
 * @param {unknown} error
 */
function reasonOf(error) {
  if (error instanceof InvalidPayment) return error.message;
  if (error instanceof StatusError) return error.status.toString().toLowerCase();
  throw error;
}
