# Prometheus and Grafana for faultgauge: `docker compose up`, then http://127.0.0.1:3000.
# This file has never been started, in CI or elsewhere: no container can run where faultgauge is tested.
#
# Both share the host's network, so that Prometheus reaches `faultgauge run --listen 9464`,
# and both listen on loopback only.
services:
  # Loads metrics.om, if `faultgauge export` has put one here, once.
  backfill:
    image: prom/prometheus:v2.42.0
    network_mode: none
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        if [ -f /faultgauge/metrics.om ] && [ ! -f /prometheus/backfilled ]; then
          promtool tsdb create-blocks-from openmetrics /faultgauge/metrics.om /prometheus
          touch /prometheus/backfilled
        fi
    volumes:
      - .:/faultgauge:ro
      - prometheus:/prometheus

  prometheus:
    image: prom/prometheus:v2.42.0
    network_mode: host
    depends_on:
      backfill:
        condition: service_completed_successfully
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      # The default of 15 days would delete older results.
      - --storage.tsdb.retention.time=10y
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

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

volumes:
  prometheus:
