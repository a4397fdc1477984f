import { checkFunction, checkMethods, checkOptions } from "./checks.js";
import { homeFolder } from "./config.js";
import { TIMEOUT_MS } from "./deadline.js";
import { type Approver, Guard, guardBehind } from "./guard.js";
import { describe, toJson } from "./job.js";
import { native, type Refusal } from "./native.js";
import { PaymentRefused } from "./signer.js";
import type { Hook, PricedIntent, Ruling } from "./types.js";

/** A seller's 402, as the client has read it. */
interface PaymentRequired {
  x402Version: number;
  resource?: { url?: unknown };
}

interface Creation {
  paymentRequired: PaymentRequired;
  selectedRequirements: object;
}

/** What the guard uses of the `x402Client` of `@x402/core`. */
export interface X402Client {
  createPaymentPayload(paymentRequired: PaymentRequired): Promise<unknown>;
  registerPolicy(policy: <Offer>(version: number, offers: Offer[]) => Offer[]): unknown;
  onBeforePaymentCreation(hook: (creation: Creation) => Promise<void>): unknown;
  onPaymentCreationFailure(hook: (creation: Creation) => Promise<void>): unknown;
}

/** How a client is guarded. */
export interface GuardClientOptions {
  /** What rules on each payment: the `hook` of `createTab`. The default is the guard that `keeperhub-tab init` set up. */
  hook?: Hook;
  /** Puts an ask to a person. Anything but `true` refuses it, as does leaving this out. */
  approve?: (intent: PricedIntent, ask: Ruling) => boolean | Promise<boolean>;
}

/** How the client's error starts when a hook stops it before it signs. */
const ABORTED = "Payment creation aborted";

const guarded = new WeakSet<object>();

function challengeOf(x402Version: number, offer: unknown): string {
  return toJson({ x402Version, accepts: [offer] });
}

/** The client pays a seller's first offer, which may be on a network that Tab does not know. */
function preferPayable<Offer>(version: number, offers: Offer[]): Offer[] {
  const payable = offers.filter((offer) => native.isPayable(challengeOf(version, offer)));
  // With none, one goes on to be refused by name, and recorded.
  return payable.length > 0 ? payable : offers;
}

/** The making of one payment. */
class Attempt {
  /** Whether the client got as far as its signer before it failed. */
  mayBeSigned = false;
  readonly #guard: Guard;
  readonly #version: number;
  readonly #url: string;
  #allowed?: { offer: object; copy: object; allow: object };

  constructor(guard: Guard, { x402Version, resource }: PaymentRequired) {
    this.#guard = guard;
    this.#version = x402Version;
    this.#url = typeof resource?.url === "string" ? resource.url : "";
  }

  async rule(offer: object, approve: Approver | undefined): Promise<void> {
    const copy = JSON.parse(toJson(offer));
    const outcome = await this.#guard.authorizeChosen(challengeOf(this.#version, copy), approve);
    if ("reason" in outcome) throw this.#refused(outcome);
    this.#allowed = { offer, copy, allow: outcome };
  }

  /** Gives the budget back if a later hook stopped the client. A signer that fails may still have signed. */
  async failed(error: unknown): Promise<void> {
    if (!this.#allowed || this.mayBeSigned || !describe(error).startsWith(ABORTED)) return;
    // If this fails the amount stays counted, and the hook's reason is still the one to give.
    await this.#guard.settle("release", this.#allowed.allow).catch(() => {});
  }

  /** Throws unless the payment is the one that was allowed. */
  async check(payment: unknown): Promise<void> {
    if (!this.#allowed) return this.withhold("the client made it without asking");
    const { offer, copy } = this.#allowed;
    const why = native.faultInPayment(this.#version, toJson(copy), toJson(offer), toJson(payment ?? null));
    if (why !== null) await this.withhold(why);
  }

  async withhold(why: string): Promise<never> {
    throw this.#refused(await this.#guard.withhold(why));
  }

  #refused({ reason, message }: Refusal): PaymentRefused {
    return new PaymentRefused(reason, this.#url, message);
  }
}

/**
 * Puts the guard on an official `x402Client`, and returns that client. Each offer is ruled on before it is signed, and
 * each payment is checked against that ruling before the client hands it out.
 *
 * From then on `createPaymentPayload` rejects with `PaymentRefused` if the guard refuses.
 */
export function guardClient<Client extends X402Client>(client: Client, options: GuardClientOptions = {}): Client {
  const methods = ["createPaymentPayload", "registerPolicy", "onBeforePaymentCreation", "onPaymentCreationFailure"] as const;
  checkMethods<X402Client>("client, an x402Client,", client, methods);
  checkOptions("guardClient's options", options, ["hook", "approve"]);
  const { hook, approve } = options;
  if (approve !== undefined) checkFunction("approve", approve);
  if (guarded.has(client)) throw new TypeError("this client is guarded already, and would count each payment twice");
  const guard = "hook" in options
    ? guardBehind(hook as Hook, approve, TIMEOUT_MS)
    : new Guard({ home: homeFolder(true), extras: [], timeoutMs: TIMEOUT_MS });
  guarded.add(client);

  const attempts = new WeakMap<PaymentRequired, Attempt>();
  client.registerPolicy(preferPayable);
  client.onBeforePaymentCreation(async ({ paymentRequired, selectedRequirements }) => {
    const attempt = attempts.get(paymentRequired);
    if (attempt) return attempt.rule(selectedRequirements, approve);
    return new Attempt(guard, paymentRequired).withhold("it was not made through the guarded client's own createPaymentPayload");
  });
  client.onPaymentCreationFailure(async ({ paymentRequired }) => {
    const attempt = attempts.get(paymentRequired);
    if (attempt) attempt.mayBeSigned = true;
  });

  // No hook has the last word: a later one can change a payment, and one for failures can put another in its place.
  const create = client.createPaymentPayload.bind(client);
  client.createPaymentPayload = async (given) => {
    // The copy tells this attempt from another one for the same 402.
    const [paymentRequired, attempt] = [{ ...given }, new Attempt(guard, given)];
    attempts.set(paymentRequired, attempt);
    const payment = await create(paymentRequired).catch(async (error: unknown) => {
      await attempt.failed(error);
      throw error;
    });
    await attempt.check(payment);
    return payment;
  };
  return client;
}
