export PATH := $(HOME)/.cargo/bin:$(PATH)

.PHONY: demo test test-real soak lint bench dist

# Builds, and runs chaos on a real Fluss cluster.
demo:
	@scripts/set-up.sh demo
	cargo build --release --locked
	cargo run --release --locked --quiet -- run fluss/tour

# An ignored test needs FAULTGAUGE_TEST_DATA, or is a long one in a module named `soak`.
test:
	@scripts/set-up.sh test
	cargo test --workspace --locked --no-fail-fast -- --skip real:: $(if $(FAULTGAUGE_TEST_DATA),--include-ignored --skip soak::)

# Runs the tests on real servers, which are those in a module named `real`. ONLY=kafka runs some of them.
test-real:
	@scripts/set-up.sh test
	cargo test --workspace --locked --test e2e -- real::$(ONLY)

# Runs 260 random scenarios of overlapping faults, in about an hour. ONLY=etcd runs those of one test.
soak:
	@scripts/set-up.sh test
	cargo test --workspace --locked --test e2e -- --ignored --nocapture soak::$(ONLY)

lint:
	@scripts/set-up.sh lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	shellcheck .ci/run scripts/*.sh benches/*/*.sh
	/usr/bin/python3 -m flake8 --max-line-length 120 benches dashboards examples harness reports workloads
	/usr/bin/python3 -m mypy --strict --cache-dir target/mypy harness/tests/e2e/fixture

# Measures the load generator against its peers, in about 25 minutes. Keep the machine idle.
bench:
	@scripts/set-up.sh bench
	cargo build --release --locked
	python3 benches/load/run.py $(PARTS)

# Packs a static binary for this machine's architecture.
dist:
	@scripts/set-up.sh dist
	scripts/dist.sh
