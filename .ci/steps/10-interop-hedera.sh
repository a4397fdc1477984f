#!/usr/bin/env bash
# Tab against a public topic's messages, Hedera's SDK and x402's official packages.
set -euo pipefail
cargo test --workspace --locked --test hedera -- --ignored

cd interop/hedera

npm ci --no-audit --no-fund
npm run check
npm test
