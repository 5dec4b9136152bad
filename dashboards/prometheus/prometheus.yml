global:
  # Faults last seconds, and `faultgauge export` writes one reading a second too.
  scrape_interval: 1s
  evaluation_interval: 5s

rule_files:
  - alerts.yml
  # `faultgauge export HISTORY` adds history.rules.yml.
  - "*.rules.yml"

scrape_configs:
  # faultgauge run SCENARIO --listen 9464
  - job_name: faultgauge
    static_configs:
      - targets: ["127.0.0.1:9464"]
