#!/usr/bin/env bash
# Times faultgauge's linearizability checker against Porcupine. Needs Go.
set -euo pipefail

histories="$(realpath "${1:?usage: run.sh FOLDER, which holds Jepsen logs and their verdicts.tsv}")"
cd "$(dirname "$0")/../.."
porcupine="$PWD/target/porcupine"

go build -C benches/linearizability/porcupine -o "$porcupine" .
cargo bench --locked --quiet -p faultgauge-reports --bench linearizability -- "$porcupine" "$histories"
