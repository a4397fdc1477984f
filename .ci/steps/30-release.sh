#!/usr/bin/env bash
# Today's gateway on the first release's databases and topics.
set -euo pipefail
source .ci/servers.sh

if ! command -v sqlite3 >/dev/null; then
  sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends sqlite3 >/dev/null
fi

cd interop/evm
npm ci --prefer-offline --no-audit --no-fund
npx tsc -p release
node --test release.test.mjs
