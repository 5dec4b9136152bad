# Builds a pull request and its base, runs the gate on the two, and posts the result. See docs/gate.md.
# It is for the repository of the server under test, and does nothing until FAULTGAUGE_BUILD is set.
name: Gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    if: vars.FAULTGAUGE_BUILD != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      BUILD: ${{ vars.FAULTGAUGE_BUILD }}
      DIST: ${{ vars.FAULTGAUGE_DIST || 'build-target' }}
      SUITE: ${{ vars.FAULTGAUGE_GATE_SUITE || 'fluss/pull-request' }}
    steps:
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.FAULTGAUGE_REPOSITORY }}
          ref: ${{ vars.FAULTGAUGE_REF }}
          path: faultgauge
          persist-credentials: false
      # This is the pull request merged into its base, so the first parent differs by the change alone.
      - uses: actions/checkout@v4
        with:
          path: candidate
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - name: Prepare the machine
        run: |
          cargo install --locked --path faultgauge/harness
          sudo apt-get update -qq
          sudo apt-get install -y -qq iproute2 nftables
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          faultgauge doctor
      - name: Build both sides
        run: |
          git -C candidate worktree add ../baseline HEAD^1
          for side in baseline candidate; do (cd "$side" && bash -ec "$BUILD"); done
      - name: Run the gate
        run: faultgauge nightly "$SUITE" --dist "candidate/$DIST" --baseline "dist=baseline/$DIST" --for 15m --out gate
      - name: Pack the result
        if: always() && hashFiles('gate/summary.md') != ''
        run: |
          cat gate/summary.md >> "$GITHUB_STEP_SUMMARY"
          cp gate/summary.md .
          tar -czf gate.tar.gz gate
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: |
            gate.tar.gz
            summary.md
          overwrite: true

  # Only this job may write, and it runs no code of the pull request. That of a fork gets no such right.
  post:
    needs: gate
    if: ${{ !cancelled() && needs.gate.result != 'skipped' && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: gate
      - name: Post the result
        # A comment holds at most 65,536 characters.
        run: head -c 60000 summary.md | gh pr comment "$NUMBER" --body-file - --edit-last --create-if-none
