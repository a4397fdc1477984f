import type { components } from "./api.js";

/** Why a call has no result. A refusal is a result, and `spend` reports its faults as one too. */
export class TabError extends Error {
  override name = "TabError";
  /** The gateway's code, such as `TAB_NOT_FOUND`, or the client's own: `GATEWAY_UNREACHABLE` or `NO_REPLY`. */
  readonly code: string;
  /** The HTTP status, if the gateway itself reported the fault. */
  readonly status?: number;
  /** The hold of the payment concerned. */
  readonly holdId?: string;
  /** With `CHALLENGE_UNEVALUABLE`, why each offer was declined. */
  readonly reasons: string[];
  /** Why the seller turned the payment down, if it said. It is the seller's text. */
  readonly sellerReason?: string;

  constructor(fault: components["schemas"]["ApiError"], origin: { status?: number; cause?: unknown } = {}) {
    super(fault.error, "cause" in origin ? { cause: origin.cause } : undefined);
    this.code = fault.code;
    this.status = origin.status;
    this.holdId = fault.holdId ?? undefined;
    this.reasons = fault.reasons ?? [];
    this.sellerReason = fault.sellerReason ?? undefined;
  }
}

export function badRequest(error: string): TabError {
  return new TabError({ code: "BAD_REQUEST", error });
}
