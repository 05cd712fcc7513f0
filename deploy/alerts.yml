# Prometheus rules for the gateway's /metrics. docs/monitoring.md explains them.
# They expect a scrape job named "gateway", with an interval of at most 60 s.
groups:
  - name: gateway
    rules:
      # There is no "for": at the default intervals, a scrape and an evaluation
      # already take up to two minutes. Faster scrapes must fail for 30 s.
      - alert: GatewayDown
        expr: up{job="gateway"} == 0 unless max_over_time(up{job="gateway"}[30s]) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: the gateway does not answer on its status port"

      # Service discovery drops a target that is gone, and its "up" with it.
      - alert: GatewayAbsent
        expr: absent(up{job="gateway"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The job "gateway" has no target

      # Set the file pattern to your heartbeat's script, and 15 to the age at which
      # your registry counts a proxy as dead. The age is taken at the scrape.
      # The metric is 0 from a start or reload until the first clean run, so a 0
      # counts only if it was 0 a minute ago too.
      - alert: GatewayHeartbeatStale
        expr: >
          min without (line) (
            timestamp(gateway_timer_last_clean_run_timestamp_seconds{file=~".*(registry|heartbeat).*"})
            - gateway_timer_last_clean_run_timestamp_seconds
          ) > 15
          unless (
            max without (line) (gateway_timer_last_clean_run_timestamp_seconds) == 0
            unless max without (line) (gateway_timer_last_clean_run_timestamp_seconds offset 1m) == 0
          )
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: no clean run of the timer in {{ $labels.file }} for 15 s"

      # Use the same file pattern. Remove this rule if you have no heartbeat.
      - alert: GatewayHeartbeatMissing
        expr: >
          up{job="gateway"} == 1
          unless on (job, instance)
          gateway_timer_last_clean_run_timestamp_seconds{file=~".*(registry|heartbeat).*"}
        for: 90s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: the heartbeat's timer was never started"

      - alert: GatewayTimerFailing
        expr: >
          increase(gateway_timer_runs_total[2m]) > 1
          and timestamp(gateway_timer_last_clean_run_timestamp_seconds)
            - gateway_timer_last_clean_run_timestamp_seconds > 120
        for: 90s
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: every run of the timer at {{ $labels.file }}:{{ $labels.line }} fails"

      # Set the name pattern to your Redis.
      - alert: GatewayRedisAddressChanged
        expr: time() - gateway_dns_name_changed_timestamp_seconds{name=~".*redis.*"} < 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.name }} has a new address"
          description: "`gateway registry` shows whether every proxy has its row there."

      - alert: GatewayLuaStuck
        expr: gateway_lua_stuck_calls > 0
        for: 90s
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }}: search the error log for "lua handler has not returned"'

      - alert: GatewayCrashed
        expr: increase(gateway_restarts_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }}: search the error log for "exited on signal"'

      - alert: GatewayReloadFailed
        expr: gateway_last_reload_failed == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: the configuration on disk was refused, and a restart would fail"
