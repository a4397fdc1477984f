/** @type {Readonly<Record<string, string>>} */
const TOKENS = { "hedera:mainnet": "0.0.456858", "hedera:testnet": "0.0.429274" };

/**
 * USDC on a network, or nothing if the network is not Hedera's.
 *
 * @param {string} network
 * @returns {import("@x402/core/types").DefaultAsset | undefined}
 */
export function usdc(network) {
  const asset = TOKENS[network];
  return asset === undefined ? undefined : { asset, decimals: 6, symbol: "USDC" };
}
