#!/usr/bin/env bash
# Installs each file of a release outside the checkout, with no Rust on the PATH, and has it do its main job.
#
#   scripts/release-check.sh FOLDER
#
# It needs Node 20 and Python. All that it pays is on a local chain or the stand-in for Hedera.
set -euo pipefail

TAB_RELEASE=$(cd "${1:?name the folder that scripts/release.sh wrote}" && pwd)
cd "$(dirname "$0")/.."
export TAB_RELEASE TAB_PYTHON_TOOLS=$PWD/target/python-tools/bin

python3 -m venv target/python-tools
"$TAB_PYTHON_TOOLS/pip" install --quiet --disable-pip-version-check --requirement packages/python/requirements-dev.txt
"$TAB_PYTHON_TOOLS/pip" install --quiet --disable-pip-version-check --no-index --force-reinstall "$TAB_RELEASE"/*.whl
for folder in interop/evm interop/mcp packages/agent-kit; do
  [[ -d $folder/node_modules ]] || npm ci --prefix "$folder" --prefer-offline --no-audit --no-fund
done

node --test --test-reporter=spec interop/install/*.test.mjs
"$TAB_PYTHON_TOOLS/pytest" --quiet packages/python/tests
