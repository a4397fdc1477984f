export { createTab } from "./client.js";
export type { TabClient } from "./client.js";
export { TabError } from "./error.js";
export type { TabOptions } from "./gateway.js";
export type { QuoteRequest, SpendRequest } from "./request.js";
export type { Delivery, SpendFailed, SpendFree, SpendPaid, SpendRefused, SpendResult } from "./spend.js";
export type * from "./types.js";
