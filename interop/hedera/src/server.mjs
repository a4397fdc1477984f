import { convertToTokenAmount, parseMoney } from "@x402/core/utils";
import { usdc } from "./usdc.mjs";

/** @import { PaymentRequirements, Price, SchemeNetworkServer, SupportedKind } from "@x402/core/types" */

/**
 * The seller's side of `exact` on Hedera. It prices in USDC, and names the facilitator's fee payer.
 *
 * @implements {SchemeNetworkServer}
 */
export class ExactHederaServer {
  scheme = "exact";
  defaultAssetTransferMethod = "cryptoTransfer";
  /** @type {SchemeNetworkServer["paymentFlows"]} */
  paymentFlows = { cryptoTransfer: { supported: ["authorization"], default: "authorization" } };

  /**
   * @param {Price} price
   * @param {string} network
   */
  async parsePrice(price, network) {
    if (typeof price === "object") return price;
    const token = usdc(network);
    if (!token) throw new Error(`${network} is not a Hedera network: use hedera:testnet or hedera:mainnet`);
    return { asset: token.asset, amount: convertToTokenAmount(parseMoney(price).amount, token.decimals) };
  }

  /**
   * @param {PaymentRequirements} offer
   * @param {SupportedKind} supported
   */
  async enhancePaymentRequirements(offer, supported) {
    return { ...offer, extra: { ...offer.extra, feePayer: supported.extra?.feePayer } };
  }
}
