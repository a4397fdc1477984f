#!/usr/bin/env bash
# Installs both binaries outside the checkout, from git and from the packaged crates, and runs the demo from each.
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The dependencies are built once for both, with the profile that the README names.
export CARGO_TARGET_DIR=$checkout/target

try() {
  HOME=$scratch "$1/bin/keeperhub-tab" --version
  HOME=$scratch "$1/bin/tab" demo | tail -n 4
}

cargo package --workspace --locked --no-verify --allow-dirty --exclude tab-node --exclude tab-sim
cd "$scratch"

cargo install --profile quick --locked --root from-git --git "file://$checkout" --rev "$(git -C "$checkout" rev-parse HEAD)" tab-cli
try from-git

mkdir crates
patches=()
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
  tar -xzf "$crate" -C crates
  folder=$(basename "$crate" .crate)
  [[ $folder == tab-cli-* ]] || patches+=(--config "patch.crates-io.${folder%-*}.path='$scratch/crates/$folder'")
done
cargo install --profile quick --root from-crates --path crates/tab-cli-* "${patches[@]}"
try from-crates
