import { AccountId, Long, TransactionId, TransferTransaction } from "@hiero-ledger/sdk";
import { usdc } from "./usdc.mjs";

/** @import { PrivateKey } from "@hiero-ledger/sdk" */
/** @import { PaymentRequirements, SchemeNetworkClient } from "@x402/core/types" */

/**
 * The buyer's side of `exact` on Hedera. It signs a transfer, and sends nothing to the network.
 *
 * @implements {SchemeNetworkClient}
 */
export class ExactHederaClient {
  scheme = "exact";
  #account;
  #key;
  #nodes;

  /**
   * @param {{ account: string, key: PrivateKey }} buyer
   * @param {string[]} nodes The accounts of the nodes that the facilitator may submit to.
   */
  constructor({ account, key }, nodes) {
    this.#account = AccountId.fromString(account);
    this.#key = key;
    this.#nodes = nodes.map((node) => AccountId.fromString(node));
  }

  /**
   * @param {string} asset
   * @param {string} network
   */
  findDefaultAsset(asset, network) {
    const token = usdc(network);
    return token?.asset === asset ? token : undefined;
  }

  /**
   * @param {number} x402Version
   * @param {PaymentRequirements} offer
   */
  async createPaymentPayload(x402Version, { asset, amount, payTo, extra }) {
    if (typeof extra.feePayer !== "string") throw new Error("the offer names no extra.feePayer");
    const feePayer = AccountId.fromString(extra.feePayer);
    if (feePayer.equals(this.#account)) throw new Error(`the offer has the buyer, ${feePayer}, pay the network's fee`);

    const units = Long.fromString(amount);
    const transfer = await new TransferTransaction()
      .addTokenTransfer(asset, this.#account, units.negate())
      .addTokenTransfer(asset, payTo, units)
      .setTransactionId(TransactionId.generate(feePayer))
      .setNodeAccountIds(this.#nodes)
      .freeze()
      .sign(this.#key);
    return { x402Version, payload: { transaction: Buffer.from(transfer.toBytes()).toString("base64") } };
  }
}
