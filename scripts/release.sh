#!/usr/bin/env bash
# Builds a release for this machine's platform into a new or empty folder, and publishes nothing.
#
#   scripts/release.sh FOLDER
#
# TAB_PROFILE names Cargo's profile, which is `release` unless it is set. It needs Rust, a C compiler, Node 20 and Python with pip.
set -euo pipefail

fail() { echo "error: $*" >&2 && exit 1; }
(($# == 1)) || fail "name one folder to write the release in: $0 FOLDER"
mkdir -p "$1"
[[ -z $(ls -A "$1") ]] || fail "$1 is not empty; name a new folder"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
export TAB_PROFILE=${TAB_PROFILE:-release}
# The oldest macOS that runs on both architectures. Its tar would otherwise add files of metadata.
export MACOSX_DEPLOYMENT_TARGET=11.0 COPYFILE_DISABLE=1
os=$(node -p process.platform) cpu=$(node -p process.arch)

version=$(cargo pkgid --locked tab-cli) && version=${version##*[#@]}
for manifest in packages/*/package.json packages/python/pyproject.toml; do
  grep -Eq "^ *\"?version\"?(:| =) \"$version\"" "$manifest" || fail "$manifest does not have Cargo's version, $version"
done

# With the whole workspace's features, what `cargo build --workspace` has built is not built again.
cargo build --locked --profile "$TAB_PROFILE" --workspace --lib --bin tab --bin keeperhub-tab \
  --message-format=json-render-diagnostics >"$stage/cargo.json"
built=$(sed -n 's|.*"executable":"\(.*\)/tab".*|\1|p' "$stage/cargo.json")

archive=tab-$version-$os-$cpu
mkdir "$stage/$archive"
cp "$built/tab" "$built/keeperhub-tab" LICENSE README.md "$stage/$archive"
tar -czf "$out/$archive.tar.gz" -C "$stage" "$archive"

TAB_BINARIES=$built python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$out" ./packages/python

for name in sdk agent-kit keeperhub-tab; do
  rm -rf "packages/$name/dist"
  npm ci --prefix "packages/$name" --prefer-offline --no-audit --no-fund --loglevel=error
  npm run build --prefix "packages/$name" --loglevel=error
done
npm pack --ignore-scripts --loglevel=error --pack-destination "$out" ./packages/sdk ./packages/agent-kit

# Packs a package of packages/ with the files staged for it. Each tarball is whole, so it needs no registry, and npm
# refuses it on another platform.
pack_for_platform() (
  cp "packages/$1"/{package.json,README.md,LICENSE} "$stage/$1"
  cd "$stage/$1"
  npm pkg delete scripts devDependencies
  npm pkg set "os[0]=$os" "cpu[0]=$cpu"
  [[ $os != linux ]] || npm pkg set "libc[0]=glibc"
  packed=$(npm pack --loglevel=error)
  mv "$packed" "$out/${packed%.tgz}-$os-$cpu.tgz"
)

mkdir -p "$stage/cli/bin" "$stage/keeperhub-tab/native"
cp "$built/tab" "$built/keeperhub-tab" "$stage/cli/bin"
pack_for_platform cli
cp -R packages/keeperhub-tab/dist "$stage/keeperhub-tab"
cp -R "packages/keeperhub-tab/native/$os-$cpu" "$stage/keeperhub-tab/native"
pack_for_platform keeperhub-tab

cd "$out"
shasum -a 256 -- * >"$stage/SHA256SUMS"
mv "$stage/SHA256SUMS" .
cat SHA256SUMS
