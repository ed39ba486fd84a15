# Example alerts for Prometheus. Fit the thresholds to your job.
#
# A job's metrics come from its coordinator, and move to another instance with it. So
# every rule aggregates the instance away. If one Prometheus scrapes several clusters
# with the same job names, add the label that tells them apart to each "by" and "on".
groups:
  - name: reprise
    rules:
      - alert: RepriseJobFailed
        expr: max by (job_name) (reprise_local_state{state="failed"}) == 1
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} has failed. The dashboard and the log say why.

      # A host that exits when its job fails may never be scraped in that state.
      - alert: RepriseJobGone
        expr: max by (job_name) (max_over_time(reprise_running[1h])) == 1 unless on (job_name) reprise_local_state
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process reports job {{ $labels.job_name }} any more.

      - alert: RepriseNoCoordinator
        expr: |
          max by (job_name) (reprise_local_coordinator) == 0
          and on (job_name) reprise_local_state{state=~"joining|member"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} has no coordinator, and so no checkpoints or recoveries.

      - alert: RepriseTasksNotLive
        expr: min by (job_name) (reprise_task_live) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} waits for workers, or its recovery does not end.

      - alert: RepriseCheckpointsStalled
        expr: sum by (job_name) (increase(reprise_checkpoints_completed_total[5m])) == 0 and on (job_name) reprise_running == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} has completed no checkpoint for five minutes.

      - alert: RepriseRolledBack
        expr: time() - max by (job_name) (reprise_last_recovery_timestamp_seconds{scope="global"}) < 900
        labels: {severity: warning}
        annotations:
          summary: All of job {{ $labels.job_name }} went back to its last checkpoint.

      - alert: RepriseRecoveringOften
        expr: sum by (job_name) (increase(reprise_recoveries_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} keeps losing workers or connectors.

      - alert: RepriseNoStandby
        expr: min by (job_name) (reprise_task_standbys) == 0 and on (job_name) reprise_workers > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tasks of job {{ $labels.job_name }} have no standby, and would restore cold.

      - alert: RepriseBackpressure
        expr: max by (job_name, chain) (reprise_task_backpressure_ratio) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: What follows {{ $labels.chain }} in job {{ $labels.job_name }} cannot keep up.

      - alert: RepriseWatermarkLag
        expr: time() - min by (job_name) (reprise_task_watermark_timestamp_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Event time in job {{ $labels.job_name }} is more than five minutes behind.

      - alert: ReprisePoolOverdrawn
        expr: sum by (job_name, worker) (reprise_pool_used_bytes) > sum by (job_name, worker) (reprise_pool_size_bytes)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.worker }} of job {{ $labels.job_name }} borrows from the heap. Raise the setting "memory".

      # A counter appears with its first count, which increase() does not see.
      - alert: RepriseDeadLetters
        expr: |
          max by (job_name) (reprise_counts_total{counter="dead-letters"})
          > on (job_name) (
            max by (job_name) (reprise_counts_total{counter="dead-letters"} offset 10m)
            or 0 * max by (job_name) (reprise_records_read_total offset 10m)
          )
        labels: {severity: warning}
        annotations:
          summary: Records of job {{ $labels.job_name }} have failed in the last ten minutes.
