# Each night, runs a suite and a hunt on three machines each, and joins their results. See docs/nightly.md.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night builds on the history that the one before it saved.
concurrency: nightly

env:
  SUITE: ${{ vars.FAULTGAUGE_SUITE || 'known-bugs' }}
  POOL: ${{ vars.FAULTGAUGE_POOL || 'fluss/explore' }}

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.FAULTGAUGE_REPOSITORY || github.repository }}
          ref: ${{ vars.FAULTGAUGE_REF }}
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v4
        with:
          name: faultgauge
          path: target/release/faultgauge

  shard:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: faultgauge
          path: ${{ runner.temp }}
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - name: Prepare the machine
        run: |
          sudo install "$RUNNER_TEMP/faultgauge" /usr/local/bin/
          sudo apt-get update -qq
          sudo apt-get install -y -qq iproute2 nftables
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          faultgauge doctor
      - uses: actions/cache@v4
        with:
          path: ~/.cache/faultgauge
          key: faultgauge-downloads-${{ matrix.shard }}-${{ env.SUITE }}
      - uses: actions/cache/restore@v4
        with:
          path: history
          key: faultgauge-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: faultgauge-history-
      - name: Run this shard
        # Whatever the runs showed, the report gives the verdict. Only bad input fails here.
        run: |
          mkdir -p history
          faultgauge nightly "$SUITE" --shard "$SHARD/$SHARDS" --out "shards/$SHARD" \
            --history history --label "commit=$GITHUB_SHA" || [ $? -ne 2 ]
      - name: Pack the results
        # An artifact refuses some characters in file names, and a tar file does not.
        if: always()
        run: tar -czf "shard-$SHARD.tar.gz" shards history
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.tar.gz
          overwrite: true
          retention-days: 2

  report:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: "{faultgauge,shard-*}"
          merge-multiple: true
      - name: Join the shards
        run: |
          chmod +x faultgauge
          for shard in shard-*.tar.gz; do tar -xzf "$shard"; done
          ./faultgauge report shards
      - name: Publish the report
        if: always()
        run: |
          cat shards/summary.md >> "$GITHUB_STEP_SUMMARY"
          tar -czf nightly.tar.gz shards history
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: history
          key: faultgauge-history-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nightly
          path: |
            nightly.tar.gz
            shards/junit.xml
          overwrite: true

  hunt:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: faultgauge
          path: ${{ runner.temp }}
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - name: Prepare the machine
        run: |
          sudo install "$RUNNER_TEMP/faultgauge" /usr/local/bin/
          sudo apt-get update -qq
          sudo apt-get install -y -qq iproute2 nftables
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          faultgauge doctor
      - name: Hunt
        run: |
          faultgauge hunt "$POOL" --for 1h --seed "$GITHUB_RUN_NUMBER" --shard "$SHARD/$SHARDS" \
            --out "hunts/$SHARD" --label "commit=$GITHUB_SHA" || [ $? -ne 2 ]
      - name: Pack the results
        if: always()
        run: tar -czf "hunt-$SHARD.tar.gz" hunts
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: hunt-${{ matrix.shard }}
          path: hunt-${{ matrix.shard }}.tar.gz
          overwrite: true
          retention-days: 2

  findings:
    needs: [build, hunt]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: "{faultgauge,hunt-*}"
          merge-multiple: true
      - name: Join the shards
        run: |
          chmod +x faultgauge
          for shard in hunt-*.tar.gz; do tar -xzf "$shard"; done
          ./faultgauge report hunts
      - name: Publish the findings
        if: always()
        run: |
          cat hunts/summary.md >> "$GITHUB_STEP_SUMMARY"
          tar -czf findings.tar.gz hunts
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: hunt
          path: |
            findings.tar.gz
            hunts/junit.xml
          overwrite: true
