# For a Prometheus on the same machine as `aortc web --metrics-token aortc.token`.
scrape_configs:
  - job_name: aortc
    scrape_interval: 5s
    authorization:
      credentials_file: aortc.token # beside this file
    static_configs:
      - targets: ["localhost:8080"]
