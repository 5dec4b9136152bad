# promtool test rules alerts.test.yml
# In each test one run fires the alert, and the others are near misses that must stay quiet.
rule_files:
  - alerts.yml
evaluation_interval: 5s

tests:
  - name: ISR flapping
    interval: 10s
    input_series:
      - { series: 'faultgauge_signal_isr_shrinks_total{scenario="s",run="flaps"}', values: 0 0 2 4+0x12 }
      - { series: 'faultgauge_signal_isr_expands_total{scenario="s",run="flaps"}', values: 0 0 0 4+0x12 }
      - { series: 'faultgauge_signal_isr_shrinks_total{scenario="s",run="follower-gone"}', values: 0 0 9+0x13 }
      - { series: 'faultgauge_signal_isr_expands_total{scenario="s",run="follower-gone"}', values: 0+0x15 }
      - { series: 'faultgauge_signal_isr_shrinks_total{scenario="s",run="twice"}', values: 0 0 2+0x13 }
      - { series: 'faultgauge_signal_isr_expands_total{scenario="s",run="twice"}', values: 0 0 9+0x13 }
    alert_rule_test:
      - { alertname: FaultgaugeIsrFlapping, eval_time: 20s, exp_alerts: [] }
      - alertname: FaultgaugeIsrFlapping
        eval_time: 40s
        exp_alerts:
          - exp_labels: { scenario: s, run: flaps, severity: warning }
            exp_annotations:
              summary: "s: leaders shrank the ISR 4 times in a minute, and replicas came back."
      - { alertname: FaultgaugeIsrFlapping, eval_time: 2m, exp_alerts: [] }

  - name: Write pressure
    interval: 10s
    input_series:
      - { series: 'faultgauge_signal_metadata_writes_total{scenario="s",run="storm"}', values: 0+800x9 7200+0x6 }
      - { series: 'faultgauge_signal_metadata_writes_total{scenario="s",run="busy"}', values: 0+450x16 }
    alert_rule_test:
      - { alertname: FaultgaugeMetadataWritePressure, eval_time: 30s, exp_alerts: [] }
      - alertname: FaultgaugeMetadataWritePressure
        eval_time: 80s
        exp_alerts:
          - exp_labels: { scenario: s, run: storm, severity: warning }
            exp_annotations:
              summary: "s: the metadata store takes 80 writes a second."
      - { alertname: FaultgaugeMetadataWritePressure, eval_time: 150s, exp_alerts: [] }

  - name: A client that is still failing
    interval: 10s
    input_series:
      - { series: 'faultgauge_fault_active{scenario="s",run="stuck",step="cut"}', values: 1 1 1 0+0x6 }
      - { series: 'faultgauge_load_failing_seconds{scenario="s",run="stuck",load="reads"}', values: 1+10x9 }
      - { series: 'faultgauge_load_active{scenario="s",run="stuck",load="reads"}', values: 1+0x9 }
      - { series: 'faultgauge_load_failing_seconds{scenario="s",run="stuck",load="recovers"}', values: 1+10x4 0+0x4 }
      - { series: 'faultgauge_load_active{scenario="s",run="stuck",load="recovers"}', values: 1+0x9 }
      - { series: 'faultgauge_load_failing_seconds{scenario="s",run="stuck",load="idle"}', values: 5+0x9 }
      - { series: 'faultgauge_load_active{scenario="s",run="stuck",load="idle"}', values: 0+0x9 }
      - { series: 'faultgauge_fault_active{scenario="s",run="long-fault",step="cut"}', values: 1+0x9 }
      - { series: 'faultgauge_load_failing_seconds{scenario="s",run="long-fault",load="reads"}', values: 1+10x9 }
      - { series: 'faultgauge_load_active{scenario="s",run="long-fault",load="reads"}', values: 1+0x9 }
    alert_rule_test:
      - { alertname: FaultgaugeClientNotRecovered, eval_time: 55s, exp_alerts: [] }
      - alertname: FaultgaugeClientNotRecovered
        eval_time: 70s
        exp_alerts:
          - exp_labels: { scenario: s, run: stuck, load: reads, severity: critical }
            exp_annotations:
              summary: "s: reads has been failing for 30 s while no fault was active."

  - name: A client that never recovered
    interval: 10s
    input_series:
      - { series: 'faultgauge_recovery_state{scenario="s",run="r",load="reads",step="cut",state="never"}', values: 1 1 1 }
      - { series: 'faultgauge_recovery_state{scenario="s",run="r",load="writes",step="cut",state="never"}', values: 1 1 0 }
      - { series: 'faultgauge_run_verdict{scenario="s",run="r",verdict="fail"}', values: _ _ 1 }
    alert_rule_test:
      - { alertname: FaultgaugeClientNeverRecovered, eval_time: 10s, exp_alerts: [] }
      - alertname: FaultgaugeClientNeverRecovered
        eval_time: 20s
        exp_alerts:
          - exp_labels: { scenario: s, run: r, load: reads, step: cut, state: never, severity: critical }
            exp_annotations:
              summary: "s: reads did not recover from cut."
