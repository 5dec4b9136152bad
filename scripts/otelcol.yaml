# The OpenTelemetry Collector that `make test-real` exports to, for the Collector's own builder.
dist:
  name: otelcol
  output_path: target/otelcol
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.120.0
exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.120.0
