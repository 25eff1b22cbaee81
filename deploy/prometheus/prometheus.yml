global:
  scrape_interval: 15s
  evaluation_interval: 15s

# Alerts show on Prometheus' own page. To be told of them, add your Alertmanager under `alerting`.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: nacrad
    static_configs:
      - targets: ["nacrad:8080"]
