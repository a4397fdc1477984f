// `import` and `require` share one copy, so `instanceof PaymentRefused` holds across them.
export * from "./index.js";
