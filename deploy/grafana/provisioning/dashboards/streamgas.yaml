apiVersion: 1
providers:
  - name: streamgas
    type: file
    options:
      path: /etc/grafana/dashboards
