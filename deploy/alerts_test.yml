# promtool test rules alerts_test.yml
# The clock starts at 0, so a heartbeat's value is the second of its last clean run.
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: a healthy gateway is quiet at a 60 s scrape, even when one lands just after a reload
    interval: 60s
    input_series:
      - series: &up up{job="gateway", instance="a"}
        values: 1x10
      - series: &beat gateway_timer_last_clean_run_timestamp_seconds{job="gateway", instance="a", file="proxy_registry.lua", line="9"}
        values: 0 56+60x3 0 356+60x4
      - series: gateway_timer_last_clean_run_timestamp_seconds{job="gateway", instance="a", file="proxy_registry.lua", line="2"}
        values: 0 1x3 0 301x4
      - series: &runs gateway_timer_runs_total{job="gateway", instance="a", file="proxy_registry.lua", line="9"}
        values: 0+12x4 0+12x5
      - series: gateway_lua_stuck_calls{job="gateway", instance="a"}
        values: 0 0 1 0x7
    promql_expr_test: &quiet
      - expr: count_over_time(ALERTS{alertstate="firing"}[10m])
        eval_time: 10m
        exp_samples: []

  - name: one failed scrape in a fast series is quiet
    interval: 15s
    input_series:
      - {series: *up, values: 1x10 0 1x30}
      - {series: *beat, values: 1+15x10 stale 181+15x30}
    promql_expr_test: *quiet

  - name: a heartbeat stops
    interval: 60s
    input_series:
      - {series: *up, values: 1x10}
      - {series: *beat, values: 1 56 116x8}
      - {series: *runs, values: 0+12x10}
    alert_rule_test:
      - {alertname: GatewayHeartbeatStale, eval_time: 2m45s}
      - alertname: GatewayHeartbeatStale
        eval_time: 3m15s
        exp_alerts: &stale
          - exp_labels: {severity: critical, job: gateway, instance: a, file: proxy_registry.lua}
            exp_annotations: {summary: "a: no clean run of the timer in proxy_registry.lua for 15 s"}
      - alertname: GatewayTimerFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: gateway, instance: a, file: proxy_registry.lua, line: "9"}
            exp_annotations: {summary: "a: every run of the timer at proxy_registry.lua:9 fails"}

  - name: a heartbeat never has a clean run
    interval: 60s
    input_series:
      - {series: *beat, values: 0x10}
    alert_rule_test:
      - {alertname: GatewayHeartbeatStale, eval_time: 75s, exp_alerts: *stale}

  - name: a heartbeat never starts on one of two gateways
    interval: 60s
    input_series:
      - {series: *up, values: 1x10}
      - {series: *beat, values: 1+60x10}
      - {series: 'up{job="gateway", instance="b"}', values: 1x10}
      - {series: 'up{job="other", instance="c"}', values: 1x10}
    alert_rule_test:
      - alertname: GatewayHeartbeatMissing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: gateway, instance: b}
            exp_annotations: {summary: "b: the heartbeat's timer was never started"}

  - name: a gateway goes down, and then leaves service discovery
    interval: 60s
    input_series:
      - {series: *up, values: 1 1 0 0 0 0 stale}
      - {series: *beat, values: 1 56 stale}
    alert_rule_test:
      - alertname: GatewayDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: gateway, instance: a}
            exp_annotations: {summary: "a: the gateway does not answer on its status port"}
      - {alertname: GatewayHeartbeatMissing, eval_time: 5m}
      - alertname: GatewayAbsent
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: gateway}
            exp_annotations: {summary: The job "gateway" has no target}

  - name: a move of Redis, stuck Lua, a crash and a refused reload
    interval: 60s
    input_series:
      - {series: 'gateway_dns_name_changed_timestamp_seconds{instance="a", name="redis.test"}', values: 1x12}
      - {series: 'gateway_lua_stuck_calls{instance="a"}', values: 1x12}
      - {series: 'gateway_last_reload_failed{instance="a"}', values: 1x12}
      - {series: 'gateway_restarts_total{instance="a"}', values: 0 1x11}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", severity="warning"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="GatewayRedisAddressChanged"}', value: 1}
          - {labels: '{alertname="GatewayLuaStuck"}', value: 1}
          - {labels: '{alertname="GatewayCrashed"}', value: 1}
          - {labels: '{alertname="GatewayReloadFailed"}', value: 1}
    alert_rule_test:
      - {alertname: GatewayRedisAddressChanged, eval_time: 11m}

  - name: errors are judged by listener, and gRPC's by their own status
    interval: 60s
    input_series:
      - {series: 'gateway_http_requests_total{instance="a", listener="probes", code="200"}', values: 0+10000x20}
      - {series: 'gateway_http_requests_total{instance="a", listener="probes", code="503"}', values: 0+100x20}
      - {series: 'gateway_http_requests_total{instance="a", listener="web", code="200"}', values: 0+90x20}
      - {series: 'gateway_http_requests_total{instance="a", listener="web", code="502"}', values: 0+10x10 100x9}
      - {series: 'gateway_http_requests_total{instance="a", listener="web", code="200", grpc_status="5"}', values: 0+10x20}
      - {series: 'gateway_http_requests_total{instance="a", listener="rpc", code="200", grpc_status="0"}', values: 0+90x20}
      - {series: 'gateway_http_requests_total{instance="a", listener="rpc", code="200", grpc_status="14"}', values: 0+10x20}
    alert_rule_test:
      - {alertname: GatewayServerErrors, eval_time: 4m}
      - alertname: GatewayServerErrors
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, listener: web}
            exp_annotations: {summary: "a: over 5% of the requests to web get a 5xx"}
      - {alertname: GatewayServerErrors, eval_time: 16m}
      - alertname: GatewayGRPCErrors
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, listener: rpc}
            exp_annotations: {summary: "a: over 5% of the gRPC calls to rpc fail"}

  - name: one restart is a deployment, and three are a loop
    interval: 60s
    input_series:
      - {series: 'process_start_time_seconds{job="gateway", instance="a"}', values: 1 60 120 180x40}
      - {series: 'process_start_time_seconds{job="gateway", instance="b"}', values: 1 60x40}
    alert_rule_test:
      - alertname: GatewayRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: gateway, instance: a}
            exp_annotations: {summary: "a: the gateway has started three times or more in 30 minutes"}
      - {alertname: GatewayRestarting, eval_time: 35m}

  - name: dictionaries evict and refuse
    interval: 60s
    input_series:
      - {series: 'gateway_shared_dict_evictions_total{instance="a", dict="routes"}', values: 0 5x15}
      - {series: 'gateway_shared_dict_evictions_total{instance="a", dict="once"}', values: 7x16}
      - {series: 'gateway_shared_dict_refusals_total{instance="a", dict="state"}', values: 0 1x15}
    promql_expr_test:
      - expr: count by (dict) (ALERTS{alertname="GatewayDictionaryFull", alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{dict="routes"}', value: 1}
          - {labels: '{dict="state"}', value: 1}
    alert_rule_test:
      - {alertname: GatewayDictionaryFull, eval_time: 12m}

  - name: each certificate has at most one alert
    interval: 60s
    input_series:
      - {series: 'gateway_ssl_certificate_expiry_timestamp_seconds{instance="a", file="month"}', values: 2592000x5}
      - {series: 'gateway_ssl_certificate_expiry_timestamp_seconds{instance="a", file="week"}', values: 604800x5}
      - {series: 'gateway_ssl_certificate_expiry_timestamp_seconds{instance="a", file="hour"}', values: 3600x5}
      - {series: 'gateway_ssl_certificate_expiry_timestamp_seconds{instance="a", file="past"}', values: 1x5}
    promql_expr_test:
      - expr: count by (file, severity) (ALERTS{alertname=~"GatewayCertificate.*", alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{file="week", severity="warning"}', value: 1}
          - {labels: '{file="hour", severity="critical"}', value: 1}
          - {labels: '{file="past", severity="critical"}', value: 1}
