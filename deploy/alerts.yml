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

      # Each listener is judged alone, so that probes do not dilute the traffic.
      - alert: GatewayServerErrors
        expr: >
          sum without (code, grpc_status) (rate(gateway_http_requests_total{code=~"5.."}[5m]))
          / sum without (code, grpc_status) (rate(gateway_http_requests_total[5m])) > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: over 5% of the requests to {{ $labels.listener }} get a 5xx"

      # These are the statuses that blame the server. Such a call is a 200 to HTTP.
      - alert: GatewayGRPCErrors
        expr: >
          sum without (code, grpc_status) (rate(gateway_http_requests_total{grpc_status=~"2|4|12|13|14|15"}[5m]))
          / sum without (code, grpc_status) (rate(gateway_http_requests_total{grpc_status!=""}[5m])) > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: over 5% of the gRPC calls to {{ $labels.listener }} fail"

      # This also sees a container that is restarted whole, which GatewayCrashed cannot.
      - alert: GatewayRestarting
        expr: changes(process_start_time_seconds{job="gateway"}[30m]) >= 3
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: the gateway has started three times or more in 30 minutes"

      # Leave out a dictionary that is a cache and is meant to be full.
      - alert: GatewayDictionaryFull
        expr: >
          increase(gateway_shared_dict_evictions_total[10m]) > 0
          or increase(gateway_shared_dict_refusals_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: lua_shared_dict {{ $labels.dict }} evicts live entries or refuses writes"

      - alert: GatewayCertificateExpiring
        expr: gateway_ssl_certificate_expiry_timestamp_seconds - time() < 14 * 86400 >= 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.file }} expires within 14 days"

      - alert: GatewayCertificateLastDay
        expr: gateway_ssl_certificate_expiry_timestamp_seconds - time() < 86400
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.file }} expires within a day, or has expired"
