/** Its limit and its reason differ from those of Tab's own rules, so a test can tell which of the two answered. */
export async function createPreToolUseHook() {
  return async ({ tool_input: input }) => {
    const amount = BigInt(input?.paymentChallenge?.amount ?? 0);
    return amount > 4_000_000n ? { decision: "deny", reason: "MOCK_WALLET_LIMIT" } : { decision: "allow" };
  };
}

/** Like the real one, it prefers MPP, pays the first offer, and sends to `resource.url`, by POST unless told otherwise. */
export const paymentSigner = {
  async pay(response, { method = "POST", headers, body } = {}) {
    const { accepts, resource } = JSON.parse(Buffer.from(response.headers.get("payment-required"), "base64"));
    const paying = new Headers(headers);
    paying.set("payment-signature", JSON.stringify(response.headers.get("www-authenticate") ?? accepts[0]));
    return fetch(resource?.url ?? response.url, { method, headers: paying, body });
  },
};
