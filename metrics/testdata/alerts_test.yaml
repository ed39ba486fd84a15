# For "promtool test rules". Each test lists all the alerts that fire.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy job, whose coordinator moves, and one that has finished
    interval: 1m
    input_series:
      - {series: 'reprise_local_state{job_name="j",instance="b",state="member"}', values: 1+0x30}
      - {series: 'reprise_local_state{job_name="j",instance="b",state="failed"}', values: 0+0x30}
      - {series: 'reprise_local_coordinator{job_name="j",instance="b"}', values: 0+0x9 1+0x20}
      - {series: 'reprise_local_coordinator{job_name="j",instance="a"}', values: 1+0x9 stale}
      - {series: 'reprise_running{job_name="j",instance="a"}', values: 1+0x9 stale}
      - {series: 'reprise_running{job_name="j",instance="b"}', values: _x10 1+0x20}
      - {series: 'reprise_checkpoints_completed_total{job_name="j",instance="a"}', values: 0+60x9 stale}
      - {series: 'reprise_checkpoints_completed_total{job_name="j",instance="b"}', values: _x10 0+60x20}
      - {series: 'reprise_records_read_total{job_name="j",instance="a"}', values: 0+9x9 stale}
      - {series: 'reprise_counts_total{job_name="j",instance="a",counter="dead-letters"}', values: 4+0x9 stale}
      - {series: 'reprise_counts_total{job_name="j",instance="b",counter="dead-letters"}', values: _x10 4+0x20}
      - {series: 'reprise_task_live{job_name="j",chain="c",task="0"}', values: 1+0x9 0 1+0x19}
      - {series: 'reprise_task_standbys{job_name="j",chain="c",task="0"}', values: 0+0x30}
      - {series: 'reprise_workers{job_name="j"}', values: 1+0x30}
      - {series: 'reprise_task_backpressure_ratio{job_name="j",chain="c",task="0"}', values: 0.1+0x30}
      - {series: 'reprise_task_watermark_timestamp_seconds{job_name="j",chain="c",task="0"}', values: 0+60x30}
      - {series: 'reprise_recoveries_total{job_name="j",scope="local"}', values: 0+0x9 1+0x20}
      - {series: 'reprise_last_recovery_timestamp_seconds{job_name="j",scope="local"}', values: _x10 600+0x20}
      - {series: 'reprise_pool_used_bytes{job_name="j",worker="w",purpose="inflight"}', values: 60+0x30}
      - {series: 'reprise_pool_size_bytes{job_name="j",worker="w"}', values: 100+0x30}
      - {series: 'reprise_running{job_name="done"}', values: 1 stale}
      - {series: 'reprise_local_state{job_name="done",state="ended"}', values: 0 1+0x29}
      - {series: 'reprise_local_coordinator{job_name="done"}', values: 1 0+0x29}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: all goes wrong
    interval: 1m
    input_series:
      - {series: 'reprise_local_state{job_name="failed",state="failed"}', values: 1+0x20}
      - {series: 'reprise_running{job_name="gone"}', values: 1 stale}
      - {series: 'reprise_local_state{job_name="headless",state="member"}', values: 1+0x20}
      - {series: 'reprise_local_coordinator{job_name="headless"}', values: 0+0x20}
      - {series: 'reprise_local_state{job_name="j",state="member"}', values: 1+0x20}
      - {series: 'reprise_running{job_name="j"}', values: 1+0x20}
      - {series: 'reprise_checkpoints_completed_total{job_name="j"}', values: 7+0x20}
      - {series: 'reprise_records_read_total{job_name="j"}', values: 0+9x20}
      - {series: 'reprise_counts_total{job_name="j",counter="dead-letters"}', values: _x15 1+0x5}
      - {series: 'reprise_task_live{job_name="j",chain="c",task="0"}', values: 0+0x20}
      - {series: 'reprise_task_standbys{job_name="j",chain="c",task="0"}', values: 0+0x20}
      - {series: 'reprise_workers{job_name="j"}', values: 3+0x20}
      - {series: 'reprise_task_backpressure_ratio{job_name="j",chain="c",task="0"}', values: 0.9+0x20}
      - {series: 'reprise_task_watermark_timestamp_seconds{job_name="j",chain="c",task="0"}', values: 0+0x20}
      - {series: 'reprise_recoveries_total{job_name="j",scope="local"}', values: 0+1x20}
      - {series: 'reprise_last_recovery_timestamp_seconds{job_name="j",scope="global"}', values: _x10 600+0x10}
      - {series: 'reprise_pool_used_bytes{job_name="j",worker="w",purpose="inflight"}', values: 60+0x20}
      - {series: 'reprise_pool_used_bytes{job_name="j",worker="w",purpose="causal"}', values: 60+0x20}
      - {series: 'reprise_pool_size_bytes{job_name="j",worker="w"}', values: 100+0x20}
    promql_expr_test:
      - expr: sum by (alertname, job_name) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RepriseJobFailed",job_name="failed"}', value: 1}
          - {labels: '{alertname="RepriseJobGone",job_name="gone"}', value: 1}
          - {labels: '{alertname="RepriseNoCoordinator",job_name="headless"}', value: 1}
          - {labels: '{alertname="RepriseTasksNotLive",job_name="j"}', value: 1}
          - {labels: '{alertname="RepriseCheckpointsStalled",job_name="j"}', value: 1}
          - {labels: '{alertname="RepriseRolledBack",job_name="j"}', value: 1}
          - {labels: '{alertname="RepriseRecoveringOften",job_name="j"}', value: 1}
          - {labels: '{alertname="RepriseNoStandby",job_name="j"}', value: 1}
          - {labels: '{alertname="RepriseBackpressure",job_name="j"}', value: 1}
          - {labels: '{alertname="RepriseWatermarkLag",job_name="j"}', value: 1}
          - {labels: '{alertname="ReprisePoolOverdrawn",job_name="j"}', value: 1}
          - {labels: '{alertname="RepriseDeadLetters",job_name="j"}', value: 1}
