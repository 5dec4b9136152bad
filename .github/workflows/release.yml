# A tag such as v0.1.0 becomes a draft release with static binaries. See docs/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  dependencies:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
      - run: cargo package --workspace --locked

  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: make dist
      - name: Run the packed binary on a real cluster
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          tar -xzf target/dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components=1
          cd "$RUNNER_TEMP"
          ./faultgauge run fluss/tour
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*.tar.gz

  draft:
    if: github.ref_type == 'tag'
    needs: [dependencies, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Check that the tag is the binaries' version
        run: ls "faultgauge-${GITHUB_REF_NAME#v}"-{x86_64,aarch64}-linux.tar.gz
      - run: sha256sum -- *.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
