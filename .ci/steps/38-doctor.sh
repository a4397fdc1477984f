#!/usr/bin/env bash
# `tab doctor` on Base, and files as people save them. It uses the packages of 20-evm.sh.
source .ci/servers.sh
need_packages sqlite3 faketime

cd interop/evm
node --test --test-concurrency=2 doctor*.test.mjs
