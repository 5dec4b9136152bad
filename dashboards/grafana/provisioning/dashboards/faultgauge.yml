apiVersion: 1
providers:
  - name: faultgauge
    folder: faultgauge
    type: file
    options:
      # Set this variable, for Grafana, to the folder that holds run.json and history.json.
      path: $FAULTGAUGE_DASHBOARDS
