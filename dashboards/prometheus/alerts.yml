# A run's counters never reset, so max - min is their exact rise, where increase() extrapolates.
groups:
  - name: faultgauge-run
    rules:
      - alert: FaultgaugeIsrFlapping
        expr: |
          max_over_time(faultgauge_signal_isr_shrinks_total[1m])
            - min_over_time(faultgauge_signal_isr_shrinks_total[1m]) >= 3
          and
          max_over_time(faultgauge_signal_isr_expands_total[1m])
            - min_over_time(faultgauge_signal_isr_expands_total[1m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.scenario }}: leaders shrank the ISR {{ $value }} times in a minute, and replicas came back."

      - alert: FaultgaugeMetadataWritePressure
        expr: rate(faultgauge_signal_metadata_writes_total[30s]) > 50
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.scenario }}: the metadata store takes {{ $value | printf "%.0f" }} writes a second.'

      - alert: FaultgaugeClientNotRecovered
        expr: |
          faultgauge_load_failing_seconds > 0
          and on (run, load) faultgauge_load_active == 1
          unless on (run) faultgauge_fault_active == 1
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.scenario }}: {{ $labels.load }} has been failing for 30 s while no fault was active."

      # A short run can end before the rule above has waited long enough.
      - alert: FaultgaugeClientNeverRecovered
        expr: |
          faultgauge_recovery_state{state="never"} == 1
          and on (run) faultgauge_run_verdict == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.scenario }}: {{ $labels.load }} did not recover from {{ $labels.step }}."
