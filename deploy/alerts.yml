# The gateway's webhook tells of events in its books. These rules tell of what a gateway in trouble cannot.
# Every instance reports the same figures for the house, so a rule takes their `max`.
groups:
  - name: tab
    rules:
      - alert: TabDown
        expr: up{job="tab"} == 0 or absent(up{job="tab"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A gateway does not answer. Read its log, and check the scrape's token.

      - alert: TabDatabaseDown
        expr: tab_database_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A gateway cannot write its database, and signs nothing. Bring it back, or free its disk.

      - alert: TabNoLeader
        expr: max by (job) (tab_leader) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No instance runs the jobs, so no payment is resolved. Check the database and the clocks.

      - alert: TabPaused
        expr: max by (job) (tab_paused) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No tab can spend. If nobody paused the gateway, its log says why it paused itself.

      # Only private books count this fault. With published ones, TabFloatLow is the warning.
      - alert: TabFloatShort
        expr: sum by (job) (increase(tab_faults_total{code="FLOAT_SHORT"}[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: Spends fail because a float has less than their price. Send it USDC.

      - alert: TabFloatLow
        expr: max by (job, network, account) (tab_float_usdc) < 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The float {{ $labels.account }} on {{ $labels.network }} is low. Send it USDC.

      # A balance is left out while no node or mirror gives it.
      - alert: TabLedgerUnreadable
        expr: max by (job) (up{job="tab"}) == 1 unless on (job) tab_float_usdc
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No float's balance can be read. Check the node or the mirror, or name another.

      - alert: TabFeesLow
        expr: max by (job, account) (tab_fee_balance_hbar) < 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The account {{ $labels.account }} has little left for fees. Send it hbar.

      - alert: TabExposureHigh
        expr: max by (job) (tab_exposure_usdc) > 0.9 * min by (job) (tab_exposure_limit_usdc)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Tabs owe over 90% of limits.exposure. Have debts repaid, or raise it.

      - alert: TabSpendsFailing
        expr: |
          sum by (job) (increase(tab_spends_total{outcome="fault"}[10m]))
            > 5 + 0.2 * sum by (job) (increase(tab_spends_total[10m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over a fifth of spends end in a fault. tab_faults_total has their codes.

      # A busy gateway always has some. On one that is stuck, their number never falls.
      - alert: TabPublishingStuck
        expr: max by (job) (tab_unpublished_messages > 0 and resets(tab_unpublished_messages[10m]) == 0)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Messages do not reach consensus. Check the nodes and the publisher's hbar.

      # On Base a payment is resolved by a final block, which takes 20 to 30 minutes.
      - alert: TabPaymentsStuck
        expr: max by (job) (tab_unresolved_payments > 0 and resets(tab_unresolved_payments[30m]) == 0)
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Payments are not confirmed or ruled out. Check the node or the mirror, or name another.

      - alert: TabWebhookFailing
        expr: max by (job) (tab_undelivered_alerts) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The webhook does not take the gateway's alerts. Mend it, and read them in the log meanwhile.
