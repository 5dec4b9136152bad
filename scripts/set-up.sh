#!/usr/bin/env bash
# Installs what is missing for `demo`, `test`, `lint`, `bench` or `dist`, and says so first.
set -euo pipefail

PATH="$PATH:/usr/sbin:/sbin:$HOME/.cargo/bin"
goal="${1:?usage: set-up.sh demo|test|lint|bench|dist}"
missing=()

# need DEBIAN_PACKAGE FEDORA_PACKAGE COMMAND...: the package is missing unless the command works.
need() {
  local debian="$1" fedora="$2"
  shift 2
  "$@" >/dev/null 2>&1 && return
  if command -v dnf >/dev/null; then missing+=("$fedora"); else missing+=("$debian"); fi
}

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

service_of() {
  case "$1" in
    etcd-server | nginx-light) echo "${1%-*}" ;;
    *) echo "$1" ;;
  esac
}

install_packages() {
  echo "Installing missing packages: $*"
  if command -v apt-get >/dev/null; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    # These packages start services that listen. The tests start their own.
    for package in "$@"; do
      case "$package" in
        prometheus | etcd-server | redis-server | nginx-light)
          [[ ! -d /run/systemd/system ]] || as_root systemctl disable --now "$(service_of "$package")" ;;
      esac
    done
  elif command -v dnf >/dev/null; then
    as_root dnf install -y "$@"
  else
    echo "There is neither apt-get nor dnf here. Install these by hand, then try again: $*" >&2
    exit 1
  fi
}

has_rust() {
  local oldest have
  oldest="$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$(dirname "$0")/../Cargo.toml")"
  have="$(rustc --version 2>/dev/null | cut -d' ' -f2)" || return 1
  printf '%s\n' "$oldest" "$have" | sort --version-sort --check=quiet
}

install_rust() {
  if ! command -v rustup >/dev/null; then
    echo "Installing Rust with rustup, under $HOME/.cargo"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
  else
    echo "Updating Rust with rustup"
    rustup update stable
  fi
  has_rust || { echo "The default Rust is still too old. Run: rustup default stable" >&2; exit 1; }
}

if [[ "$(uname)" != Linux ]]; then
  echo "faultgauge runs on Linux only. Use a Linux virtual machine." >&2
  exit 1
fi

need build-essential gcc cc --version
need iproute2 iproute ip -V
need nftables nftables nft --version
need default-jdk-headless java-latest-openjdk-devel javac -version
need maven maven command -v mvn
has_rust || need curl curl curl --version
if [[ $goal == bench ]]; then
  need python3 python3 python3 --version
  need nginx-light nginx nginx -v
  need wrk wrk command -v wrk
  need util-linux util-linux nsenter --version
elif [[ $goal == dist ]]; then
  need musl-tools musl-gcc command -v musl-gcc
elif [[ $goal != demo ]]; then
  need libfaketime libfaketime sh -c 'find /usr/lib* -name libfaketimeMT.so.1 | grep -q .'
  need etcd-server etcd command -v etcd
  need redis-server redis command -v redis-server
  need python3-redis python3-redis /usr/bin/python3 -c 'import redis'
  need python3 python3 /usr/bin/python3 --version
  need python3-jsonschema python3-jsonschema /usr/bin/python3 -c 'import jsonschema'
  need openssl openssl openssl version
  need prometheus golang-github-prometheus command -v prometheus
  # Newer Debian releases have it in a package of its own.
  need promtool golang-github-prometheus sh -c 'command -v promtool || ! apt-cache show promtool'
fi
if [[ $goal == lint ]]; then
  need shellcheck ShellCheck shellcheck --version
  need python3-flake8 python3-flake8 /usr/bin/python3 -m flake8 --version
  need python3-mypy python3-mypy /usr/bin/python3 -m mypy --version
fi

[[ ${#missing[@]} -eq 0 ]] || install_packages "${missing[@]}"
has_rust || install_rust
if [[ $goal == bench ]] && ! command -v oha >/dev/null; then
  echo "Installing oha with cargo"
  cargo install --locked oha
fi
if [[ $goal == lint ]] && ! { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1; then
  echo "Installing clippy and rustfmt"
  rustup component add clippy rustfmt
fi
