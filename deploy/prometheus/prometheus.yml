# An example. The rules know the two scrape jobs by their names.
global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rankyard-server
    authorization:
      credentials_file: /etc/prometheus/rankyard-viewer-token # from: rankyard tokens create prometheus --role viewer
    static_configs:
      - targets: ["10.0.0.5:7420"] # each replica, not a load balancer

  - job_name: rankyard-agent
    authorization:
      credentials_file: /etc/prometheus/rankyard-metrics-token # the agents' RANKYARD_METRICS_TOKEN
    static_configs:
      - targets: ["10.0.0.6:7421", "10.0.0.7:7421"] # each agent's --metrics-listen
