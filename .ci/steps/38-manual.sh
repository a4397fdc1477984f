#!/usr/bin/env bash
# The manual's links, size and commands. It uses the packages and the virtualenv of 20-evm.sh.
source .ci/servers.sh

cd interop/manual
npm ci --prefer-offline --no-audit --no-fund
npm run check
npm test
