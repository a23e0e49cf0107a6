# Each alert has a section in docs/runbook.md, and a test in alerts.test.yml.
groups:
  - name: streamgas
    rules:
      - alert: StreamgasDown
        expr: up{job=~".*streamgas.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          runbook: docs/runbook.md#streamgasdown

      - alert: StreamgasStalled
        # The second half catches a loop that turns but takes nothing in.
        expr: |
          min by (name, instance) (streamgas_healthy{check="stall"}) == 0
          or
          (
            sum by (name, instance) (increase(streamgas_messages_total[5m])) == 0
            and max by (name, instance) (min_over_time(streamgas_lag_messages[5m])) > 100
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is making no progress on {{ $labels.instance }}."
          runbook: docs/runbook.md#streamgasstalled

      - alert: StreamgasNotReady
        expr: min by (name, instance) (streamgas_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.instance }} is waiting; /-/ready says for what."
          runbook: docs/runbook.md#streamgasnotready

      - alert: StreamgasLagGrowing
        # Both slopes must rise, so that one burst, already draining, stays quiet.
        expr: |
          sum by (name) (streamgas_lag_messages) > 1000
          and sum by (name) (deriv(streamgas_lag_messages[15m])) > 0
          and sum by (name) (deriv(streamgas_lag_messages[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is falling behind its input."
          runbook: docs/runbook.md#streamgaslaggrowing

      - alert: StreamgasRejections
        expr: |
          sum by (name) (rate(streamgas_rejected_messages_total[5m]))
          / sum by (name) (rate(streamgas_messages_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} rejects {{ $value | humanizePercentage }} of its messages."
          runbook: docs/runbook.md#streamgasrejections

      - alert: StreamgasCheckpointStale
        # An idle stream has nothing to save, so only messages read since then count.
        expr: |
          max by (name, instance) (time() - streamgas_last_checkpoint_timestamp_seconds) > 300
          and sum by (name, instance) (increase(streamgas_messages_total[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} reads on {{ $labels.instance }} but commits nothing."
          runbook: docs/runbook.md#streamgascheckpointstale

      - alert: StreamgasOutlierSurge
        expr: |
          max by (name) (avg_over_time(streamgas_outlier_ratio[2m])) > 0.1
          > 3 * max by (name) (avg_over_time(streamgas_outlier_ratio[1h] offset 10m))
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.name }}'s new points fit no cluster."
          runbook: docs/runbook.md#streamgasoutliersurge

      - alert: StreamgasInputLost
        # A gap is often found on starting, before the first scrape, where increase() is blind.
        expr: |
          sum by (name) (
            increase(streamgas_offset_gaps_total[1h]) > 0
            or (streamgas_offset_gaps_total > 0
                and on (job, instance) time() - process_start_time_seconds < 3600)
          )
        labels: {severity: warning}
        annotations:
          summary: "Some of {{ $labels.name }}'s input was deleted before it was read."
          runbook: docs/runbook.md#streamgasinputlost

      - alert: StreamgasReloadFailed
        expr: min by (name, instance) (streamgas_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.instance }} refused its new configuration."
          runbook: docs/runbook.md#streamgasreloadfailed
