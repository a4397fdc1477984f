#!/usr/bin/env bash
# Times a cold build up to the first payment, for this commit and for the first release, each by its README's first command.
# Downloads are not timed. It needs port 8402, and leaves each build's `--timings` page in target/first-run.
set -euo pipefail
cd "$(dirname "$0")/.."

checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p target/first-run

# Starts the gateway that was just built, and returns once it has paid its seller.
pay() {
  local seller
  HOME=$PWD "$1" dev >dev.log 2>&1 &
  local gateway=$!
  until seller=$(grep -om1 'http://127.0.0.1:[0-9]*/feed/25' dev.log); do
    kill -0 "$gateway" || { cat dev.log >&2 && return 1; }
    sleep 0.1
  done
  curl -sS http://127.0.0.1:8402/v1/spend -d '{"tab":"0.0.1004","url":"'"$seller"'"}' >spend.json || true
  kill "$gateway" && wait "$gateway"
  grep -q '"paid"' spend.json || { cat spend.json >&2 && return 1; }
}

# Prints the seconds from nothing built to the first payment. Arguments: a commit, its binary, and cargo's.
first_payment() (
  mkdir "$scratch/$1" && cd "$scratch/$1"
  git -C "$checkout" archive "$1" | tar -x
  cargo fetch --locked --quiet
  SECONDS=0
  cargo "${@:3}" --locked --quiet --timings
  pay "$2"
  echo "$SECONDS"
  cp target/cargo-timings/cargo-timing.html "$checkout/target/first-run/$1.html"
)

now=$(first_payment HEAD installed/bin/tab install --profile quick --path . --root installed)
first=$(first_payment 32ebd81 target/release/tab build --release --bin tab)
awk -v now="$now" -v first="$first" 'BEGIN {
  printf "this commit %d s, the first release %d s: %.2f of it (target: at most 0.5)\n", now, first, now / first
}'
