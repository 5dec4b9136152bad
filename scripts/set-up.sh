#!/usr/bin/env bash
# Installs what is missing for a goal of the Makefile, and says so first.
set -euo pipefail

cd "$(dirname "$0")/.."
PATH="$PATH:/usr/sbin:/sbin:$HOME/.cargo/bin:$PWD/target/tools/bin:$PWD/target/otelcol"
goal="${1:?usage: set-up.sh demo|test|test-real|test-kubernetes|smoke|lint|bench|dist}"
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
  oldest="$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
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

# conda-forge has it ready built, which saves several minutes.
install_nextest() {
  if command -v micromamba >/dev/null; then
    echo "Installing cargo-nextest with micromamba, under target/tools"
    micromamba create --yes --quiet --prefix "$PWD/target/tools" --channel conda-forge cargo-nextest
  else
    echo "Installing cargo-nextest with cargo"
    cargo install --locked cargo-nextest
  fi
}

# is GOAL...: whether it is one of these.
is() {
  [[ " $* " == *" $goal "* ]]
}

if [[ "$(uname)" != Linux ]]; then
  echo "faultgauge runs on Linux only. Use a Linux virtual machine." >&2
  exit 1
fi

need build-essential gcc cc --version
need iproute2 iproute ip -V
need nftables nftables nft --version
has_rust || need curl curl curl --version
if is demo test-real test-kubernetes smoke bench; then
  need default-jdk-headless java-latest-openjdk-devel javac -version
  need maven maven command -v mvn
fi
if is test test-real test-kubernetes lint bench; then
  need python3 python3 /usr/bin/python3 --version
fi
if is test lint; then
  need nodejs nodejs node --version
  need npm nodejs-npm npm --version
fi
if is test; then
  need git git git --version
  need chromium chromium sh -c 'command -v chromium || command -v chromium-browser || command -v google-chrome'
fi
if is test test-real; then
  need libfaketime libfaketime sh -c 'find /usr/lib* -name libfaketimeMT.so.1 | grep -q .'
  need python3-jsonschema python3-jsonschema /usr/bin/python3 -c 'import jsonschema'
  need openssl openssl openssl version
  need prometheus golang-github-prometheus command -v prometheus
  # Newer Debian releases have it in a package of its own.
  need promtool golang-github-prometheus sh -c 'command -v promtool || ! apt-cache show promtool'
fi
if is test-real; then
  need python3-pip python3-pip python3 -m pip --version
  need etcd-server etcd command -v etcd
  need redis-server redis command -v redis-server
  need python3-redis python3-redis /usr/bin/python3 -c 'import redis'
  need golang-go golang sh -c 'command -v otelcol || go version'
fi
if is test-kubernetes; then
  need etcd-server etcd command -v etcd
  need openssl openssl openssl version
  need util-linux util-linux nsenter --version
  need golang-go golang go version
fi
if is bench; then
  need nginx-light nginx nginx -v
  need wrk wrk command -v wrk
  need util-linux util-linux nsenter --version
fi
if is dist; then
  need musl-tools musl-gcc command -v musl-gcc
fi
if is lint; then
  need shellcheck ShellCheck shellcheck --version
  need python3-flake8 python3-flake8 /usr/bin/python3 -m flake8 --version
  need python3-mypy python3-mypy /usr/bin/python3 -m mypy --version
fi

[[ ${#missing[@]} -eq 0 ]] || install_packages "${missing[@]}"
has_rust || install_rust
if is test test-real test-kubernetes smoke && ! command -v cargo-nextest >/dev/null; then
  install_nextest
fi
if is test lint && [[ ! reports/web/node_modules/.package-lock.json -nt reports/web/package-lock.json ]]; then
  echo "Installing the tools for the timeline's scripts with npm, under reports/web/node_modules"
  npm ci --prefix reports/web --ignore-scripts --no-audit --no-fund --silent
fi
if is test-real && ! command -v otelcol >/dev/null; then
  echo "Building the OpenTelemetry Collector with go, under target/otelcol. That needs Go 1.23 or later"
  go run go.opentelemetry.io/collector/cmd/builder@v0.120.0 --config scripts/otelcol.yaml
fi
if is test-kubernetes && [[ ! -x target/kubernetes/bin/kube-apiserver ]]; then
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches Kubernetes from conda-forge." >&2; exit 1; }
  echo "Installing Kubernetes and Helm with micromamba, under target/kubernetes"
  micromamba create --yes --quiet --prefix "$PWD/target/kubernetes" --channel conda-forge \
    kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm
fi
if is bench && ! command -v oha >/dev/null; then
  echo "Installing oha with cargo"
  cargo install --locked oha@1.16.0
fi
if is lint && ! { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1; then
  echo "Installing clippy and rustfmt"
  rustup component add clippy rustfmt
fi
