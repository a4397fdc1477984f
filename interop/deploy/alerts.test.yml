# For `promtool test rules`. Each case names all the alerts that fire, so every other rule must be quiet.
rule_files: [../../deploy/alerts.yml]

tests:
  - name: a busy pair of gateways, one of which restarts
    interval: 1m
    input_series:
      - { series: 'up{job="tab",instance="a"}', values: 1x88 0 1 }
      - { series: 'up{job="tab",instance="b"}', values: 1x90 }
      - { series: 'tab_database_up{job="tab",instance="a"}', values: 1x90 }
      - { series: 'tab_leader{job="tab",instance="a"}', values: 0x90 }
      - { series: 'tab_leader{job="tab",instance="b"}', values: 1x90 }
      - { series: 'tab_paused{job="tab"}', values: 0x87 1 1 1 }
      - { series: 'tab_float_usdc{job="tab"}', values: 5x90 }
      - { series: 'tab_fee_balance_hbar{job="tab"}', values: 10x90 }
      - { series: 'tab_exposure_usdc{job="tab"}', values: 89x90 }
      - { series: 'tab_exposure_limit_usdc{job="tab"}', values: 100x90 }
      - { series: 'tab_spends_total{job="tab",outcome="paid"}', values: 0+90x90 }
      - { series: 'tab_spends_total{job="tab",outcome="fault"}', values: 0+10x90 }
      - { series: 'tab_faults_total{job="tab",code="FLOAT_SHORT"}', values: 1x90 }
      - { series: 'tab_faults_total{job="tab",code="NOT_PAID"}', values: 0+10x90 }
      - { series: 'tab_unpublished_messages{job="tab"}', values: 9x76 3+1x6 3+1x6 }
      - { series: 'tab_unresolved_payments{job="tab"}', values: 1+9x29 200+9x19 200+9x19 200+9x20 }
      - { series: 'tab_undelivered_alerts{job="tab"}', values: 0x85 1x4 }
    promql_expr_test:
      - { expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 90m, exp_samples: [] }

  - name: a pair that answers, with all else wrong
    interval: 1m
    input_series:
      - { series: 'up{job="tab",instance="a"}', values: 1x90 }
      - { series: 'tab_database_up{job="tab",instance="a"}', values: 0x90 }
      - { series: 'tab_leader{job="tab",instance="a"}', values: 0x90 }
      - { series: 'tab_paused{job="tab",instance="a"}', values: 1x90 }
      - { series: 'tab_paused{job="tab",instance="b"}', values: 1x90 }
      - { series: 'tab_float_usdc{job="tab",network="eip155:8453",account="0x11"}', values: 4.99x90 }
      - { series: 'tab_fee_balance_hbar{job="tab"}', values: 9x90 }
      - { series: 'tab_exposure_usdc{job="tab"}', values: 91x90 }
      - { series: 'tab_exposure_limit_usdc{job="tab"}', values: 100x90 }
      - { series: 'tab_spends_total{job="tab",outcome="paid"}', values: 0+70x90 }
      - { series: 'tab_spends_total{job="tab",outcome="fault"}', values: 0+30x90 }
      - { series: 'tab_faults_total{job="tab",code="FLOAT_SHORT"}', values: 0x88 1 1 }
      - { series: 'tab_unpublished_messages{job="tab"}', values: 0x70 2x19 }
      - { series: 'tab_unresolved_payments{job="tab"}', values: 0+1x90 }
      - { series: 'tab_undelivered_alerts{job="tab"}', values: 1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="TabDatabaseDown"}', value: 1 }
          - { labels: '{alertname="TabNoLeader"}', value: 1 }
          - { labels: '{alertname="TabPaused"}', value: 1 }
          - { labels: '{alertname="TabFloatShort"}', value: 1 }
          - { labels: '{alertname="TabFloatLow"}', value: 1 }
          - { labels: '{alertname="TabFeesLow"}', value: 1 }
          - { labels: '{alertname="TabExposureHigh"}', value: 1 }
          - { labels: '{alertname="TabSpendsFailing"}', value: 1 }
          - { labels: '{alertname="TabPublishingStuck"}', value: 1 }
          - { labels: '{alertname="TabPaymentsStuck"}', value: 1 }
          - { labels: '{alertname="TabWebhookFailing"}', value: 1 }
    alert_rule_test:
      - alertname: TabFloatLow
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: tab, network: "eip155:8453", account: "0x11", severity: warning }
            exp_annotations: { summary: "The float 0x11 on eip155:8453 is low. Send it USDC." }

  - name: a gateway loses its node, then stops, and then is no longer scraped
    interval: 1m
    input_series:
      - { series: 'up{job="tab",instance="a"}', values: 1x20 0x9 stale }
      - { series: 'tab_float_usdc{job="tab",instance="a"}', values: 50x5 stale }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="TabLedgerUnreadable"}', value: 1 }] }
      - { expr: *firing, eval_time: 25m, exp_samples: [{ labels: '{alertname="TabDown"}', value: 1 }] }
      - { expr: *firing, eval_time: 40m, exp_samples: [{ labels: '{alertname="TabDown"}', value: 1 }] }
