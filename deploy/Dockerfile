# From the top of the repository: docker build -f deploy/Dockerfile -t faultgauge .

FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates iproute2 libfaketime maven nftables openjdk-17-jdk-headless \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 faultgauge
COPY --from=build /source/target/release/faultgauge /usr/local/bin/
USER 1000
WORKDIR /home/faultgauge
ENTRYPOINT ["faultgauge"]
