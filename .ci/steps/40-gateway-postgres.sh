#!/usr/bin/env bash
# The gateway's store, and several gateways at once, on a real PostgreSQL.
set -euo pipefail
source .ci/servers.sh

cargo test --workspace --locked --lib --test gateway -- --ignored on_postgres operator::
