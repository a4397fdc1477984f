#!/usr/bin/env bash
# Pays a seller once on a test network, and has the verifier find that payment on the ledger. It needs `tab` and curl.
#
#   prove-testnet.sh base-sepolia   FOLDER SELLER_URL         any seller that asks 0.05 or less for a GET
#   prove-testnet.sh hedera-testnet FOLDER ACCOUNT KEY_FILE   an account with 100 hbar; Tab's demo seller is paid
#
# FOLDER keeps the keys and the books. The first run stops at the float to fund: send it test USDC, and run this again.
# On that first run, TAB_EVM_RPC_URL can name another node, and TAB_MIRROR_URL a stand-in for Hedera on 127.0.0.1.
set -euo pipefail

fail() { echo "error: $*" >&2 && exit 1; }
case "${1-} $#" in
  "base-sepolia 3") network=base-sepolia url=$3 ;;
  "hedera-testnet 4") network=testnet key=$(cd "$(dirname "$4")" && pwd)/${4##*/} ;;
  *) fail "this pays on test networks only. Give it: base-sepolia FOLDER SELLER_URL, or hedera-testnet FOLDER ACCOUNT KEY_FILE" ;;
esac
# Tab asks an EVM node which chain it serves. A mirror cannot be asked, so only testnet's own will do.
[[ $network != testnet || ${TAB_MIRROR_URL-} =~ ^(http://127\.0\.0\.1:[0-9]+/?)?$ ]] || fail "unset TAB_MIRROR_URL: it could be mainnet's"
# Nothing of another gateway's, such as its key or its address, may reach this one.
for name in "${!TAB_@}" "${!TOPIC_@}"; do
  [[ $name == TAB_EVM_RPC_URL && $network != testnet || $name == TAB_MIRROR_URL && $network == testnet ]] || unset "$name"
done

mkdir -p "$2" && cd "$2"
[[ -e .$network || -z $(ls -A) ]] || fail "$2 has files that are not from a proof on $1; name a new folder"
touch ".$network"
[[ ! -e gateway.toml ]] || grep -Eq "^network = \"(hedera:)?$network\"" gateway.toml || fail "$2/gateway.toml is not for $1"

trap 'jobs -p | xargs kill 2>/dev/null || true; wait' EXIT
# Starts a server on a free port, and sets `at` to its URL.
start() {
  : >"$1.log"
  tab "$1" --listen 127.0.0.1:0 >>"$1.log" 2>&1 &
  until at=$(grep -Eo '(Selling |serving url=)http://[0-9.:]+' "$1.log" | grep -o 'http.*'); do
    kill -0 $! 2>/dev/null || fail "tab $1 stopped: $(<"$1.log")"
    sleep 0.2
  done
}

if [[ $network == testnet ]]; then
  tab bootstrap --network testnet --account "$3" --key-file "$key" >/dev/null
  sed -i.old 's/^allow_hosts = \[\]/allow_hosts = ["127.0.0.1"]/' gateway.toml && rm gateway.toml.old
  start seller && url=$at/feed/1
  verify() { tab verify --network testnet "$@"; }
else
  [[ -e gateway.toml ]] || tab init --network base-sepolia >/dev/null
  # The gateway and the verifier both ask the config's node.
  unset TAB_EVM_RPC_URL
  verify() { tab export books | tab verify --books - "$@"; }
fi
start serve
gateway=$!
export TAB_GATEWAY_URL=$at TAB_ACCOUNT_ID TAB_ADMIN_TOKEN TAB_TOKEN
TAB_ACCOUNT_ID=proof-$(date +%s)-$$ TAB_ADMIN_TOKEN=$(<admin.token)
metrics() { curl --fail --silent --show-error --noproxy '*' --header @- "$at/metrics" <<<"Authorization: Bearer $TAB_ADMIN_TOKEN"; }
empty=$(metrics | sed -n 's/^tab_float_usdc{.*account="\(.*\)"} 0\.0$/\1/p')
[[ -z $empty ]] || fail "the float is empty; on $1, send test USDC to $empty and run this again"
host=${url#*://} && host=${host%%[/?]*}
TAB_TOKEN=$(tab tabs open "$TAB_ACCOUNT_ID" --allowance 0.05 --every month --allow-host "$host" | grep -Eom1 'tab_[[:alnum:]_-]+')

is_paid() { tab purchases "$TAB_ACCOUNT_ID" --outcome paid --json | grep -q transactionId; }
is_decided() { grep -q '"pending": *\[\]' verdict.json; }
tab spend "$url" --max 0.05 --output reply
is_paid || fail "nothing was paid"

echo "Waiting for the ledger's last word. On Base Sepolia that takes 20 to 30 minutes."
# Until the mirror shows the payment, or its block is final, a verdict may not cover it.
until grep -Eq '^tab_unresolved_payments 0(\.0)?$' <<<"$(metrics)"; do
  kill -0 "$gateway" 2>/dev/null || fail "tab serve stopped: $(tail -n 5 serve.log)"
  ((SECONDS < 3600)) || fail "the ledger has not decided the payment in an hour"
  sleep 5
done
failures=0
# A public node fails now and then, so only five failures in a row end the wait before its hour.
while ((SECONDS < 3600 && failures < 5)); do
  if verify --json >verdict.json; then failures=0; else ((++failures)); fi
  if is_decided; then break; fi
  sleep 5
done
verify
{ is_decided && is_paid; } || fail "the ledger does not show the payment"
tab purchases
echo "PROVED: a payment on $1 is in the books and on the ledger."
