# Prometheus alert rules. Every gateway gives the same series, so each rule takes the max over them.
groups:
  - name: packhorse
    rules:
      - alert: PackhorseUnreachable
        expr: absent(packhorse_broker_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway answers /metrics. Check the gateways, Postgres and the scrape's token.

      - alert: PackhorseBrokerDown
        expr: max(packhorse_broker_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: RabbitMQ does not answer, so no run starts.

      # The SFTP server has a series only while it runs, or while there is a mailbox.
      - alert: PackhorseServiceMissing
        expr: max by (service) (packhorse_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} is running.

      # Long enough that a short maintenance stays quiet.
      - alert: PackhorsePaused
        expr: max(packhorse_paused) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The installation is paused, so no file moves. GET /pause tells why.

      - alert: PackhorseStoreFilling
        expr: min((packhorse_store_free_bytes - packhorse_store_reserve_bytes) / packhorse_store_size_bytes) < 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Under a tenth of the store's disk is left before its reserve. Add space, or shorten PACKHORSE_RETENTION.

      - alert: PackhorseQueueBehind
        expr: max by (queue) (packhorse_queue_oldest_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Runs wait over 5 minutes in the {{ $labels.queue }} queue. Add workers.

      - alert: PackhorseDeadMessages
        expr: max by (queue) (packhorse_queue_dead) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.queue }} queue has dead messages.

      - alert: PackhorseScheduleLate
        expr: max(packhorse_schedule_lateness_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Scheduled runs start over 2 minutes late.

      - alert: PackhorseJobFailing
        expr: max by (job_id, job_name, owner, kind, target) (packhorse_job_attention_seconds{status="failed"})
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.kind }} of {{ $labels.job_name }} has failed. The overview tells why.

      # An approval takes a while.
      - alert: PackhorseFileHeld
        expr: max by (job_id, job_name, owner) (packhorse_job_attention_seconds{status="held"}) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: A file of {{ $labels.job_name }} has been held for over 4 hours. Release or discard it.

      - alert: PackhorseDeliveryLate
        expr: max by (job_id, job_name, owner, target) (packhorse_job_attention_seconds{status="late", kind="delivery"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A delivery of {{ $labels.job_name }}, or the partner's answer to it, is late. The overview tells which.

      - alert: PackhorseFileLate
        expr: max by (job_id, job_name, owner) (packhorse_job_late_seconds) > 0
        labels: {severity: warning}
        annotations:
          summary: The file that {{ $labels.job_name }} expects has not arrived.

      # Over a day, so that a target with a daily schedule stays quiet.
      - alert: PackhorseBacklogOld
        expr: max by (job_id, job_name, owner, kind, target) (packhorse_backlog_oldest_seconds) > 26 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A file of {{ $labels.job_name }} has waited over 26 hours for its {{ $labels.kind }}.

      # By mailbox, because strangers try names that don't exist all day long.
      - alert: PackhorseMailboxLoginsFailing
        expr: max by (mailbox) (packhorse_mailbox_failed_logins) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Logins to the mailbox {{ $labels.mailbox }} keep failing. The audit trail tells from where, and why.

      - alert: PackhorseMailboxFilling
        expr: max by (mailbox) (packhorse_mailbox_used_bytes / packhorse_mailbox_quota_bytes) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The mailbox {{ $labels.mailbox }} has used over nine tenths of its quota.

      - alert: PackhorseUploadWaiting
        expr: max by (mailbox) (packhorse_mailbox_waiting_oldest_seconds) > 26 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An upload has lain in the mailbox {{ $labels.mailbox }} for over 26 hours, and no job has taken it.

      - alert: PackhorseFileUncollected
        expr: max by (mailbox) (packhorse_mailbox_overdue_files) > 0
        labels: {severity: warning}
        annotations:
          summary: The partner has not collected a file from the mailbox {{ $labels.mailbox }} in time.
