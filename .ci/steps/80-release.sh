#!/usr/bin/env bash
# A release of the debug build, each of its files outside the checkout, and the Python package's linter and types.
set -euo pipefail
source .ci/debian.sh
need_packages python3-venv
release=$(mktemp -d)
trap 'rm -rf "$release"' EXIT

TAB_PROFILE=dev scripts/release.sh "$release"
scripts/release-check.sh "$release"

PATH=$PWD/target/python-tools/bin:$PATH
cd packages/python
ruff format --check
ruff check
mypy
