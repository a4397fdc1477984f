# shellcheck shell=bash
# What a reader does between a page's commands: uses a second terminal, copies what was printed, and funds the float.
# stage.mjs sets the MANUAL_ variables.

set -eEo pipefail
exec >"$HOME/transcript" 2>&1
trap 'echo "This failed: $BASH_COMMAND"' ERR
trap 'for job in $(jobs -pr); do kill "$job" || true; done; wait' EXIT
server='' network='' is_dev=''

# The last text of that pattern that was printed.
printed() { grep -aoE "$1" "$HOME/transcript" | tail -n 1; }

stop() {
  [[ -z $server ]] || { kill "$server" && wait "$server"; }
  server=''
}

# Starts a gateway in place of the last one, and returns once it is healthy.
start() {
  stop
  "$MANUAL_TAB" "$@" >"$HOME/server.out" 2>>"$HOME/server.log" &
  server=$!
  until curl -fso /dev/null "http://127.0.0.1:$MANUAL_PORT/health"; do
    kill -0 "$server"
    sleep 0.1
  done
}

# Pages run side by side, so each has a port of its own. Search and sellers get no way off this machine.
confine() {
  sed -i -E -e "1i listen = \"127.0.0.1:$MANUAL_PORT\"\ndiscovery_url = \"$MANUAL_DISCOVERY\"\nproxy.url = \"$HTTPS_PROXY\"" \
    -e '/^(listen|discovery_url) =/d' gateway.toml
}

# Starts the stand-in for Hedera, and saves the key of its funded account in that file.
hedera_account() {
  "$MANUAL_TAB" dev --no-gateway --json --port 0 >"$HOME/network.json" 2>>"$HOME/server.log" &
  network=$!
  until [[ -s $HOME/network.json ]]; do
    kill -0 "$network"
    sleep 0.1
  done
  TAB_MIRROR_URL=$(about_network '["mirrorUrl"]')
  export TAB_MIRROR_URL
  about_network '["faucet"]["key"]' >"$1"
}

about_network() { python -c "import json, sys; print(json.load(sys.stdin)$1)" <"$HOME/network.json"; }

tab() {
  case $1 in
    serve) start "$@" ;;
    dev)
      start "$@" --port "$MANUAL_PORT"
      is_dev=yes
      eval "$(grep '^export ' "$HOME/server.out")"
      ;;
    init)
      "$MANUAL_TAB" "$@"
      confine
      float=$(printed '0x[0-9a-fA-F]{40}')
      curl -fsS "$MANUAL_FAUCET/$float"
      ;;
    bootstrap)
      [[ -n $network ]] || { echo "Mark this block <!-- first: hedera_account FILE -->" && false; }
      "$MANUAL_TAB" "$@"
      confine
      ;;
    find)
      [[ -z $is_dev ]] || { echo "Under tab dev, this would ask the public discovery service" && false; }
      "$MANUAL_TAB" "$@"
      ;;
    *) "$MANUAL_TAB" "$@" ;;
  esac
}
