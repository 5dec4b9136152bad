apiVersion: 1
datasources:
  - name: faultgauge
    uid: faultgauge-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      # The scrape interval. At the default of 15 s, Grafana would smooth short faults away.
      timeInterval: 1s
