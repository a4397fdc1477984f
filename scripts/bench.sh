#!/usr/bin/env bash
# Runs every benchmark, or the named ones, and prints each figure beside its baseline and target.
# It needs Linux, Node and GNU time. docs/how-it-works/performance.md has the method.
set -euo pipefail
cd "$(dirname "$0")/.."

rows=(base postgres bytes calls rules consensus footprint pay streams report verify guard)
for row in "$@"; do
  [[ " ${rows[*]} " == *" $row "* ]] || { echo "there is no benchmark '$row'; they are: ${rows[*]}" >&2 && exit 2; }
done
(($# == 0)) || rows=("$@")

# A thousand spends in flight are several thousand sockets.
ulimit -n "$(ulimit -Hn)"
for peer in interop/hedera interop/evm; do
  [[ -d $peer/node_modules ]] || npm ci --prefix "$peer" --no-audit --no-fund
done
# shellcheck source=.ci/servers.sh
[[ " ${rows[*]} " != *" postgres "* || -n ${TAB_TEST_POSTGRES:-} ]] || source .ci/servers.sh
# All is built first, so that no compiler runs beside a measurement.
cargo bench --workspace --locked --no-run --bench gateway --bench replay --bench hook

for row in "${rows[@]}"; do
  case $row in
    verify) bench=(replay) ;;
    guard) bench=(hook) ;;
    *) bench=(gateway -- "$row") ;;
  esac
  # Of the gateways' logs, only trouble is shown.
  cargo bench --workspace --locked --quiet --bench "${bench[@]}" 2>&1 | grep --line-buffered -v '"level":"INFO"'
done
