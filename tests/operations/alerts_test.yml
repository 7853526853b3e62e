rule_files: [../../monitoring/alerts.yml]
tests:
  - name: a healthy installation raises nothing
    interval: 1m
    input_series:
      - {series: packhorse_broker_up, values: 1+0x30}
      - {series: packhorse_paused, values: 1+0x10 0+0x20}
      - {series: 'packhorse_workers{service="notifier"}', values: 1+0x30}
      - {series: 'packhorse_queue_oldest_seconds{queue="transfer"}', values: 2+0x30}
      - {series: 'packhorse_queue_dead{queue="transfer"}', values: 0+0x30}
      - {series: packhorse_schedule_lateness_seconds, values: 1+0x30}
      - {series: 'packhorse_job_attention_seconds{job_id="1", status="retrying"}', values: 10+60x30}
      - {series: 'packhorse_job_attention_seconds{job_id="1", status="held"}', values: 10+60x30}
      - {series: 'packhorse_backlog_oldest_seconds{job_id="1"}', values: 86400+0x30}
      - {series: packhorse_sftp_failed_logins, values: 500+0x30}
      - {series: 'packhorse_mailbox_failed_logins{mailbox="acme"}', values: 2+0x30}
      - {series: 'packhorse_mailbox_used_bytes{mailbox="acme"}', values: 800+0x30}
      - {series: 'packhorse_mailbox_quota_bytes{mailbox="acme"}', values: 1000+0x30}
      - {series: 'packhorse_mailbox_waiting_oldest_seconds{mailbox="acme"}', values: 86400+0x30}
      - {series: 'packhorse_mailbox_overdue_files{mailbox="acme"}', values: 0+0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: packhorse_broker_up, values: 0+0x30}
      - {series: packhorse_paused, values: 1+0x30}
      - {series: 'packhorse_workers{service="notifier"}', values: 0+0x30}
      - {series: 'packhorse_queue_oldest_seconds{queue="transfer"}', values: 400+0x30}
      - {series: 'packhorse_queue_dead{queue="transfer"}', values: 1+0x30}
      - {series: packhorse_schedule_lateness_seconds, values: 200+0x30}
      - {series: 'packhorse_job_attention_seconds{job_id="1", status="failed"}', values: 10+60x30}
      - {series: 'packhorse_job_attention_seconds{job_id="1", status="held"}', values: 15000+60x30}
      - {series: 'packhorse_job_attention_seconds{job_id="1", status="late", kind="delivery"}', values: 10+60x30}
      - {series: 'packhorse_backlog_oldest_seconds{job_id="1"}', values: 100000+0x30}
      - {series: 'packhorse_job_late_seconds{job_id="1"}', values: 60+60x30}
      - {series: 'packhorse_mailbox_failed_logins{mailbox="acme"}', values: 5+0x30}
      - {series: 'packhorse_mailbox_used_bytes{mailbox="acme"}', values: 950+0x30}
      - {series: 'packhorse_mailbox_quota_bytes{mailbox="acme"}', values: 1000+0x30}
      - {series: 'packhorse_mailbox_waiting_oldest_seconds{mailbox="acme"}', values: 100000+0x30}
      - {series: 'packhorse_mailbox_overdue_files{mailbox="acme"}', values: 1+0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PackhorseBrokerDown"}', value: 1}
          - {labels: '{alertname="PackhorseServiceMissing"}', value: 1}
          - {labels: '{alertname="PackhorsePaused"}', value: 1}
          - {labels: '{alertname="PackhorseQueueBehind"}', value: 1}
          - {labels: '{alertname="PackhorseDeadMessages"}', value: 1}
          - {labels: '{alertname="PackhorseScheduleLate"}', value: 1}
          - {labels: '{alertname="PackhorseJobFailing"}', value: 1}
          - {labels: '{alertname="PackhorseFileHeld"}', value: 1}
          - {labels: '{alertname="PackhorseDeliveryLate"}', value: 1}
          - {labels: '{alertname="PackhorseFileLate"}', value: 1}
          - {labels: '{alertname="PackhorseBacklogOld"}', value: 1}
          - {labels: '{alertname="PackhorseMailboxLoginsFailing"}', value: 1}
          - {labels: '{alertname="PackhorseMailboxFilling"}', value: 1}
          - {labels: '{alertname="PackhorseUploadWaiting"}', value: 1}
          - {labels: '{alertname="PackhorseFileUncollected"}', value: 1}

  - name: a filling store raises its alert well before the reserve is reached
    interval: 1m
    input_series:
      - {series: packhorse_broker_up, values: 1+0x100}
      - {series: packhorse_store_size_bytes, values: 1000+0x100}
      - {series: packhorse_store_reserve_bytes, values: 50+0x100}
      - {series: packhorse_store_free_bytes, values: 250-2x100}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 49m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples: [{labels: '{alertname="PackhorseStoreFilling"}', value: 1}]

  - name: silence is an alert too
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="PackhorseUnreachable"}', value: 1}]
