# Prometheus and Grafana for faultgauge: `docker compose up --force-recreate`, then http://127.0.0.1:3000.
# This file has never been started, in CI or elsewhere: no container can run where faultgauge is tested.
#
# Both share the host's network, so that Prometheus reaches `faultgauge run --listen 9464`,
# and both listen on loopback only.
services:
  prometheus:
    image: prom/prometheus:v2.42.0
    network_mode: host
    entrypoint: [/bin/sh, -ec]
    # It starts empty each time, with just the metrics.om that `faultgauge export` may have put here.
    # The default retention of 15 days would delete older results.
    command:
      - |
        [ ! -f /faultgauge/metrics.om ] || promtool tsdb create-blocks-from openmetrics /faultgauge/metrics.om /prometheus
        exec prometheus --config.file=/faultgauge/prometheus/prometheus.yml --storage.tsdb.path=/prometheus \
          --storage.tsdb.retention.time=10y --web.listen-address=127.0.0.1:9090
    tmpfs:
      - /prometheus:mode=1777
    volumes:
      - .:/faultgauge:ro

  grafana:
    image: grafana/grafana:11.6.0
    network_mode: host
    environment:
      FAULTGAUGE_DASHBOARDS: /etc/grafana/dashboards
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
