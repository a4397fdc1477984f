import { describe } from "./job.js";
import type { PaymentSigner } from "./signer.js";
import type { Hook } from "./types.js";

export const PEER = "@keeperhub/wallet";

interface Peer {
  createPreToolUseHook(): Hook | Promise<Hook>;
  paymentSigner: PaymentSigner;
}

/** KeeperHub's wallet, if it is installed. One that is installed but broken is an error: its rules must not lapse. */
export async function loadPeer(): Promise<Peer | undefined> {
  try {
    return await import(PEER);
  } catch (cause) {
    const why = describe(cause);
    if (why.startsWith(`Cannot find package '${PEER}'`)) return undefined;
    throw new Error(`${PEER} is installed, but does not load: ${why}`, { cause });
  }
}
