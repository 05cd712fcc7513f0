package status

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/lua"
	"gateway/internal/modules/otel"
	"gateway/internal/modules/ssl"
	"gateway/internal/net/resolver"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/histogram"
	"gateway/internal/sys/version"
	"gateway/internal/upstream/balance"
	"gateway/internal/upstream/peers"
)

// maxRuntimeLabels bounds the names and addresses, which clients and scripts
// choose, that one metric may have as labels.
const maxRuntimeLabels = 100

func (m *Monitor) metricsHandler() fasthttp.RequestHandler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return fasthttpadaptor.NewFastHTTPHandler(promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
}

// collector turns snapshots into metrics at each scrape.
type collector struct{ *Monitor }

// Describe sends nothing, which lets the set of metrics follow the configuration.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{out}
	s.gauge("build_info", "Always 1.", 1, "version", version.String())
	s.gauge("ready", "1 while /readyz is 200.", oneIf(len(c.Unready()) == 0))
	for listener, counts := range c.counts.byListener() {
		s.requests(listener, counts)
	}
	for level := errlog.Emerg; level <= errlog.Debug; level++ {
		s.counter("error_log_lines_total", "Lines written to error logs, by level.", errlog.Written(level), "level", level.String())
	}
	if ended, exported := otel.Counts(); ended > 0 {
		s.counter("trace_spans_total", "Spans that were recorded.", ended)
		s.counter("trace_spans_exported_total", "Spans that the collector took.", exported)
	}
	s.counter("reloads_total", "Reloads, by result.", c.counts.reloads.Load(), "result", "ok")
	s.counter("reloads_total", "Reloads, by result.", c.counts.failedReloads.Load(), "result", "failed")
	s.counter("restarts_total", "Serving processes that died and were replaced.", c.Restarts)
	s.gauge("last_reload_failed", "1 if the configuration on disk was refused.", oneIf(c.counts.lastReloadFailed.Load()))
	if cfg := c.process.Config(); cfg != nil {
		s.gauge("connections", "Open client connections.", float64(cfg.Stats.Active.Load()))
		s.counter("connections_accepted_total", "Client connections accepted.", uint64(cfg.Stats.Accepted.Load()))
		s.lua(cfg)
		s.names(cfg.Names)
		s.upstreams(cfg)
		s.caches(cfg)
		s.pools(cfg)
		s.dictionaries(cfg)
		s.certificates(cfg)
	}
}

type scrape struct{ out chan<- prometheus.Metric }

// describe takes labels as alternating names and values, and returns the values.
func describe(name, help string, labels []string) (*prometheus.Desc, []string) {
	var names, values []string
	for pair := range slices.Chunk(labels, 2) {
		names, values = append(names, pair[0]), append(values, strings.ToValidUTF8(pair[1], "\uFFFD"))
	}
	return prometheus.NewDesc("gateway_"+name, help, names, nil), values
}

func (s scrape) send(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	desc, values := describe(name, help, labels)
	s.out <- prometheus.MustNewConstMetric(desc, kind, value, values...)
}

