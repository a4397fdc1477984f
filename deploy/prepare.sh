#!/usr/bin/env bash
# Writes what compose.yaml needs: .env, and a config and new secrets in state/. It overwrites nothing.
#
#   deploy/prepare.sh tab.example.com
set -euo pipefail
cd "$(dirname "$0")"

fail() { echo "error: $*" >&2 && exit 1; }
domain=$(tr '[:upper:]' '[:lower:]' <<<"${1-}")
[[ $# == 1 && $domain =~ ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$ ]] || fail "name the gateway's host, such as tab.example.com, and not \"$*\""
[[ ! -e state && ! -e .env ]] || fail "$PWD has a state folder or a .env already, and its key may hold money"

umask 077
mkdir -p state/{gateway,backups,proxy}
for name in evm.key admin.token postgres.password; do
  openssl rand -hex 32 >"state/gateway/$name"
done
sed "s/DOMAIN/$domain/" gateway.toml >state/gateway/gateway.toml
# PostgreSQL reads its copy as a user of its own. On this machine, the folder keeps others out.
install -m 644 state/gateway/postgres.password state

user=$(id -u):$(id -g)
if ((EUID == 0)); then
  user=10001:10001
  chown -R "$user" state
fi
printf 'TAB_DOMAIN=%s\nTAB_USER=%s\n' "$domain" "$user" >.env

echo "Keep a copy of $PWD/state/gateway/evm.key: nothing else can move its money."
echo "Look over gateway.toml beside it, and then run: docker compose up --detach --wait"
