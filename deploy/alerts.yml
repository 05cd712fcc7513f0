# Prometheus rules for the gateway's /metrics. docs/operations.md explains them.
groups:
  - name: gateway
    rules:
      # Set the file pattern to your heartbeat's script, and 15 to the age at which
      # your registry counts a proxy as dead.
      - alert: GatewayHeartbeatStale
        expr: >
          time() - max without (line) (
            gateway_timer_last_clean_run_timestamp_seconds{file=~".*(registry|heartbeat).*"}
          ) > 15
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: no clean run of the timer in {{ $labels.file }} for 15 s"

      - alert: GatewayTimerFailing
        expr: >
          increase(gateway_timer_runs_total[2m]) > 1
          and time() - gateway_timer_last_clean_run_timestamp_seconds > 120
        for: 1m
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
          description: If that Redis is empty, a script that writes its registry row only once needs a reload.

      - alert: GatewayLuaStuck
        expr: gateway_lua_stuck_calls > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }}: search the error log for "lua handler has not returned"'

      - alert: GatewayReloadFailed
        expr: gateway_last_reload_failed == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: the configuration on disk was refused, and a restart would fail"
