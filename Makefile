export PATH := $(HOME)/.cargo/bin:$(PATH):$(CURDIR)/target/tools/bin:$(CURDIR)/target/otelcol

NEXTEST := cargo nextest run --workspace --locked
# One macro declares the faults' modules, and `cargo fmt` cannot see through it.
# Nor does it know the Rust probe, which is built against the client that a run asks for.
UNSEEN := --edition 2024 faults/src/fault/*.rs workloads/probes/fluss-rust/main.rs

.PHONY: demo test test-real test-kubernetes smoke soak format lint bench dist

# Builds, and runs chaos on a real Fluss cluster.
demo:
	@scripts/set-up.sh demo
	cargo build --release --locked
	cargo run --release --locked --quiet -- run fluss/tour

# Runs the tests that need no real server. Those that are ignored need FAULTGAUGE_TEST_DATA.
test:
	@scripts/set-up.sh test
	$(NEXTEST) $(if $(FAULTGAUGE_TEST_DATA),--run-ignored all) $(ONLY)

# Runs the tests on real servers, and the manual's commands. ONLY=kafka runs some of them.
test-real:
	@scripts/set-up.sh test-real
	$(NEXTEST) --profile real $(ONLY)

# Runs the tests on a real Kubernetes control plane, with a fixture for its node.
test-kubernetes:
	@scripts/set-up.sh test-kubernetes
	PATH="$(CURDIR)/target/kubernetes/bin:$$PATH" $(NEXTEST) --profile kubernetes $(if $(FAULTGAUGE_TEST_DATA),--run-ignored all) $(ONLY)

# Runs one of the tests on real servers, on real Fluss.
smoke:
	@scripts/set-up.sh smoke
	$(NEXTEST) --profile real known_bugs::a_real_loss

# Runs 260 random scenarios of overlapping faults, in about an hour. ONLY=etcd runs those of one test.
soak:
	@scripts/set-up.sh test-real
	$(NEXTEST) --profile soak --run-ignored only --no-capture $(ONLY)

format:
	cargo fmt --all
	rustfmt $(UNSEEN)

lint:
	@scripts/set-up.sh lint
	cargo fmt --all --check
	rustfmt --check $(UNSEEN)
	cargo clippy --workspace --all-targets --locked -- -D warnings
	scripts/lint-rust-probe.sh
	shellcheck .ci/run scripts/*.sh benches/*/*.sh
	npm run --prefix reports/web --silent lint
	/usr/bin/python3 -m flake8 --max-line-length 120 --extend-exclude node_modules benches dashboards examples harness reports workloads
	/usr/bin/python3 -m mypy --strict --cache-dir target/mypy benches/load
	/usr/bin/python3 -m mypy --strict --cache-dir target/mypy harness/tests/e2e/fixture
	/usr/bin/python3 -m mypy --strict --cache-dir target/mypy --ignore-missing-imports workloads/probes/fluss-python

# Measures the load generator against its peers, in about half an hour. Keep the machine idle.
bench:
	@scripts/set-up.sh bench
	cargo build --release --locked
	python3 benches/load/run.py $(PARTS)

# Packs a static binary for this machine's architecture.
dist:
	@scripts/set-up.sh dist
	scripts/dist.sh
