#!/usr/bin/env bash
# The simulator's slow scenario, and a check of the fuzz targets, which are a workspace of their own.
cargo test --workspace --locked --test sim -- --ignored

cargo fmt --manifest-path fuzz/Cargo.toml --check
# Nothing is linked, so libFuzzer itself need not be built.
CUSTOM_LIBFUZZER_PATH=unused/libfuzzer.a cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target --locked -- -D warnings