// histogram leaves out one that is empty, since each is many series.
func (s scrape) histogram(name, help string, h *histogram.Histogram, labels ...string) {
	if count, sum, buckets := h.Snapshot(); count > 0 {
		desc, values := describe(name, help, labels)
		s.out <- prometheus.MustNewConstHistogram(desc, count, sum, buckets, values...)
	}
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	s.send(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) counter(name, help string, value uint64, labels ...string) {
	s.send(prometheus.CounterValue, name, help, float64(value), labels)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// timestamp gives the zero time as 0.
func timestamp(t time.Time) float64 { return max(float64(t.UnixMilli())/1000, 0) }

func (s scrape) requests(listener string, c *listenerCounts) {
	c.each(func(grpcStatus, status int, n uint64) {
		labels := []string{"listener", listener, "code", strconv.Itoa(status)}
		if grpcStatus == httpcore.NoGRPCStatus {
			labels = append(labels, "grpc_status", "none")
		} else if grpcStatus != httpcore.NotGRPC {
			labels = append(labels, "grpc_status", strconv.Itoa(grpcStatus))
		}
		s.counter("http_requests_total", "Finished client requests, by status.", n, labels...)
	})
	s.histogram("http_request_duration_seconds", "Time from a request's first byte to its end.", &c.latency, "listener", listener)
}

// certificates lists those that expire first.
func (s scrape) certificates(cfg *config.Config) {
	expiries := ssl.Expiries(cfg)
	files := slices.SortedFunc(maps.Keys(expiries), func(a, b string) int { return cmp.Or(expiries[a].Compare(expiries[b]), cmp.Compare(a, b)) })
	for _, file := range files[:min(len(files), maxRuntimeLabels)] {
		s.gauge("ssl_certificate_expiry_timestamp_seconds", "When a server certificate expires.", timestamp(expiries[file]), "file", file)
	}
}

func (s scrape) lua(cfg *config.Config) {
	snapshot := lua.Snapshot(cfg)
	var stalled, stuck float64
	for _, worker := range snapshot.Workers {
		stalled += oneIf(worker.Stalled)
	}
	for _, calls := range snapshot.Stuck {
		stuck += float64(calls.Count)
	}
	s.gauge("lua_workers", "Lua workers.", float64(len(snapshot.Workers)))
	s.gauge("lua_workers_stalled", "Workers held past lua_stall_warn now.", stalled)
	s.gauge("lua_stuck_calls", "Calls past lua_stall_warn or lua_wait_warn now.", stuck)
	s.counter("lua_stalls_total", "Calls that passed lua_stall_warn.", snapshot.Stalls)
	s.counter("lua_long_waits_total", "Calls that passed lua_wait_warn.", snapshot.LongWaits)
	s.counter("lua_aborts_total", "Calls aborted at lua_busy_limit.", snapshot.Aborts)
	for phase, times := range lua.PhaseTimes(cfg) {
		s.histogram("lua_phase_duration_seconds", "Time of a handler's run, with its waits.", times, "phase", phase)
	}
	for _, t := range snapshot.Timers {
		site := []string{"file", t.File, "line", strconv.Itoa(t.Line)}
		s.counter("timer_runs_total", "Finished runs of a timer's function.", t.Runs, site...)
		s.counter("timer_errors_total", "Runs that raised an error or could not start.", t.Errors, site...)
		s.counter("timer_socket_failures_total", "Failed socket calls, even those that the script swallowed.", t.SocketFailures, site...)
		s.counter("timer_redis_refusals_total", "Commands that Redis answered with an error.", t.RedisRefusals, site...)
		s.counter("timer_logged_errors_total", "Lines that the script logged at ERR or above.", t.LoggedErrors, site...)
		s.gauge("timer_last_clean_run_timestamp_seconds", "End of the last run in which nothing went wrong, or 0.",
			timestamp(t.LastClean), site...)
	}
}

func (s scrape) names(env *resolver.Env) {
	c := env.Counters()
	for outcome, n := range map[string]uint64{
		"cached": c.Cached, "stale": c.Stale, "answered": c.Answered, "not_found": c.NotFound, "failed": c.Failed, "timeout": c.TimedOut,
	} {
		s.counter("dns_lookups_total", "Name lookups, by outcome.", n, "outcome", outcome)
	}
	s.counter("dns_address_changes_total", "Answers whose addresses differed from the last.", c.Changes)
	changed := slices.DeleteFunc(env.Names(), func(n resolver.NameInfo) bool { return n.Changes == 0 })
	slices.SortFunc(changed, func(a, b resolver.NameInfo) int { return b.Changed.Compare(a.Changed) })
	for _, n := range changed[:min(len(changed), maxRuntimeLabels)] {
		s.gauge("dns_name_changed_timestamp_seconds", "When a name's addresses last changed.", timestamp(n.Changed), "name", n.Name)
	}
}

func (s scrape) upstreams(cfg *config.Config) {
	for _, u := range upstreams(cfg) {
		for result, n := range u.Results {
			s.counter("upstream_tries_total", "Tries of an upstream, by result.", n,
				"upstream", u.Name, "result", peers.Result(result).String())
		}
		s.histogram("upstream_header_duration_seconds", "Time from the start of a try to the head of its reply.", u.Latency, "upstream", u.Name)
		s.gauge("upstream_idle_connections", "Connections in an upstream's keepalive pool.", float64(u.Idle), "upstream", u.Name)
		if u.Scripted || u.Name == peers.Dynamic {
			continue
		}
		states := map[balance.State]float64{balance.Up: 0}
		for _, peer := range u.Peers {
			states[peer.State]++
		}
		for state, n := range states {
			s.gauge("upstream_peers", "An upstream's servers, by state.", n, "upstream", u.Name, "state", string(state))
		}
	}
}

func (s scrape) pools(cfg *config.Config) {
	pools := ngxapi.SocketPools.Of(cfg).Snapshot()
	for _, pool := range pools[:min(len(pools), maxRuntimeLabels)] {
		for state, n := range map[string]int{"active": pool.Active, "idle": pool.Idle, "waiting": pool.Waiting} {
			s.gauge("cosocket_pool_connections", "Pooled cosockets of all workers, and callers waiting for one.", float64(n),
				"target", pool.Target, "state", state)
		}
	}
}

func (s scrape) dictionaries(cfg *config.Config) {
	for name, dict := range ngxapi.Dicts(cfg) {
		d := dict.Stats()
		s.gauge("shared_dict_capacity_bytes", "A dictionary's declared size.", float64(d.Capacity), "dict", name)
		s.gauge("shared_dict_free_bytes", "Bytes in its unused pages.", float64(d.FreeSpace), "dict", name)
		s.gauge("shared_dict_entries", "Its entries, with expired ones not yet reclaimed.", float64(d.Entries), "dict", name)
		s.counter("shared_dict_evictions_total", "Unexpired entries dropped to make room.", d.Evictions, "dict", name)
		s.counter("shared_dict_refusals_total", `Writes that failed with "no memory".`, d.Refusals, "dict", name)
	}
}
