# Add these to your Prometheus's config. Scrape each instance by itself, and not through a load balancer.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: tab
    scrape_interval: 30s
    scheme: https
    authorization:
      # From `tab operators add prometheus --role read`.
      credentials_file: tab.token
    static_configs:
      - targets: ["tab.example.com"]
