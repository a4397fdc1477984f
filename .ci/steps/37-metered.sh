#!/usr/bin/env bash
# Sellers who charge by use (x402's upto). It uses the packages and the virtualenv of 20-evm.sh.
source .ci/servers.sh

need_packages faketime sqlite3

cd interop/evm
npm ci --prefix permit2 --prefer-offline --no-audit --no-fund
node --test metered.test.mjs
