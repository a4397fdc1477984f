#!/usr/bin/env bash
# The files in deploy/, the testnet script and the workflow. It uses the packages of 10-interop-hedera.sh and 20-evm.sh.
set -euo pipefail
source .ci/servers.sh

need_packages procps prometheus systemd
tools=$PWD/target/deploy-tools
[[ -d $tools ]] || micromamba create --quiet --yes --prefix "$tools" --channel conda-forge \
  actionlint=1.7.12 caddy=2.11.2 docker-compose=5.5.1 shellcheck=0.11.0
PATH=$tools/bin:$PATH

actionlint
shellcheck deploy/*.sh scripts/release*.sh scripts/prove-testnet.sh
caddy fmt --diff deploy/Caddyfile >/dev/null
promtool check rules deploy/alerts.yml
promtool test rules interop/deploy/alerts.test.yml

interop/evm/node_modules/.bin/tsc -p interop/deploy
node --test --test-concurrency=4 --test-timeout=600000 --test-reporter=spec interop/deploy/*.test.mjs
