#!/usr/bin/env bash
# The guard's npm package: its tests, and the docs' examples against the packed tarball.
source .ci/servers.sh
cd packages/keeperhub-tab
npm ci --no-audit --no-fund
npm run check
TAB_PROFILE=dev npm run build
npm test
