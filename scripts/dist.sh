#!/usr/bin/env bash
# Packs a static binary for this machine's architecture into target/dist/, with the licences of what is in it.
set -euo pipefail
cd "$(dirname "$0")/.."

target="$(uname -m)-unknown-linux-musl"
rustup target add "$target"
TARGET_CC=musl-gcc cargo build --release --locked --target "$target"
binary="target/$target/release/faultgauge"
if readelf --dynamic "$binary" | grep NEEDED; then
  echo "$binary is not static" >&2
  exit 1
fi

name="faultgauge-$("$binary" --version | cut -d' ' -f2)-$(uname -m)-linux"
folder="target/dist/$name"
rm -rf target/dist
mkdir -p "$folder/licences"
cp "$binary" LICENSE README.md "$folder"

cp reports/web/uplot/LICENSE "$folder/licences/uPlot"

cargo vendor --quiet --locked --versioned-dirs target/vendor >/dev/null
cargo tree --locked --package faultgauge --target "$target" --edges normal,no-proc-macro --prefix none --format '{p} {l}' |
  sed '/^faultgauge/d; s/ (\*)$//' | sort -u >"$folder/licences/list.txt"
while read -r crate version _; do
  (cd target/vendor && find "$crate-${version#v}" -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
    -exec cp --parents -t "$OLDPWD/$folder/licences" {} +)
done <"$folder/licences/list.txt"

tar -czf "$folder.tar.gz" -C target/dist "$name"
echo "$folder.tar.gz"
