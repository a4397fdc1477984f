#!/usr/bin/env bash
# Hedera's SDK and x402's official packages, against the debug binary.
set -euo pipefail
cd interop/hedera

npm ci --no-audit --no-fund
npm run check
npm test
