global:
  scrape_interval: 5s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rankyard-server
    authorization:
      credentials_file: /secrets/prometheus/viewer-token
    static_configs:
      - targets: ["server:7420"]

  - job_name: rankyard-agent
    authorization:
      credentials_file: /secrets/prometheus/metrics-token
    static_configs:
      - targets: ["agent-1:7421", "agent-2:7421", "agent-3:7421"]
