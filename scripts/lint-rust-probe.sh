#!/usr/bin/env bash
# Runs clippy on the Rust probe. It is no part of the workspace, since a run chooses its client's version.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=target/rust-probe
mkdir -p "$folder"
cp -p workloads/probes/fluss-rust/*.rs "$folder"
{ cat workloads/probes/fluss-rust/manifest.toml; echo 'fluss-rs = "=1.0.0"'; } >"$folder/Cargo.toml"
cargo clippy --quiet --manifest-path "$folder/Cargo.toml" -- -D warnings
