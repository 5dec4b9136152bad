# Kept apart from ../alerts.yml, since it would fire for good in a Prometheus that gets no history.
groups:
  - name: faultgauge-history
    interval: 1m
    rules:
      # A result bears the time at which its suite began, so 30 h leaves 6 h to run and deliver it.
      # The second half has no suite to name: nothing at all is left within the look-back.
      - alert: FaultgaugeNightMissing
        expr: |
          time() - max by (suite) (max_over_time(faultgauge_history_timestamp_seconds[30d])) > 30 * 3600
          or absent_over_time(faultgauge_history_timestamp_seconds[30d])
        labels:
          severity: warning
        annotations:
          summary: '{{ or $labels.suite "Every suite" }} has had no result for more than 30 hours.'
