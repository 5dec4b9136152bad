# promtool test rules alerts.test.yml
rule_files:
  - alerts.yml
evaluation_interval: 1h

tests:
  - name: One suite stops, and the other only drops a cell
    interval: 1d
    input_series:
      - { series: 'faultgauge_history_timestamp_seconds{suite="stops",cell="a"}', values: 0 86400 }
      - { series: 'faultgauge_history_timestamp_seconds{suite="goes-on",cell="a"}', values: 0+86400x20 }
      - { series: 'faultgauge_history_timestamp_seconds{suite="goes-on",cell="dropped"}', values: "0" }
    alert_rule_test:
      - { alertname: FaultgaugeNightMissing, eval_time: 53h, exp_alerts: [] }
      - alertname: FaultgaugeNightMissing
        eval_time: 55h
        exp_alerts: &stopped
          - exp_labels: { suite: stops, severity: warning }
            exp_annotations:
              summary: stops has had no result for more than 30 hours.
      - { alertname: FaultgaugeNightMissing, eval_time: 20d, exp_alerts: *stopped }

  - name: A suite comes back, and then vanishes
    interval: 1d
    input_series:
      - { series: 'faultgauge_history_timestamp_seconds{suite="s",cell="a"}', values: 0 _ 172800 }
    alert_rule_test:
      - { alertname: FaultgaugeNightMissing, eval_time: 49h, exp_alerts: [] }
      - alertname: FaultgaugeNightMissing
        eval_time: 33d
        exp_alerts: &nothing
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Every suite has had no result for more than 30 hours.

  - name: Nothing was ever loaded
    interval: 1d
    alert_rule_test:
      - { alertname: FaultgaugeNightMissing, eval_time: 1h, exp_alerts: *nothing }
